"""Picks the passages that stand for each ranked memory."""

from collections.abc import Sequence
from datetime import datetime
from itertools import groupby
from typing import NamedTuple

from afterword.core.ids import Kind
from afterword.db.connection import Connection, Params, Row
from afterword.index import bm25
from afterword.index.passages import Passage
from afterword.index.scan import Column, Scan, rows_of, scan
from afterword.memory.records import FIRST_SOURCE
from afterword.recall.meaning import Probe
from afterword.recall.words import Words
from afterword.strength.decay import Trace
from afterword.strength.sql import TRACE

# In choosing a memory's passage, a whole query's worth of words is worth this much cosine.
_WORDS_TO_COSINE = 0.6
_AS_STORED = ("id", "kind", "at", "project", "session_id", "turn_id", "tags", "memory_type", "url")


class Served(NamedTuple):
    """A memory with the best passage of each voice in it, best first."""

    id: int
    kind: Kind
    at: datetime
    project: str | None
    session_id: str | None
    turn_id: str | None
    tags: list[str]
    memory_type: str
    passages: list[Passage]
    coverage: float
    """The share of the query's IDF that those passages hold."""
    url: str | None = None
    terms: frozenset[int] = frozenset()
    """Those passages' own."""
    found_by: str | None = None
    """For a memory in a turn's place, that turn's best passage, which a reranker reads."""
    trace: Trace | None = None
    shown_at: str | None = None
    """The level whose text stands for its passages."""
    folded: "Served | None" = None
    """A memory that was merged into it, and holds more of the query."""


class _Place(NamedTuple):
    memory_id: int
    from_user: bool
    position: int


async def serve(
    db: Connection, user_id: str, words: Words, probe: Probe | None, ids: Sequence[int]
) -> list[Served]:
    """In the order of `ids`, less any that was forgotten meanwhile."""
    scores = await _passage_scores(db, user_id, words, probe, ids)
    order = {number: place for place, number in enumerate(ids)}
    chosen: dict[tuple[int, bool], _Place] = {}
    for place in sorted(scores, key=lambda p: (order[p.memory_id], -scores[p], p.position)):
        chosen.setdefault(place[:2], place)
    rows = await db.fetch(
        f"""
        SELECT m.id, m.kind, m.at,
               (SELECT name FROM projects WHERE user_id = $1 AND id = m.project_id) AS project,
               m.session_id,
               (SELECT turn_id FROM episodes WHERE user_id = $1 AND memory_id = {FIRST_SOURCE}),
               m.tags, m.memory_type, p.role, p.text, p.terms,
               (SELECT url FROM web_pages WHERE user_id = $1 AND memory_id = m.id), {TRACE}
        FROM unnest($2::bigint[], $3::integer[]) WITH ORDINALITY AS wanted (id, position, place),
        LATERAL (SELECT * FROM memories WHERE user_id = $1 AND id = wanted.id LIMIT 1) m,
        LATERAL (
            SELECT role, text, terms
            FROM passages JOIN passage_terms USING (user_id, memory_id, position)
            WHERE (user_id, memory_id, position) = ($1, wanted.id, wanted.position) LIMIT 1
        ) p
        ORDER BY wanted.place
        """,
        user_id,
        [place.memory_id for place in chosen.values()],
        [place.position for place in chosen.values()],
    )
    return [_served(list(own), words) for _, own in groupby(rows, key=lambda row: row["id"])]


def _served(rows: list[Row], words: Words) -> Served:
    """`rows` are one memory's, a passage each."""
    memory, held = rows[0], frozenset(term for row in rows for term in row["terms"])
    return Served(
        **{name: memory[name] for name in _AS_STORED},
        passages=[Passage(row["role"], row["text"]) for row in rows],
        coverage=sum(weight for term, weight in words.weights.items() if term in held),
        terms=held,
        trace=Trace(*memory[-len(Trace._fields) :]),
    )


async def _passage_scores(
    db: Connection, user_id: str, words: Words, probe: Probe | None, ids: Sequence[int]
) -> dict[_Place, float]:
    param = Params()
    score = (
        f"{_WORDS_TO_COSINE} * {bm25.score(param, words.weights)}"
        f" + {bm25.holds_any(param, words.identifiers)}"
    )
    source = f"{rows_of(param, 'passage_terms', user_id, ids)} t"
    passages = await scan(db, param, source, {"score": score, "position": "position"})
    scores = _by_place(passages, passages.columns["score"])
    if probe:
        passages = await probe.passages(db, user_id, ids)
        for place, meaning in _by_place(passages, probe.meanings(passages)).items():
            scores[place] = scores.get(place, 0) + meaning
    return scores


def _by_place(passages: Scan, values: Column) -> dict[_Place, float]:
    arrays = (passages.memory_ids, passages.from_user, passages.columns["position"].astype(int))
    places = map(_Place, *(array.tolist() for array in arrays))
    return dict(zip(places, values.tolist(), strict=True))
