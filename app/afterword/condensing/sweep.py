"""The sweep. Strength is computed on read, so it only clears what is gone and condenses."""

from datetime import datetime, timedelta

from pydantic import BaseModel

from afterword.condensing import consolidation
from afterword.core.scope import Scope
from afterword.db.connection import Connection, Database
from afterword.index.selection import Selection
from afterword.strength import links, retrievals


class Swept(BaseModel):
    links_removed: int
    retrievals_removed: int
    sessions_queued: int
    """For the worker to condense."""
    dry_run: bool


async def sweep(database: Database, scope: Scope, *, dry_run: bool = False) -> Swept:
    user_id, old = scope.user_id, scope.now - timedelta(days=consolidation.OLD_DAYS)
    async with database.connection() as db:
        sessions = await consolidation.due(db, Selection(user_id), old)
    async with database.writing(user_id) as db:
        await consolidation.queue(db, user_id, [] if dry_run else sessions)
        return Swept(
            links_removed=await links.prune(db, scope, dry_run=dry_run),
            retrievals_removed=await retrievals.expire(db, user_id, scope.now, dry_run=dry_run),
            sessions_queued=len(sessions),
            dry_run=dry_run,
        )


async def claim(db: Connection, now: datetime, interval: timedelta) -> str | None:
    """A user whose sweep is due, and is now no other worker's. One that is writing has to wait."""
    user_id: str | None = await db.fetchval(
        """
        UPDATE users SET swept_at = $1 WHERE user_id = (
            SELECT user_id FROM users
            -- After a clock that was set too far ahead, the last sweep is in the future.
            WHERE coalesce(swept_at, created_at) <= $2 OR swept_at > $3
            ORDER BY swept_at NULLS FIRST LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED
        )
        RETURNING user_id
        """,
        *(now, now - interval, now + interval),
    )
    return user_id
