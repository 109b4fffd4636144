"""Scores chosen memories exactly, on every leg, and picks the passages to serve."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from typing import NamedTuple

import numpy as np
from pgvector import HalfVector

from afterword.core.ids import Kind
from afterword.db.connection import Connection, Params
from afterword.index import bm25
from afterword.index.passages import Passage
from afterword.index.selection import Selection
from afterword.inference.local import Embedder, Vector
from afterword.memory.records import neighbours
from afterword.recall.candidates import Words

# In choosing a memory's passage, a whole query's worth of words is worth this much cosine.
_WORDS_TO_COSINE = 0.6


class Scored(NamedTuple):
    """A memory's best passage on each leg. A leg is None where it has no such passage."""

    id: int
    selected: bool
    session_id: str | None
    at: datetime
    traits: int
    user_chars: int
    before: list[int]
    """The two turns before it, nearest first."""
    after: list[int]
    words: float | None
    user_words: float | None
    answered: bool
    all_terms: bool
    identifier: bool
    focus: bool
    meaning: float | None
    user_meaning: float | None
    cosine: float | None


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


@dataclass(frozen=True)
class Probe:
    """A question in the form that passages are compared with."""

    words: Words
    vector: Vector | None
    mean: Vector | None

    def bm25(self, param: Params) -> str:
        """SQL for the score of `passage_terms t`."""
        if not self.words.weights:
            return "0::float8"
        return f"-(t.weights <#> {param(bm25.sparse(self.words.weights))})"

    def cosines(self, param: Params, user: str, memory: str) -> str:
        """SQL for a memory's passages, each with its plain `cosine` and its `meaning`.

        `meaning` is the cosine once the mean vector is taken from both sides. That removes what
        all of a store's passages share, which is most of each vector. The query gives up half of
        it, having lost about as much in `embed_subject`.
        """
        if self.vector is None or self.mean is None:
            return """SELECT 0 AS position, true AS from_user,
                      NULL::float8 AS cosine, NULL::float8 AS meaning"""
        centred = self.vector - self.mean / 2
        offset = param(float(centred @ self.mean))
        length = param(max(float(np.linalg.norm(centred)), 0.01))
        square = param(1 + float(self.mean @ self.mean))
        return f"""
            SELECT position, from_user, on_query + on_mean / 2 AS cosine,
                   (on_query - {offset}) / {length} / sqrt(greatest({square} - 2 * on_mean, 0.01))
                       AS meaning
            FROM (
                SELECT position, from_user,
                       -(embedding <#> {param(HalfVector(centred))}) AS on_query,
                       -(embedding <#> {param(HalfVector(self.mean))}) AS on_mean
                FROM passage_vectors
                WHERE user_id = {user} AND memory_id = {memory} AND model = {param(Embedder.name)}
                OFFSET 0
            ) products
        """

    def holds(self, param: Params, operator: str, terms: list[int]) -> str:
        """SQL for whether `passage_terms t` holds any (`&&`) or all (`@>`) of the terms."""
        return f"t.terms {operator} {param(terms)}::integer[]" if terms else "false"


async def score(
    db: Connection,
    selection: Selection,
    probe: Probe,
    candidates: Collection[int],
    sample: Collection[int] = (),
) -> list[Scored]:
    param, words = Params(), probe.words
    user = param(selection.user_id)
    in_context = f"wanted.place <= {param(len(candidates))} AND m.kind = 'episode'"
    can_hold_all = len(words.frequencies) == len(words.terms)
    rows = await db.fetch(
        f"""
        SELECT m.id, ({selection.memories(param)}) IS TRUE,
               m.session_id, m.at, m.traits, m.user_chars,
               CASE WHEN {in_context} THEN ARRAY({neighbours(user, "<", 2)}) ELSE '{{}}' END,
               CASE WHEN {in_context} THEN ARRAY({neighbours(user, ">", 2)}) ELSE '{{}}' END,
               by_words.*, by_meaning.*
        FROM unnest({param([*candidates, *(set(sample) - set(candidates))])}::bigint[])
            WITH ORDINALITY AS wanted (id, place),
        LATERAL (SELECT * FROM memories WHERE user_id = {user} AND id = wanted.id LIMIT 1) m,
        LATERAL (
            SELECT max(score), max(score) FILTER (WHERE from_user), bool_or(NOT from_user),
                   bool_or(all_terms), bool_or(identifier), bool_or(focus)
            FROM (
                SELECT from_user, {probe.bm25(param)} AS score,
                       {probe.holds(param, "@>", words.terms if can_hold_all else [])} AS all_terms,
                       {probe.holds(param, "&&", words.identifiers)} AS identifier,
                       {probe.holds(param, "&&", words.focus)} AS focus
                FROM passage_terms t WHERE user_id = {user} AND memory_id = m.id OFFSET 0
            ) scores
        ) by_words,
        LATERAL (
            SELECT max(meaning), max(meaning) FILTER (WHERE from_user), max(cosine)
            FROM ({probe.cosines(param, user, "m.id")}) cosines
        ) by_meaning
        """,
        *param,
    )
    return [Scored(*row) for row in rows]


async def serve(db: Connection, user_id: str, probe: Probe, ids: Sequence[int]) -> list[Served]:
    """In the order of `ids`, less any that was forgotten meanwhile."""
    param = Params()
    user = param(user_id)
    rows = await db.fetch(
        f"""
        SELECT m.id, m.kind, m.at,
               (SELECT name FROM projects WHERE user_id = {user} AND id = m.project_id),
               m.session_id,
               (SELECT turn_id FROM episodes WHERE user_id = {user} AND memory_id = m.id),
               m.tags, m.memory_type, p.role, p.text, best.terms
        FROM unnest({param(ids)}::bigint[]) WITH ORDINALITY AS wanted (id, place),
        LATERAL (SELECT * FROM memories WHERE user_id = {user} AND id = wanted.id LIMIT 1) m,
        LATERAL (
            -- Grouped, not joined: a memory can have thousands of passages.
            SELECT DISTINCT ON (from_user) position, sum(score) AS score, max(terms) AS terms
            FROM (
                SELECT position, from_user, terms, {_WORDS_TO_COSINE} * {probe.bm25(param)}
                       + ({probe.holds(param, "&&", probe.words.identifiers)})::integer AS score
                FROM passage_terms t WHERE user_id = {user} AND memory_id = m.id
                UNION ALL
                SELECT position, from_user, NULL, meaning
                FROM ({probe.cosines(param, user, "m.id")}) cosines WHERE meaning IS NOT NULL
            ) legs
            GROUP BY from_user, position ORDER BY from_user, score DESC, position
        ) best,
        LATERAL (
            SELECT role, text FROM passages
            WHERE user_id = {user} AND memory_id = m.id AND position = best.position LIMIT 1
        ) p
        ORDER BY wanted.place, best.score DESC, best.position
        """,
        *param,
    )
    served = []
    for _, group in groupby(rows, key=lambda row: row["id"]):
        own = list(group)
        held = {term for row in own for term in row["terms"]}
        coverage = sum(weight for term, weight in probe.words.weights.items() if term in held)
        passages = [Passage(row["role"], row["text"]) for row in own]
        served.append(Served._make((*own[0][:8], passages, coverage)))
    return served
