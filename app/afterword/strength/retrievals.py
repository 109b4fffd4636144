"""Keeps what a recall returned, and its query as hashes, so that feedback can name it."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple
from uuid import UUID, uuid4

from afterword.core.scope import Scope
from afterword.db.connection import Connection, Database
from afterword.strength.lessons import Cue
from afterword.strength.uses import UNWRITABLE

KEPT = timedelta(days=7)
# Feedback that names no retrieval is taken to be about one of the last hour.
_LATELY = timedelta(hours=1)
_COLUMNS = "id, memory_ids, terms, weights"


class Retrieval(NamedTuple):
    id: UUID
    memory_ids: list[int]
    terms: list[int]
    weights: list[float]


async def track(
    database: Database, scope: Scope, ids: Sequence[int], cue: Cue, *, durably: bool
) -> UUID:
    """Unless `durably`, it waits for no disk, and a crash may lose the last half second's."""
    tracking_id = uuid4()
    with suppress(*(() if durably else UNWRITABLE)):
        async with database.connection() as db:
            await db.execute(
                """
                INSERT INTO retrievals (user_id, id, at, memory_ids, terms, weights)
                SELECT $1, $2, $3, $4, $5, $6
                WHERE $7 OR set_config('synchronous_commit', 'off', true) = 'off'
                """,
                *(scope.user_id, tracking_id, scope.now, ids, list(cue), list(cue.values())),
                durably,
            )
    return tracking_id


async def by_id(db: Connection, scope: Scope, tracking_id: UUID) -> Retrieval | None:
    row = await db.fetchrow(
        f"SELECT {_COLUMNS} FROM retrievals WHERE user_id = $1 AND id = $2 AND at >= $3",
        *(scope.user_id, tracking_id, scope.now - KEPT),
    )
    return Retrieval(*row) if row else None


async def behind(db: Connection, scope: Scope, ids: Sequence[int]) -> Retrieval | None:
    """The last one, if it returned any of these memories, and else the one that led with them."""
    row = await db.fetchrow(
        f"""
        SELECT {_COLUMNS} FROM retrievals WHERE user_id = $1 AND at >= $3 AND memory_ids && $2
        ORDER BY at = (SELECT max(at) FROM retrievals WHERE user_id = $1) DESC,
                 (SELECT sum(1.0 / array_position(memory_ids, own)) FROM unnest($2) own) DESC,
                 at DESC
        LIMIT 1
        """,
        *(scope.user_id, ids, scope.now - _LATELY),
    )
    return Retrieval(*row) if row else None


async def expire(db: Connection, user_id: str, now: datetime, *, dry_run: bool = False) -> int:
    done = await db.execute(
        f"{'SELECT' if dry_run else 'DELETE'} FROM retrievals WHERE user_id = $1 AND at < $2",
        *(user_id, now - KEPT),
    )
    return int(done.split()[-1])


async def withdraw(db: Connection, user_id: str, going: Sequence[int]) -> None:
    """A query that found a forgotten memory may hold its words, so that goes too."""
    await db.execute(
        """
        WITH emptied AS (
            DELETE FROM retrievals WHERE user_id = $1 AND NOT EXISTS (
                SELECT FROM memories WHERE user_id = $1 AND id = ANY(memory_ids)
            )
            RETURNING id
        )
        UPDATE retrievals SET terms = '{}', weights = '{}'
        WHERE user_id = $1 AND id NOT IN (TABLE emptied) AND terms <> '{}'
          AND EXISTS (SELECT FROM unnest(memory_ids) own WHERE own IN (SELECT unnest($2::bigint[])))
        """,
        *(user_id, going),
    )
