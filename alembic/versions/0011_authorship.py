"""Records who set a turn off, whether it was undone, what it changed, and its passages' parts.

The `upgrade` job of revision 0009 relabels the turns that are stored already, and cuts them again.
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
ALTER TABLE passages
    -- The kind of the turn's part that it was cut from, or 'text' in any other memory.
    ADD part     text NOT NULL DEFAULT 'text',
    -- How many passages of that part come before it.
    ADD place    integer NOT NULL DEFAULT 0,
    -- Where it starts in the memory's text, which has no commands, errors or files.
    ADD "offset" integer
"""


def upgrade() -> None:
    for statement in _STATEMENTS.split(";"):
        op.get_bind().exec_driver_sql(statement)
