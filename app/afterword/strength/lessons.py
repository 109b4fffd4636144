"""A lesson is feedback with the query that it was given for. It counts for queries like that one.

So a memory that often helps gains nothing on other questions, and cannot crowd their answers out.
"""

from collections.abc import Mapping
from datetime import datetime, timedelta
from itertools import accumulate, islice
from typing import NamedTuple

from afterword.core.scope import Scope
from afterword.db.connection import Connection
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
    found: dict[int, Pull] = {}
    for number, outcome, credit, at, terms, weights in reversed(rows):
        if share := credit * likeness(cue, dict(zip(terms, weights, strict=True))):
            before = found[number].value if number in found else 0
            found[number] = Pull(
                pulled(before, outcome, share, scope.now - at, scope.half_life), at
            )
    return found
