"""The stage that picks and loads the passages to show for each hit."""

from collections.abc import Sequence
from itertools import groupby

from afterword.core.metrics import recall_stage
from afterword.db.connection import Connection, Row
from afterword.index.passages import Passage
from afterword.memory.records import FIRST_SOURCE
from afterword.recall.fusion import Hit
from afterword.recall.passage_scores import score_passages
from afterword.recall.retrievers.candidates import Pool
from afterword.recall.stages import Excerpt, Scored, Search
from afterword.strength.decay import Trace
from afterword.strength.sql import TRACE

_AS_STORED = (
    "id",
    "kind",
    "at",
    "project",
    "session_id",
    "turn_id",
    "tags",
    "memory_type",
    "url",
    "undone",
)


async def load_passages(db: Connection, search: Search, hits: list[Hit]) -> list[Hit]:
    """Keeps the best hits and loads their excerpts, each joined to the one it stands in for."""
    hits = hits[: search.depth]
    ids = [hit.id for hit in hits]
    original_ids = [
        original
        for originals, _ in search.substitutions
        for substitute, original in originals.items()
        if substitute in ids
    ]
    with recall_stage("serve"):
        excerpts = await _load_excerpts(db, search, ids + original_ids)
    for originals, combine in search.substitutions:
        excerpts = {
            memory_id: combine(excerpt, excerpts[originals[memory_id]])
            if originals.get(memory_id) in excerpts
            else excerpt
            for memory_id, excerpt in excerpts.items()
            if memory_id not in originals.values()
        }
    search.excerpts = excerpts
    return hits


async def keep_best(db: Connection, search: Search, hits: list[Hit]) -> list[Hit]:
    """Cuts the hits to the search's limit, and leaves only their excerpts, in their order."""
    hits, excerpts = hits[: search.limit], search.excerpts
    search.excerpts = {hit.id: excerpts[hit.id] for hit in hits if hit.id in excerpts}
    return hits


async def _load_excerpts(db: Connection, search: Search, ids: Sequence[int]) -> dict[int, Excerpt]:
    """Keeps the order of `ids`, and leaves out any memory that was forgotten meanwhile."""
    pool = search.candidates.pool
    scores = await score_passages(db, pool, ids)
    order = {memory_id: place for place, memory_id in enumerate(ids)}
    ranked = sorted(scores, key=lambda key: (order[key.memory_id], -scores[key], key.position))
    chosen = []
    for _, keys in groupby(ranked, key=lambda key: key.memory_id):
        roles = set()
        for place, key in enumerate(keys):
            if place < search.per_memory or key.from_user not in roles:
                roles.add(key.from_user)
                chosen.append(key)
    rows = await db.fetch(
        f"""
        SELECT m.id, m.kind, m.at,
               (SELECT name FROM projects WHERE user_id = $1 AND id = m.project_id) AS project,
               m.session_id,
               (SELECT turn_id FROM episodes WHERE user_id = $1 AND memory_id = {FIRST_SOURCE}),
               m.tags, m.memory_type, m.undone, p.role, p.text, p.part, p.place, p."offset",
               p.terms, wanted.score,
               (SELECT url FROM web_pages WHERE user_id = $1 AND memory_id = m.id), {TRACE}
        FROM unnest($2::bigint[], $3::integer[], $4::float8[])
             WITH ORDINALITY AS wanted (id, position, score, place),
        LATERAL (SELECT * FROM memories WHERE user_id = $1 AND id = wanted.id LIMIT 1) m,
        LATERAL (
            SELECT role, text, part, place, "offset", terms
            FROM passages JOIN passage_terms USING (user_id, memory_id, position)
            WHERE (user_id, memory_id, position) = ($1, wanted.id, wanted.position) LIMIT 1
        ) p
        ORDER BY wanted.place
        """,
        pool.selection.user_id,
        [key.memory_id for key in chosen],
        [key.position for key in chosen],
        [scores[key] for key in chosen],
    )
    by_memory = groupby(rows, key=lambda row: row["id"])
    return {memory_id: _excerpt(list(passages), pool) for memory_id, passages in by_memory}


def _excerpt(rows: list[Row], pool: Pool) -> Excerpt:
    """Builds an excerpt from one memory's rows, of which there is one for each passage."""
    scored = [
        Scored(
            row["score"], Passage(*(row[name] for name in Passage._fields)), frozenset(row["terms"])
        )
        for row in rows
    ]
    by_role: dict[bool, Scored] = {}
    for found in scored:
        by_role.setdefault(found.passage.role == "assistant", found)
    memory, held = rows[0], frozenset(term for best in by_role.values() for term in best.terms)
    return Excerpt(
        **{name: memory[name] for name in _AS_STORED},
        passages=[best.passage for best in by_role.values()],
        scored=scored,
        coverage=sum(weight for term, weight in pool.terms.weights.items() if term in held),
        terms=held,
        trace=Trace(*memory[-len(Trace._fields) :]),
    )
