"""Keeps what a recall returned, and its query as hashes, so that feedback can name it."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple
from uuid import UUID, uuid4

from afterword.core.scope import Scope
from afterword.db.connection import Connection, Database, rows_changed
from afterword.strength.counters import UNWRITABLE
from afterword.strength.lessons import Cue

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


async def behind(
    db: Connection, scope: Scope, ids: Sequence[int], *, may_guess: bool
) -> Retrieval | None:
    """The recall that returned any of these, of those since the feedback on an earlier one.

    Of several for different queries, the guess is the one that led with them: lifting them there
    changes the least. There is no such safe guess for sinking them.
    """
    rows = await db.fetch(
        f"""
        SELECT {_COLUMNS} FROM retrievals WHERE user_id = $1 AND memory_ids && $2
        AND at >= greatest($3, (
            SELECT max(at) FROM feedback WHERE user_id = $1 AND at >= $3
            AND at < (SELECT max(at) FROM retrievals WHERE user_id = $1)
        ) + '1 microsecond')
        ORDER BY (SELECT sum(1.0 / array_position(memory_ids, own)) FROM unnest($2) own) DESC,
                 at DESC
        """,
        *(scope.user_id, ids, scope.now - _LATELY),
    )
    queries = {frozenset(row["terms"]) for row in rows}
    return Retrieval(*rows[0]) if rows and (may_guess or len(queries) == 1) else None


async def expire(db: Connection, user_id: str, now: datetime, *, dry_run: bool = False) -> int:
    done = await db.execute(
        f"{'SELECT' if dry_run else 'DELETE'} FROM retrievals WHERE user_id = $1 AND at < $2",
        *(user_id, now - KEPT),
    )
    return rows_changed(done)


async def stored_words(db: Connection, user_id: str) -> list[int]:
    """The terms of kept queries that some memory holds too."""
    found = await db.fetch(
        """
        SELECT term FROM term_counts WHERE user_id = $1 AND term = ANY(ARRAY(
            SELECT unnest(terms) FROM feedback WHERE user_id = $1
            UNION SELECT unnest(terms) FROM retrievals WHERE user_id = $1
        ))
        """,
        user_id,
    )
    return [row[0] for row in found]


async def withdraw(
    db: Connection, user_id: str, going: Sequence[int], words: Sequence[int]
) -> None:
    """After a forget, with the `stored_words` from before it.

    A query goes if it found a forgotten memory, or holds a word that only those held.
    """
    await db.execute(
        """
        WITH gone AS (
            SELECT ARRAY(
                SELECT unnest($3::integer[])
                EXCEPT SELECT term FROM term_counts WHERE user_id = $1 AND term = ANY($3)
            ) AS terms
        ),
        taught AS (
            UPDATE feedback SET terms = '{}', weights = '{}'
            WHERE user_id = $1 AND terms && (SELECT terms FROM gone)
        ),
        emptied AS (
            DELETE FROM retrievals WHERE user_id = $1 AND NOT EXISTS (
                SELECT FROM memories WHERE user_id = $1 AND id = ANY(memory_ids)
            )
            RETURNING id
        )
        UPDATE retrievals SET terms = '{}', weights = '{}'
        WHERE user_id = $1 AND id NOT IN (TABLE emptied) AND terms <> '{}' AND (
            terms && (SELECT terms FROM gone)
            OR EXISTS (SELECT FROM unnest(memory_ids) n WHERE n IN (SELECT unnest($2::bigint[])))
        )
        """,
        *(user_id, going, words),
    )
