"""Records the files that `afterword brief --write` put a memory into."""

from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.get_bind().exec_driver_sql(
        "ALTER TABLE memories ADD written_to text[] NOT NULL DEFAULT '{}'"
    )
