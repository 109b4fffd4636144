"""Indexes the statements that have triggers, which the hooks ask for on every prompt and edit."""

from alembic import op

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    op.get_bind().exec_driver_sql(
        """
        CREATE INDEX statements_with_triggers ON statements (user_id, id)
            WHERE body #> '{triggers,0}' IS NOT NULL
        """
    )
