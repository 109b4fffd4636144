"""Tokens, and what a restore needs: other stores' hash keys, and a skill's lasting name."""

from alembic import op

revision = "0008"
down_revision = "0007"

_STATEMENTS = """
-- A keyed hash cannot be made again under another key, so a restored tombstone brings its own.
ALTER TABLE users ADD adopted_keys bytea[] NOT NULL DEFAULT '{}';

ALTER TABLE skills ADD uuid uuid NOT NULL DEFAULT gen_random_uuid();

-- A token names its user, so it is looked up within that user's rows.
CREATE TABLE tokens (
    user_id        text NOT NULL,
    id             text NOT NULL,
    kind           text NOT NULL,
    name           text NOT NULL,
    digest         bytea NOT NULL,
    -- A connector's token is short-lived, and this one renews it.
    refresh_digest bytea,
    valid_until    timestamptz,
    client         text,
    -- The GitHub account that it stems from, if any.
    login          text,
    github_id      bigint,
    created_at     timestamptz NOT NULL,
    used_at        timestamptz,
    expires_at     timestamptz,
    revoked_at     timestamptz,
    PRIMARY KEY (user_id, id),
    UNIQUE (user_id, digest)
)
"""


def upgrade() -> None:
    for statement in _STATEMENTS.split(";"):
        op.get_bind().exec_driver_sql(statement)
