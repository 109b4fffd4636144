"""Orders each user's jobs by themselves, and records which token made another."""

from alembic import op

revision = "0010"
down_revision = "0009"

_STATEMENTS = """
DROP INDEX IF EXISTS jobs_newest_first;
-- With `run_at`, a claim passes the jobs that are not due without reading their rows.
CREATE INDEX jobs_newest_first ON jobs (kind, user_id, event_at DESC, run_at) WHERE NOT failed;

ALTER TABLE tokens ADD made_by text
"""


def upgrade() -> None:
    for statement in _STATEMENTS.split(";"):
        op.get_bind().exec_driver_sql(statement)
