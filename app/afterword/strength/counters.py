"""Writes the counters that a memory's strength is computed from: uses, verdicts and pins."""

from collections.abc import Sequence
from contextlib import suppress

import asyncpg

from afterword.core.errors import Unavailable
from afterword.core.scope import Scope
from afterword.db.connection import Connection, Database, rows_changed

_USE = "UPDATE memories SET uses = uses + 1, active_at = greatest(active_at, $3) WHERE user_id = $1"
UNWRITABLE = (Unavailable, asyncpg.ReadOnlySQLTransactionError)
"""The errors of a full disk. A read ignores them, and is answered without being counted."""


async def count_uses(db: Connection, scope: Scope, ids: Sequence[int]) -> None:
    """Counts one use of each memory. The caller holds the user's lock."""
    await db.execute(f"{_USE} AND id = ANY($2)", scope.user_id, ids, scope.now)


async def count_read(database: Database, scope: Scope, ids: Sequence[int]) -> None:
    """Counts a use without the user's lock, so that a fetch does not wait for an import.

    It never waits for one row while it holds another, so it cannot deadlock with a writer.
    """
    with suppress(*UNWRITABLE):
        async with database.connection() as db:
            free = "SELECT id FROM memories WHERE user_id = $1 AND id = ANY($2)"
            done = await db.fetch(
                f"{_USE} AND id = ANY(ARRAY({free} FOR NO KEY UPDATE SKIP LOCKED)) RETURNING id",
                *(scope.user_id, ids, scope.now),
            )
            for memory_id in set(ids).difference(row[0] for row in done):
                await count_uses(db, scope, [memory_id])


async def refresh(db: Connection, scope: Scope, memory_id: int) -> None:
    """Restarts a memory's decay, without counting a use."""
    await db.execute(
        "UPDATE memories SET active_at = greatest(active_at, $3) WHERE user_id = $1 AND id = $2",
        *(scope.user_id, memory_id, scope.now),
    )


async def recount_feedback(db: Connection, user_id: str, ids: Sequence[int]) -> None:
    """Recomputes the memories' `helped` and `misled` counters from their feedback."""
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


async def clear_misleading(db: Connection, user_id: str, memory_id: int) -> None:
    """Cancels the `misleading` verdicts on a memory whose text has since been corrected."""
    await db.execute(
        """
        UPDATE feedback SET credit = 0
        WHERE user_id = $1 AND memory_id = $2 AND outcome = 'misleading'
        """,
        *(user_id, memory_id),
    )
    await recount_feedback(db, user_id, [memory_id])


async def pin(db: Connection, scope: Scope, memory_id: int, *, pinned: bool) -> bool:
    """Pins or unpins a memory, and says whether that changed it.

    An unpinned memory decays on from where it was when it was pinned.
    """
    paused = "greatest($3 - greatest(pinned_at, at, active_at), '0')"
    # Citus refuses a sum that depends on the session's zone.
    resumed = f"timezone('UTC', timezone('UTC', greatest(at, active_at)) + {paused})"
    change = "pinned_at = $3" if pinned else f"pinned_at = NULL, active_at = {resumed}"
    done = await db.execute(
        f"UPDATE memories SET {change} WHERE user_id = $1 AND id = $2 AND (pinned_at IS NULL) = $4",
        *(scope.user_id, memory_id, scope.now, pinned),
    )
    return rows_changed(done) > 0


async def pinned_among(db: Connection, user_id: str, ids: Sequence[int]) -> set[int]:
    query = "SELECT id FROM memories WHERE user_id = $1 AND id = ANY($2) AND pinned_at IS NOT NULL"
    return {row[0] for row in await db.fetch(query, user_id, ids)}


async def inherit(db: Connection, user_id: str, former: int, heir: int) -> None:
    """Adds the counters of a merged memory to those of its heir."""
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
