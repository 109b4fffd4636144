"""The stage that picks and loads the passages to show for each hit."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from afterword.core.metrics import recall_stage
from afterword.db.connection import Connection, Params, Row
from afterword.index import bm25
from afterword.index.passages import Passage
from afterword.index.scan import Column, Scan, rows_of, scan
from afterword.memory.records import FIRST_SOURCE
from afterword.recall.fusion import Hit
from afterword.recall.retrievers.candidates import Pool
from afterword.recall.stages import Excerpt, Search
from afterword.strength.decay import Trace
from afterword.strength.sql import TRACE

# In choosing a memory's passage, a whole query's worth of words is worth this much cosine.
_WORDS_TO_COSINE = 0.6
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


class _PassageKey(NamedTuple):
    memory_id: int
    from_user: bool
    position: int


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
        excerpts = await _load_excerpts(db, search.candidates.pool, ids + original_ids)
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


async def _load_excerpts(db: Connection, pool: Pool, ids: Sequence[int]) -> dict[int, Excerpt]:
    """Keeps the order of `ids`, and leaves out any memory that was forgotten meanwhile."""
    scores = await _score_passages(db, pool, ids)
    order = {memory_id: place for place, memory_id in enumerate(ids)}
    chosen: dict[tuple[int, bool], _PassageKey] = {}
    for key in sorted(scores, key=lambda key: (order[key.memory_id], -scores[key], key.position)):
        chosen.setdefault((key.memory_id, key.from_user), key)
    rows = await db.fetch(
        f"""
        SELECT m.id, m.kind, m.at,
               (SELECT name FROM projects WHERE user_id = $1 AND id = m.project_id) AS project,
               m.session_id,
               (SELECT turn_id FROM episodes WHERE user_id = $1 AND memory_id = {FIRST_SOURCE}),
               m.tags, m.memory_type, m.undone, p.role, p.text, p.part, p.terms,
               (SELECT url FROM web_pages WHERE user_id = $1 AND memory_id = m.id), {TRACE}
        FROM unnest($2::bigint[], $3::integer[]) WITH ORDINALITY AS wanted (id, position, place),
        LATERAL (SELECT * FROM memories WHERE user_id = $1 AND id = wanted.id LIMIT 1) m,
        LATERAL (
            SELECT role, text, part, terms
            FROM passages JOIN passage_terms USING (user_id, memory_id, position)
            WHERE (user_id, memory_id, position) = ($1, wanted.id, wanted.position) LIMIT 1
        ) p
        ORDER BY wanted.place
        """,
        pool.selection.user_id,
        [key.memory_id for key in chosen.values()],
        [key.position for key in chosen.values()],
    )
    by_memory = groupby(rows, key=lambda row: row["id"])
    return {memory_id: _excerpt(list(passages), pool) for memory_id, passages in by_memory}


def _excerpt(rows: list[Row], pool: Pool) -> Excerpt:
    """Builds an excerpt from one memory's rows, of which there is one for each passage."""
    memory, held = rows[0], frozenset(term for row in rows for term in row["terms"])
    return Excerpt(
        **{name: memory[name] for name in _AS_STORED},
        passages=[Passage(row["role"], row["text"], row["part"]) for row in rows],
        coverage=sum(weight for term, weight in pool.terms.weights.items() if term in held),
        terms=held,
        trace=Trace(*memory[-len(Trace._fields) :]),
    )


async def _score_passages(
    db: Connection, pool: Pool, ids: Sequence[int]
) -> dict[_PassageKey, float]:
    param, user_id = Params(), pool.selection.user_id
    score = (
        f"{_WORDS_TO_COSINE} * {bm25.score(param, pool.terms.weights)}"
        f" + {bm25.holds_any(param, pool.terms.identifiers)}"
    )
    source = f"{rows_of(param, 'passage_terms', user_id, ids)} t"
    passages = await scan(db, param, source, {"score": score, "position": "position"})
    scores = _by_key(passages, passages.columns["score"])
    if pool.query_vector:
        passages = await pool.query_vector.passages(db, user_id, ids)
        for key, meaning in _by_key(passages, pool.query_vector.meanings(passages)).items():
            scores[key] = scores.get(key, 0) + meaning
    return scores


def _by_key(passages: Scan, values: Column) -> dict[_PassageKey, float]:
    arrays = (passages.memory_ids, passages.from_user, passages.columns["position"].astype(int))
    keys = map(_PassageKey, *(array.tolist() for array in arrays))
    return dict(zip(keys, values.tolist(), strict=True))
