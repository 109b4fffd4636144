"""Reads how strong memories are now."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from afterword.core.scope import Scope
from afterword.db.connection import Connection, Params
from afterword.index.selection import LISTED, Selection
from afterword.strength import decay, sql
from afterword.strength.decay import Level, Tier, Trace


class Standing(NamedTuple):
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


async def standings(db: Connection, scope: Scope, ids: Collection[int]) -> dict[int, Standing]:
    found, now, half_life = await traces(db, scope.user_id, ids), scope.now, scope.half_life
    may_work = any(
        decay.tier(own, now, half_life, is_among_strongest=True) == "working"
        for own in found.values()
    )
    strongest = await working(db, scope) if may_work else []
    return {
        number: Standing(
            decay.salience(own, now, half_life),
            decay.level(own, now),
            decay.tier(own, now, half_life, is_among_strongest=number in strongest),
            *(own.uses, own.pinned, own.active_at),
        )
        for number, own in found.items()
    }


async def working(db: Connection, scope: Scope) -> list[int]:
    """The working tier, strongest first. It is the user's, across all projects."""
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
    """SQL for the tier of `memories m`."""
    return f"""CASE
        WHEN m.id = ANY({param(await working(db, scope))}::bigint[]) THEN 'working'
        WHEN m.merged_into IS NULL AND {sql.is_fresh(param, scope)} THEN 'session'
        ELSE 'long_term'
    END"""


def strongest_first(param: Params, scope: Scope) -> str:
    return f"{sql.strength(param, scope)} DESC, m.at DESC, m.id DESC"
