"""Stores the links between memories, and reads their current weights.

Writers hold the user's lock.
"""

from collections.abc import Collection, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from afterword.core.ids import MemoryId
from afterword.core.scope import Scope
from afterword.db.connection import Connection, Params, rows_changed
from afterword.strength import link_rules, sql
from afterword.strength.link_rules import Link

MOST_TOGETHER = 20
"""Feedback on more memories than this links none of them: so many did not help as one."""
_MOST_NEIGHBOURS = 20

Pair = tuple[int, int]


class Neighbour(NamedTuple):
    of: int
    id: MemoryId
    weight: float
    link: Link


def weight(param: Params, scope: Scope) -> str:
    """Returns SQL for `link_rules.weight_now` of `links l`, without its cut-off at `FAINTEST`."""
    idle = f"date_part('epoch', {param(scope.now)}::timestamptz - l.at)"
    retained = sql.retention_after(param, idle, scope.half_life)
    is_permanent = f"l.uses >= {link_rules.PERMANENT_USES}"
    return f"(l.weight * CASE WHEN {is_permanent} THEN 1 ELSE {retained} END)"


def alive(param: Params, scope: Scope) -> str:
    return f"l.user_id = {param(scope.user_id)} AND {weight(param, scope)} >= {link_rules.FAINTEST}"


def of_memory(param: Params, scope: Scope, memory: str) -> str:
    """Returns SQL for a memory's strongest links: `other`, `weight` now, and the row's columns."""
    ends = " UNION ALL ".join(
        f"""SELECT l.{far} AS other, {weight(param, scope)} AS weight, l.weight AS was, l.at, l.uses
            FROM links l WHERE l.{near} = {memory} AND {alive(param, scope)}"""
        for near, far in (("low_id", "high_id"), ("high_id", "low_id"))
    )
    return f"({ends} ORDER BY weight DESC, other LIMIT {_MOST_NEIGHBOURS})"


async def neighbours(db: Connection, scope: Scope, ids: Collection[int]) -> list[Neighbour]:
    """Returns the memories that are linked to these, the strongest link first."""
    param = Params()
    rows = await db.fetch(
        f"""
        SELECT wanted, (
            SELECT kind FROM memories WHERE user_id = {param(scope.user_id)} AND id = near.other
        ), near.*
        FROM unnest({param(list(ids))}::bigint[]) wanted,
        LATERAL {of_memory(param, scope, "wanted")} near ORDER BY weight DESC, other
        """,
        *param,
    )
    return [Neighbour(row[0], MemoryId(row[1], row[2]), row[3], Link(*row[4:])) for row in rows]


async def strengthen(
    db: Connection, scope: Scope, new: Sequence[int], credit: float, earlier: Sequence[int] = ()
) -> int:
    """Links the `new` memories to each other and to those that helped `earlier` in the recall."""
    together = sorted({*new, *earlier})
    if len(together) > MOST_TOGETHER:
        return 0
    pairs = [pair for pair in combinations(together, 2) if not set(pair).isdisjoint(new)]
    old = await _touching(db, scope.user_id, new, together) if pairs else {}
    changed = {
        pair: link_rules.strengthened(old.get(pair), credit, scope.now, scope.half_life)
        for pair in pairs
    }
    return await _save(db, scope.user_id, changed)


async def weaken(
    db: Connection, scope: Scope, ids: Sequence[int], credit: float, among: Sequence[int] | None
) -> int:
    """Weakens these memories' links: all of them, or only those to the memories in `among`."""
    old = await _touching(db, scope.user_id, ids, among)
    changed = {
        pair: link_rules.weakened(link, credit, scope.now, scope.half_life)
        for pair, link in old.items()
        if link_rules.weight_now(link, scope.now, scope.half_life)
    }
    return await _save(db, scope.user_id, changed)


async def prune(
    db: Connection, scope: Scope, of: Sequence[int] = (), *, dry_run: bool = False
) -> int:
    """Deletes the links that have decayed away: all of the user's, or those `of` some memories."""
    param = Params()
    gone = f"l.user_id = {param(scope.user_id)} AND {weight(param, scope)} < {link_rules.FAINTEST}"
    if of:
        gone += f" AND (low_id = ANY({param(of)}) OR high_id = ANY({param(of)}))"
    verb = "SELECT" if dry_run else "DELETE"
    return rows_changed(await db.execute(f"{verb} FROM links l WHERE {gone}", *param))


async def inherit(db: Connection, user_id: str, former: int, heir: int) -> None:
    """Copies the links of a merged memory to its heir.

    Where both have a link to a third memory, the more used link stays, so the caller prunes first.
    """
    await db.execute(
        """
        INSERT INTO links AS l (user_id, low_id, high_id, weight, at, uses)
        SELECT $1, least(other, $3), greatest(other, $3), weight, at, uses
        FROM links, LATERAL (SELECT low_id + high_id - $2 AS other) far
        WHERE user_id = $1 AND (low_id = $2 OR high_id = $2) AND other <> $3
        ON CONFLICT (user_id, low_id, high_id) DO UPDATE
        SET (weight, at, uses) = (excluded.weight, excluded.at, excluded.uses)
        WHERE excluded.uses > l.uses
        """,
        *(user_id, former, heir),
    )


async def _touching(
    db: Connection, user_id: str, ids: Sequence[int], among: Sequence[int] | None
) -> dict[Pair, Link]:
    rows = await db.fetch(
        """
        SELECT low_id, high_id, weight, at, uses FROM links
        WHERE user_id = $1 AND (low_id = ANY($2) OR high_id = ANY($2))
          AND (ARRAY[low_id, high_id] <@ $3::bigint[] OR $3 IS NULL)
        """,
        *(user_id, ids, None if among is None else [*among, *ids]),
    )
    return {(row[0], row[1]): Link(*row[2:]) for row in rows}


async def _save(db: Connection, user_id: str, links: Mapping[Pair, Link]) -> int:
    await db.executemany(
        """
        INSERT INTO links (user_id, low_id, high_id, weight, at, uses)
        VALUES ($1, $2, $3, $4, $5, $6)
        ON CONFLICT (user_id, low_id, high_id) DO UPDATE SET (weight, at, uses) = ($4, $5, $6)
        """,
        [(user_id, *pair, *link) for pair, link in links.items()],
    )
    return len(links)
