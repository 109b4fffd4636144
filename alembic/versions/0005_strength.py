"""What strength is computed from, links, retrievals, level texts, summaries and merges."""

from alembic import op

revision = "0005"
down_revision = "0004"

_STATEMENTS = """
ALTER TABLE memories
    -- It fades from the later of this and its own time.
    ADD active_at    timestamptz,
    ADD pinned_at    timestamptz,
    ADD uses         integer NOT NULL DEFAULT 0,
    -- The sums of its feedback's credit.
    ADD helped       double precision NOT NULL DEFAULT 0,
    ADD misled       double precision NOT NULL DEFAULT 0,
    ADD chars        integer NOT NULL DEFAULT 0,
    ADD entity_count integer NOT NULL DEFAULT 0,
    ADD merged_into  bigint;

ALTER TABLE users ADD swept_at timestamptz;

ALTER TABLE feedback
    -- 1 for a memory that was named, and less for one of a list that was judged as a whole.
    ADD credit  double precision NOT NULL DEFAULT 1,
    ADD named   boolean NOT NULL DEFAULT true,
    -- The most credit that it has had as helpful on this occasion, which is not counted again.
    ADD spent   double precision NOT NULL DEFAULT 0,
    -- The query that it was judged for, as hashed terms with their shares of its weight.
    ADD terms   integer[] NOT NULL DEFAULT '{}',
    ADD weights real[] NOT NULL DEFAULT '{}';
CREATE INDEX feedback_by_term ON feedback USING gin (terms) WITH (fastupdate = off);
CREATE INDEX feedback_by_time ON feedback (user_id, at);
CREATE INDEX feedback_by_occasion ON feedback (user_id, occasion);

-- What a recall returned, until its feedback can no longer be expected.
CREATE TABLE retrievals (
    user_id    text NOT NULL,
    id         uuid NOT NULL,
    at         timestamptz NOT NULL,
    memory_ids bigint[] NOT NULL,
    terms      integer[] NOT NULL,
    weights    real[] NOT NULL,
    PRIMARY KEY (user_id, id)
);
CREATE INDEX retrievals_by_time ON retrievals (user_id, at);

CREATE TABLE links (
    user_id text NOT NULL,
    low_id  bigint NOT NULL,
    high_id bigint NOT NULL CHECK (low_id < high_id),
    -- As it was at that time.
    weight  double precision NOT NULL,
    at      timestamptz NOT NULL,
    uses    double precision NOT NULL,
    PRIMARY KEY (user_id, low_id, high_id),
    FOREIGN KEY (user_id, low_id) REFERENCES memories ON DELETE CASCADE,
    FOREIGN KEY (user_id, high_id) REFERENCES memories ON DELETE CASCADE
);
CREATE INDEX links_by_high ON links (user_id, high_id);

-- Those that the user or an LLM wrote. Extracted ones are made when they are shown.
CREATE TABLE level_texts (
    user_id   text NOT NULL,
    memory_id bigint NOT NULL,
    level     text NOT NULL,
    text      text NOT NULL,
    given     boolean NOT NULL,
    PRIMARY KEY (user_id, memory_id, level),
    FOREIGN KEY (user_id, memory_id) REFERENCES memories ON DELETE CASCADE
);

CREATE TABLE summaries (
    user_id   text NOT NULL,
    memory_id bigint NOT NULL,
    text      text NOT NULL,
    by_llm    boolean NOT NULL,
    PRIMARY KEY (user_id, memory_id),
    FOREIGN KEY (user_id, memory_id) REFERENCES memories ON DELETE CASCADE
);

CREATE TABLE summary_sources (
    user_id    text NOT NULL,
    source_id  bigint NOT NULL,
    -- Null once the summary was forgotten, so that it is not made again.
    memory_id  bigint,
    -- The turn's, when it was read.
    updated_at timestamptz NOT NULL,
    importance double precision NOT NULL,
    PRIMARY KEY (user_id, source_id),
    FOREIGN KEY (user_id, source_id) REFERENCES memories ON DELETE CASCADE,
    FOREIGN KEY (user_id, memory_id) REFERENCES memories ON DELETE CASCADE
);
CREATE INDEX summary_sources_by_memory ON summary_sources (user_id, memory_id);

-- An LLM wrote this note's words into another. The digests are of that one's body.
CREATE TABLE merged_wordings (
    user_id   text NOT NULL,
    memory_id bigint NOT NULL,
    into_id   bigint NOT NULL,
    before    bytea NOT NULL,
    after     bytea NOT NULL,
    PRIMARY KEY (user_id, memory_id, into_id, after),
    FOREIGN KEY (user_id, memory_id) REFERENCES memories ON DELETE CASCADE,
    FOREIGN KEY (user_id, into_id) REFERENCES memories ON DELETE CASCADE
);
CREATE INDEX merged_wordings_by_into ON merged_wordings (user_id, into_id);

CREATE INDEX mentions_of_turns_by_entity ON mentions (user_id, entity, memory_id) WHERE NOT of_fact;

UPDATE memories m
SET (chars, entity_count, importance, uses, active_at, helped, misled) = (
    SELECT coalesce(
               (SELECT sum(length(part ->> 1)) FROM episodes, jsonb_array_elements(parts) part
                WHERE (user_id, memory_id) = (m.user_id, m.id)
                  AND part ->> 0 NOT IN ('command', 'error')),
               (SELECT sum(length(text)) FROM passages
                WHERE (user_id, memory_id) = (m.user_id, m.id)),
               0
           ),
           named.entities, round((m.importance + 0.02 * least(named.entities, 5))::numeric, 4),
           judged.helped + cited.times, greatest(judged.at, cited.at), judged.helped, judged.misled
    FROM (
        SELECT count(*) AS entities FROM mentions WHERE (user_id, memory_id) = (m.user_id, m.id)
    ) named, (
        SELECT count(*) FILTER (WHERE outcome = 'helpful') AS helped,
               count(*) FILTER (WHERE outcome = 'misleading') AS misled,
               max(at) FILTER (WHERE outcome = 'helpful') AS at
        FROM feedback WHERE (user_id, memory_id) = (m.user_id, m.id)
    ) judged, (
        SELECT count(*) AS times, max(citing.at) AS at FROM fragment_links l
        JOIN memories citing ON (citing.user_id, citing.id) = (l.user_id, l.memory_id)
        WHERE (l.user_id, l.target_id, l.relation) = (m.user_id, m.id, 'source')
    ) cited
);

-- The memories that may be stronger than their own time suggests.
CREATE INDEX memories_kept_alive ON memories (user_id, id)
    WHERE active_at IS NOT NULL OR pinned_at IS NOT NULL;
CREATE INDEX memories_merged ON memories (user_id, merged_into) WHERE merged_into IS NOT NULL;

INSERT INTO links (user_id, low_id, high_id, weight, at, uses)
SELECT user_id, low.memory_id, high.memory_id, 1 - 0.5 ^ least(count(*), 50), max(low.at), count(*)
FROM (
    SELECT user_id, occasion FROM feedback WHERE outcome = 'helpful'
    GROUP BY 1, 2 HAVING count(*) <= 20
) together
JOIN feedback low USING (user_id, occasion) JOIN feedback high USING (user_id, occasion)
WHERE low.memory_id < high.memory_id GROUP BY 1, 2, 3
"""


def upgrade() -> None:
    for statement in _STATEMENTS.split(";"):
        op.get_bind().exec_driver_sql(statement)
