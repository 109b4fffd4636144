"""Reads the current salience, level and tier of memories."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from afterword.core.scope import Scope
from afterword.db.connection import Connection, Params
from afterword.index.selection import LISTED, Selection
from afterword.schemas.memories import Level, Tier
from afterword.strength import decay, sql
from afterword.strength.decay import Trace


class Scores(NamedTuple):
    salience: int
    level: Level
    tier: Tier
    uses: int
    pinned: bool
    last_active_at: datetime


async def traces(db: Connection, user_id: str, ids: Collection[int]) -> dict[int, Trace]:
    rows = await db.fetch(
        f"SELECT m.id, {sql.TRACE} FROM memories m WHERE user_id = $1 AND id = ANY($2)",
        *(user_id, list(ids)),
    )
    return {row[0]: Trace(*row[1:]) for row in rows}


async def of_memories(db: Connection, scope: Scope, ids: Collection[int]) -> dict[int, Scores]:
    found, now, half_life = await traces(db, scope.user_id, ids), scope.now, scope.half_life
    may_work = any(
        decay.tier(trace, now, half_life, is_among_strongest=True) == "working"
        for trace in found.values()
    )
    strongest = await working_tier(db, scope) if may_work else []
    return {
        memory_id: Scores(
            decay.salience(trace, now, half_life),
            decay.level(trace, now),
            decay.tier(trace, now, half_life, is_among_strongest=memory_id in strongest),
            *(trace.uses, trace.pinned, trace.active_at),
        )
        for memory_id, trace in found.items()
    }


async def working_tier(db: Connection, scope: Scope) -> list[int]:
    """Returns the ids of the user's working tier, across all projects, strongest first."""
    param = Params()
    rows = await db.fetch(
        f"""
        SELECT m.id FROM memories m
        WHERE {Selection(scope.user_id).memories(param)} AND {LISTED}
          AND {sql.is_fresh(param, scope)}
        ORDER BY {strongest_first(param, scope)}
        LIMIT {decay.WORKING_SIZE}
        """,
        *param,
    )
    return [row[0] for row in rows]


async def tier(db: Connection, param: Params, scope: Scope) -> str:
    """Returns SQL for the tier of `memories m`."""
    return f"""CASE
        WHEN m.id = ANY({param(await working_tier(db, scope))}::bigint[]) THEN 'working'
        WHEN m.merged_into IS NULL AND {sql.is_fresh(param, scope)} THEN 'session'
        ELSE 'long_term'
    END"""


def strongest_first(param: Params, scope: Scope) -> str:
    return f"{sql.strength(param, scope)} DESC, m.at DESC, m.id DESC"
