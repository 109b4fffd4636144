"""Plots a memory's decay curve: how it fades from its last use on, if it is not used again."""

from datetime import datetime

from pydantic import BaseModel

from afterword.core.errors import NotFound
from afterword.core.scope import Scope
from afterword.db.connection import Connection
from afterword.memory import records
from afterword.schemas.memories import Level
from afterword.strength import decay, scores

_STEPS = 100
_HALF_LIVES_AHEAD = 4


class Point(BaseModel):
    at: datetime
    salience: float
    level: Level


class Curve(BaseModel):
    now: Point
    points: list[Point]
    """The curve's points, evenly spaced in time."""


async def curve(db: Connection, scope: Scope, memory_id: str) -> Curve:
    row_id = await records.number_of(db, scope.user_id, memory_id)
    if not (trace := (await scores.traces(db, scope.user_id, [row_id])).get(row_id)):
        raise NotFound(f"id: there is no memory {memory_id}")

    def point(at: datetime) -> Point:
        salience = round(100 * decay.strength(trace, at, scope.half_life), 1)
        return Point(at=at, salience=salience, level=decay.level(trace, at))

    start = min(trace.active_at, scope.now)
    step = (scope.now + _HALF_LIVES_AHEAD * scope.half_life - start) / _STEPS
    return Curve(now=point(scope.now), points=[point(start + n * step) for n in range(_STEPS + 1)])
