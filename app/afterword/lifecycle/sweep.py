"""The periodic sweep, which drops faded links and old retrievals and queues old sessions.

It does not decay memories, since strength is computed when it is read.
"""

from datetime import datetime, timedelta

from afterword.core.scope import Scope
from afterword.db.connection import Connection, Database
from afterword.index.selection import Selection
from afterword.schemas.writes import Swept
from afterword.strength import links, retrievals
from afterword.summaries import consolidation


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
    """Claims a user whose sweep is due, so that no other worker does. One who is writing waits."""
    # After a clock that was set too far ahead, the last sweep is in the future.
    due = "(coalesce(swept_at, created_at) <= $1 OR swept_at > $2)"
    times = (now - interval, now + interval)
    waiting = f"SELECT user_id FROM users WHERE {due} ORDER BY swept_at NULLS FIRST LIMIT 100"
    for [user_id] in await db.fetch(waiting, *times):
        if await db.fetchval(
            f"""
            UPDATE users SET swept_at = $4 WHERE user_id = $3 AND EXISTS (
                SELECT FROM users WHERE user_id = $3 AND {due} FOR NO KEY UPDATE SKIP LOCKED
            )
            RETURNING true
            """,
            *(*times, user_id, now),
        ):
            return str(user_id)
    return None
