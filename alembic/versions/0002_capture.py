"""Web pages, the links between fragments, and feedback."""

from alembic import op

revision = "0002"
down_revision = "0001"

_STATEMENTS = """
CREATE TABLE web_pages (
    user_id   text NOT NULL,
    memory_id bigint NOT NULL,
    -- The turn in which it was read. It does not cascade, since the page's memory must go too.
    source_id bigint NOT NULL,
    url       text NOT NULL,
    title     text NOT NULL,
    body      text NOT NULL,
    PRIMARY KEY (user_id, memory_id),
    FOREIGN KEY (user_id, memory_id) REFERENCES memories ON DELETE CASCADE,
    FOREIGN KEY (user_id, source_id) REFERENCES memories DEFERRABLE INITIALLY DEFERRED
);
CREATE INDEX web_pages_by_source ON web_pages (user_id, source_id);

CREATE TABLE fragment_links (
    user_id   text NOT NULL,
    memory_id bigint NOT NULL,
    -- 'anchor' for what it replies to, and 'source' for what it cites.
    relation  text NOT NULL,
    target_id bigint NOT NULL,
    PRIMARY KEY (user_id, memory_id, relation, target_id),
    FOREIGN KEY (user_id, memory_id) REFERENCES memories ON DELETE CASCADE,
    FOREIGN KEY (user_id, target_id) REFERENCES memories ON DELETE CASCADE
);
CREATE INDEX fragment_links_by_target ON fragment_links (user_id, target_id);

CREATE TABLE feedback (
    user_id   text NOT NULL,
    memory_id bigint NOT NULL,
    id        bigint GENERATED ALWAYS AS IDENTITY,
    -- Shared by the memories that were judged together.
    occasion  uuid NOT NULL,
    outcome   text NOT NULL,
    at        timestamptz NOT NULL,
    PRIMARY KEY (user_id, memory_id, id),
    FOREIGN KEY (user_id, memory_id) REFERENCES memories ON DELETE CASCADE
);

CREATE INDEX memories_by_kind ON memories (user_id, project_id, kind, at, id)
"""


def upgrade() -> None:
    for statement in _STATEMENTS.split(";"):
        op.get_bind().exec_driver_sql(statement)
