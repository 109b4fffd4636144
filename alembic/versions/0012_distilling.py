"""The batches of turns that readers have leased to distil."""

from alembic import op

revision = "0012"
down_revision = "0011"

_STATEMENTS = """
-- It holds ids and no text of a memory, and goes a day after its lease began.
CREATE TABLE distil_batches (
    user_id      text NOT NULL,
    id           uuid NOT NULL,
    turn_ids     bigint[] NOT NULL,
    -- Each turn's size when it was shown, which tells whether it has grown since.
    sizes        integer[] NOT NULL,
    -- The earlier turns and the known items that were shown beside them.
    context_ids  bigint[] NOT NULL,
    known_ids    bigint[] NOT NULL,
    leased_at    timestamptz NOT NULL,
    -- Null once the batch is answered or given back.
    leased_until timestamptz,
    failure      text,
    PRIMARY KEY (user_id, id)
)
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(_STATEMENTS)
