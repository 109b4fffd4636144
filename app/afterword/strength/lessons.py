"""A lesson is feedback with the query that it was given for. It counts for queries like that one.

So a memory that often helps gains nothing on other questions, and cannot crowd their answers out.
"""

from collections.abc import Mapping, Set
from datetime import datetime, timedelta
from itertools import accumulate, islice
from typing import NamedTuple

from afterword.core.scope import Scope
from afterword.db.connection import Connection, Params
from afterword.index.scan import rows_of
from afterword.strength.decay import retention

Cue = Mapping[int, float]
"""A query's hashed terms, with their shares of its weight."""

_MOST_TERMS = 64
_MOST_LESSONS = 500
# That a memory answered a question stays true, though a better answer grows likelier.
_LASTING_SHARE = 0.5
_TARGETS = {"helpful": 1, "misleading": -1}


class Pull(NamedTuple):
    value: float
    """From -1, for a memory that misled on this very query, to 1."""
    at: datetime
    """The latest verdict's time."""


def cue_of(weights: Mapping[int, float]) -> Cue:
    first = dict(islice(weights.items(), _MOST_TERMS))
    total = sum(first.values())
    return {term: weight / total for term, weight in first.items()}


def likeness(asked: Cue, learned: Cue) -> float:
    """From 0 to 1. A word that only the new query has counts double: it asks something else."""
    new = sum(weight for term, weight in asked.items() if term not in learned)
    dropped = sum(weight for term, weight in learned.items() if term not in asked)
    return max(1 - 2 * new - dropped, 0) ** 2


def carries_over(asked: Cue, learned: Cue, outcome: str, held: Set[int]) -> bool:
    """Not if the words in which the queries differ are what the memory, with `held`, is about."""
    new, dropped = asked.keys() - learned.keys(), learned.keys() - asked.keys()
    if not held.isdisjoint(new):
        return outcome == "helpful"
    return not new or held.isdisjoint(dropped) or outcome != "helpful"


def pulled(
    value: float, outcome: str, share: float, idle: timedelta, half_life: timedelta
) -> float:
    """After one more verdict. At a full `share`, it overrules all that came before."""
    kept = _LASTING_SHARE + (1 - _LASTING_SHARE) * retention(idle, half_life)
    return value + share * (_TARGETS[outcome] * kept - value)


async def pulls(db: Connection, scope: Scope, cue: Cue) -> dict[int, Pull]:
    if not cue:
        return {}
    # A lesson without any of these lacks half of the query's weight, and has no likeness.
    rarest = sorted(cue, key=cue.__getitem__, reverse=True)
    needed = 1 + sum(total < 0.5 for total in accumulate(map(cue.__getitem__, rarest)))
    rows = await db.fetch(
        f"""
        SELECT memory_id, outcome, credit, at, terms, weights FROM feedback
        -- With a collation of its own, the user cannot lead the planner away from the terms.
        WHERE user_id = $1 COLLATE "C" AND terms && $2 AND outcome <> 'neutral'
        ORDER BY at DESC, id DESC LIMIT {_MOST_LESSONS}
        """,
        *(scope.user_id, rarest[:needed]),
    )
    cues = [dict(zip(row["terms"], row["weights"], strict=True)) for row in rows]
    alike = [(row, own) for row, own in zip(rows, cues, strict=True) if likeness(cue, own)]
    differing = {term for _, own in alike for term in own.keys() ^ cue.keys()}
    held = await _held(db, scope.user_id, {row[0] for row, _ in alike}, differing)
    found: dict[int, Pull] = {}
    for (number, outcome, credit, at, *_), own in reversed(alike):
        if credit and carries_over(cue, own, outcome, held.get(number, set())):
            before, share = found.get(number, Pull(0, at)).value, credit * likeness(cue, own)
            found[number] = Pull(
                pulled(before, outcome, share, scope.now - at, scope.half_life), at
            )
    return found


async def _held(
    db: Connection, user_id: str, ids: set[int], terms: set[int]
) -> dict[int, set[int]]:
    """Which of these terms each memory holds."""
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
