"""Scores memories by their lessons: the feedback that was given on queries like this one.

A lesson counts only for similar queries, so a memory that often helps gains nothing on other
questions, and cannot crowd their answers out.
"""

from collections.abc import Mapping, Set
from datetime import datetime, timedelta
from itertools import accumulate, islice
from typing import NamedTuple

from afterword.core.scope import Scope
from afterword.db.connection import Connection, Params
from afterword.index.scan import rows_of
from afterword.strength.decay import retention

QueryWeights = Mapping[int, float]
"""A query's hashed terms, with their shares of its weight."""

_MOST_TERMS = 64
_MOST_LESSONS = 500
# That a memory answered a question stays true, though a better answer grows likelier.
_LASTING_SHARE = 0.5
_TARGETS = {"helpful": 1, "misleading": -1}


class LessonScore(NamedTuple):
    value: float
    """The score runs from -1, for a memory that misled on this very query, to 1."""
    at: datetime
    """The time of the latest verdict."""


def query_weights(weights: Mapping[int, float]) -> QueryWeights:
    """Scales the weights of a query's first terms so that they add up to 1."""
    first = dict(islice(weights.items(), _MOST_TERMS))
    total = sum(first.values())
    return {term: weight / total for term, weight in first.items()}


def query_similarity(asked: QueryWeights, learned: QueryWeights) -> float:
    """Returns a similarity from 0 to 1.

    A term that only the new query has counts double, because it asks for something else.
    """
    new = sum(weight for term, weight in asked.items() if term not in learned)
    dropped = sum(weight for term, weight in learned.items() if term not in asked)
    return max(1 - 2 * new - dropped, 0) ** 2


def carries_over(
    asked: QueryWeights, learned: QueryWeights, outcome: str, memory_terms: Set[int]
) -> bool:
    """Says whether a lesson applies to the `asked` query.

    It may not if the terms in which the two queries differ are what the memory is about.
    """
    new, dropped = asked.keys() - learned.keys(), learned.keys() - asked.keys()
    if not memory_terms.isdisjoint(new):
        return outcome == "helpful"
    return not new or memory_terms.isdisjoint(dropped) or outcome != "helpful"


def apply_verdict(
    value: float, outcome: str, share: float, idle: timedelta, half_life: timedelta
) -> float:
    """Returns the score after one more verdict.

    At a full `share`, the verdict overrules all earlier ones.
    """
    kept = _LASTING_SHARE + (1 - _LASTING_SHARE) * retention(idle, half_life)
    return value + share * (_TARGETS[outcome] * kept - value)


async def scores_for(db: Connection, scope: Scope, query: QueryWeights) -> dict[int, LessonScore]:
    """Returns the score of each memory that has a lesson for this query, by memory id."""
    if not query:
        return {}
    # A lesson with none of the rarest terms lacks half the query's weight, so its similarity is 0.
    rarest = sorted(query, key=query.__getitem__, reverse=True)
    needed = 1 + sum(total < 0.5 for total in accumulate(map(query.__getitem__, rarest)))
    rows = await db.fetch(
        f"""
        SELECT memory_id, outcome, credit, at, terms, weights FROM feedback
        -- With a collation of its own, the user cannot lead the planner away from the terms.
        WHERE user_id = $1 COLLATE "C" AND terms && $2 AND outcome <> 'neutral'
        ORDER BY at DESC, id DESC LIMIT {_MOST_LESSONS}
        """,
        *(scope.user_id, rarest[:needed]),
    )
    lesson_queries = [dict(zip(row["terms"], row["weights"], strict=True)) for row in rows]
    alike = [
        (row, learned)
        for row, learned in zip(rows, lesson_queries, strict=True)
        if query_similarity(query, learned)
    ]
    differing = {term for _, learned in alike for term in learned.keys() ^ query.keys()}
    memory_ids = {row["memory_id"] for row, _ in alike}
    memory_terms = await _terms_by_memory(db, scope.user_id, memory_ids, differing)
    scores: dict[int, LessonScore] = {}
    for (memory_id, outcome, credit, at, *_), learned in reversed(alike):
        if credit and carries_over(query, learned, outcome, memory_terms.get(memory_id, set())):
            before = scores[memory_id].value if memory_id in scores else 0
            share = credit * query_similarity(query, learned)
            value = apply_verdict(before, outcome, share, scope.now - at, scope.half_life)
            scores[memory_id] = LessonScore(value, at)
    return scores


async def _terms_by_memory(
    db: Connection, user_id: str, ids: set[int], terms: set[int]
) -> dict[int, set[int]]:
    """Returns which of these terms each memory holds."""
    if not terms:
        return {}
    param = Params()
    rows = await db.fetch(
        f"""
        SELECT memory_id, array_agg(term)
        FROM {rows_of(param, "passage_terms", user_id, ids)} t, unnest(t.terms) term
        WHERE term = ANY({param(list(terms))}) GROUP BY 1
        """,
        *param,
    )
    return {row[0]: set(row[1]) for row in rows}
