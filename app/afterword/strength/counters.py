"""Writes what strength is computed from: uses, verdicts and pins."""

from collections.abc import Sequence
from contextlib import suppress

import asyncpg

from afterword.core.errors import Unavailable
from afterword.core.scope import Scope
from afterword.db.connection import Connection, Database, rows_changed

_USE = "UPDATE memories SET uses = uses + 1, active_at = greatest(active_at, $3) WHERE user_id = $1"
UNWRITABLE = (Unavailable, asyncpg.ReadOnlySQLTransactionError)
"""A read that would leave a mark is still answered when the disk is full."""


async def count(db: Connection, scope: Scope, ids: Sequence[int]) -> None:
    """The caller holds the user's lock."""
    await db.execute(f"{_USE} AND id = ANY($2)", scope.user_id, ids, scope.now)


async def count_read(database: Database, scope: Scope, ids: Sequence[int]) -> None:
    """Without the user's lock, so that a fetch does not wait for an import.

    It never waits for one row while it holds another, so it cannot deadlock with a writer.
    """
    with suppress(*UNWRITABLE):
        async with database.connection() as db:
            free = "SELECT id FROM memories WHERE user_id = $1 AND id = ANY($2)"
            done = await db.fetch(
                f"{_USE} AND id = ANY(ARRAY({free} FOR NO KEY UPDATE SKIP LOCKED)) RETURNING id",
                *(scope.user_id, ids, scope.now),
            )
            for number in set(ids).difference(row[0] for row in done):
                await count(db, scope, [number])


async def refresh(db: Connection, scope: Scope, number: int) -> None:
    """It fades from now, and counts no use."""
    await db.execute(
        "UPDATE memories SET active_at = greatest(active_at, $3) WHERE user_id = $1 AND id = $2",
        *(scope.user_id, number, scope.now),
    )


async def tally(db: Connection, user_id: str, ids: Sequence[int]) -> None:
    """Brings the memories in line with their feedback."""
    await db.execute(
        """
        UPDATE memories m SET (helped, misled) = (
            SELECT coalesce(sum(credit) FILTER (WHERE outcome = 'helpful'), 0),
                   coalesce(sum(credit) FILTER (WHERE outcome = 'misleading'), 0)
            FROM feedback WHERE user_id = $1 AND memory_id = m.id
        )
        WHERE user_id = $1 AND id = ANY($2)
        """,
        *(user_id, ids),
    )


async def pardon(db: Connection, user_id: str, number: int) -> None:
    """What misled was a text that has since been corrected."""
    await db.execute(
        """
        UPDATE feedback SET credit = 0
        WHERE user_id = $1 AND memory_id = $2 AND outcome = 'misleading'
        """,
        *(user_id, number),
    )
    await tally(db, user_id, [number])


async def pin(db: Connection, scope: Scope, number: int, *, pinned: bool) -> bool:
    """Says whether that is a change. Without its pin, a memory fades on from where it was."""
    paused = "greatest($3 - greatest(pinned_at, at, active_at), '0')"
    # Citus refuses a sum that depends on the session's zone.
    resumed = f"timezone('UTC', timezone('UTC', greatest(at, active_at)) + {paused})"
    # To pin a memory that was merged away is to want it shown.
    held = "pinned_at = $3, merged_into = NULL"
    change = held if pinned else f"pinned_at = NULL, active_at = {resumed}"
    done = await db.execute(
        f"UPDATE memories SET {change} WHERE user_id = $1 AND id = $2 AND (pinned_at IS NULL) = $4",
        *(scope.user_id, number, scope.now, pinned),
    )
    return rows_changed(done) > 0


async def pinned_among(db: Connection, user_id: str, ids: Sequence[int]) -> set[int]:
    found = await db.fetch(
        "SELECT id FROM memories WHERE user_id = $1 AND id = ANY($2) AND pinned_at IS NOT NULL",
        *(user_id, ids),
    )
    return {row[0] for row in found}


async def inherit(db: Connection, user_id: str, former: int, heir: int) -> None:
    """When two memories become one, it is as strong as both were."""
    await db.execute(
        """
        UPDATE memories m
        SET uses = m.uses + f.uses, helped = m.helped + f.helped, misled = m.misled + f.misled,
            active_at = greatest(m.active_at, f.active_at),
            pinned_at = least(m.pinned_at, f.pinned_at)
        FROM memories f WHERE (m.user_id, m.id, f.user_id, f.id) = ($1, $3, $1, $2)
        """,
        *(user_id, former, heir),
    )
