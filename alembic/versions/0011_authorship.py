"""Records who set a turn off, whether it was undone, what it changed, and what in it was pasted.

The `upgrade` job of revision 0009 relabels the turns that are stored already.
"""

from alembic import op

revision = "0011"
down_revision = "0010"

_STATEMENTS = """
ALTER TABLE memories ADD undone boolean NOT NULL DEFAULT false;
ALTER TABLE episodes
    -- 'user', 'channel' or 'notice'.
    ADD origin        text NOT NULL DEFAULT 'user',
    ADD changed_files text[] NOT NULL DEFAULT '{}',
    ADD todo          text;
ALTER TABLE passages ADD pasted boolean NOT NULL DEFAULT false
"""


def upgrade() -> None:
    for statement in _STATEMENTS.split(";"):
        op.get_bind().exec_driver_sql(statement)
