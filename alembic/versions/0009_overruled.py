"""Marks the extracted memories that an edit of the user's replaced."""

from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.get_bind().exec_driver_sql(
        "ALTER TABLE memories ADD overruled boolean NOT NULL DEFAULT false"
    )
