"""What was spent on a language model each day."""

from alembic import op

revision = "0003"
down_revision = "0002"

_STATEMENTS = """
-- Counts only. It outlives a forget, which must not lift the daily cap.
CREATE TABLE llm_spend (
    user_id       text NOT NULL,
    day           date NOT NULL,
    calls         integer NOT NULL,
    input_tokens  bigint NOT NULL DEFAULT 0,
    output_tokens bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (user_id, day)
);
CREATE INDEX llm_spend_by_day ON llm_spend (day)
"""


def upgrade() -> None:
    for statement in _STATEMENTS.split(";"):
        op.get_bind().exec_driver_sql(statement)
