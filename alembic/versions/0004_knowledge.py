"""Statements, and the facts, timeline entries and entities that come of them."""

from alembic import op

revision = "0004"
down_revision = "0003"

_STATEMENTS = """
ALTER TABLE memories
    -- It was made of statements, and lasts as long as one of them does.
    ADD derived      boolean NOT NULL DEFAULT false,
    ADD personal     boolean NOT NULL DEFAULT false,
    -- A statement superseded it, and no request did.
    ADD inferred_end boolean NOT NULL DEFAULT false;

-- Null until the local extractor has seen the turn as it is now. Older turns cost no paid call.
ALTER TABLE episodes ADD read_by_llm boolean DEFAULT false;
ALTER TABLE episodes ALTER read_by_llm DROP DEFAULT;

-- What one turn, note or entry said. Only its memory and its end ever change.
CREATE TABLE statements (
    user_id     text NOT NULL,
    id          bigint GENERATED ALWAYS AS IDENTITY,
    source_id   bigint NOT NULL,
    -- Other turns that lent it words.
    context_ids bigint[] NOT NULL,
    -- For a fix, the turn that had the error. It is the source, or one of those.
    error_id    bigint,
    memory_id   bigint,
    project_id  bigint NOT NULL,
    kind        text NOT NULL,
    -- Shared by the statements that say the same thing.
    key         bigint NOT NULL,
    -- One statement can end another only if its aims meet the other's marks.
    marks       bigint[] NOT NULL,
    aims        bigint[] NOT NULL,
    by_llm      boolean NOT NULL,
    at          timestamptz NOT NULL,
    -- The `at` of the statement that ends its period.
    ended_at    timestamptz,
    recorded_at timestamptz NOT NULL,
    body        jsonb NOT NULL,
    PRIMARY KEY (user_id, id),
    FOREIGN KEY (user_id, source_id) REFERENCES memories ON DELETE CASCADE,
    FOREIGN KEY (user_id, memory_id) REFERENCES memories DEFERRABLE INITIALLY DEFERRED
);
CREATE INDEX statements_by_source ON statements (user_id, source_id);
CREATE INDEX statements_by_memory ON statements (user_id, memory_id);
CREATE INDEX statements_by_error ON statements (user_id, error_id) WHERE error_id IS NOT NULL;
CREATE INDEX statements_by_key ON statements (user_id, key);
CREATE INDEX statements_by_context ON statements USING gin (context_ids) WITH (fastupdate = off);
CREATE INDEX statements_by_mark ON statements USING gin (marks) WITH (fastupdate = off);
CREATE INDEX statements_by_aim ON statements USING gin (aims) WITH (fastupdate = off);

-- A fact holds from its memory's time until that is superseded.
CREATE TABLE facts (
    user_id      text NOT NULL,
    memory_id    bigint NOT NULL,
    text         text NOT NULL,
    role         text NOT NULL,
    recorded_at  timestamptz NOT NULL,
    retracted_at timestamptz,
    PRIMARY KEY (user_id, memory_id),
    FOREIGN KEY (user_id, memory_id) REFERENCES memories ON DELETE CASCADE
);

CREATE TABLE happenings (
    user_id   text NOT NULL,
    memory_id bigint NOT NULL,
    text      text NOT NULL,
    precision text NOT NULL,
    commit    text,
    author    text,
    PRIMARY KEY (user_id, memory_id),
    FOREIGN KEY (user_id, memory_id) REFERENCES memories ON DELETE CASCADE
);

CREATE TABLE mentions (
    user_id   text NOT NULL,
    memory_id bigint NOT NULL,
    -- The same for every spelling.
    entity    text NOT NULL,
    name      text NOT NULL,
    kind      text NOT NULL,
    of_fact   boolean NOT NULL,
    PRIMARY KEY (user_id, memory_id, entity),
    FOREIGN KEY (user_id, memory_id) REFERENCES memories ON DELETE CASCADE
);
CREATE INDEX mentions_by_entity ON mentions (user_id, entity, memory_id) WHERE of_fact;

-- The id of a memory that was found to repeat another still leads to that one.
CREATE TABLE former_ids (
    user_id   text NOT NULL,
    former_id bigint NOT NULL,
    memory_id bigint NOT NULL,
    PRIMARY KEY (user_id, former_id),
    FOREIGN KEY (user_id, memory_id) REFERENCES memories ON DELETE CASCADE
);
CREATE INDEX former_ids_by_memory ON former_ids (user_id, memory_id);

INSERT INTO jobs (user_id, memory_id, kind, event_at)
SELECT user_id, id, 'extract', at FROM memories WHERE kind IN ('episode', 'note')
"""


def upgrade() -> None:
    for statement in _STATEMENTS.split(";"):
        op.get_bind().exec_driver_sql(statement)
