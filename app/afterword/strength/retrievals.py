"""Records what each recall returned, with its query's hashed terms, for feedback to refer to."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple
from uuid import UUID, uuid4

from afterword.core.scope import Scope
from afterword.db.connection import Connection, Database, rows_changed
from afterword.strength.counters import UNWRITABLE
from afterword.strength.lessons import QueryWeights

KEPT = timedelta(days=7)
# Feedback that names no retrieval is taken to be about one of the last hour.
_INFERENCE_WINDOW = timedelta(hours=1)
_COLUMNS = "id, memory_ids, terms, weights"


class Retrieval(NamedTuple):
    id: UUID
    memory_ids: list[int]
    terms: list[int]
    weights: list[float]


async def track(
    database: Database, scope: Scope, ids: Sequence[int], query: QueryWeights, *, durably: bool
) -> UUID:
    """Records a recall, and returns its tracking id.

    Unless `durably` is set, the commit does not wait for the disk, so a crash may lose the last
    half second of records.
    """
    tracking_id = uuid4()
    with suppress(*(() if durably else UNWRITABLE)):
        async with database.connection() as db:
            await db.execute(
                """
                INSERT INTO retrievals (user_id, id, at, memory_ids, terms, weights)
                SELECT $1, $2, $3, $4, $5, $6
                WHERE $7 OR set_config('synchronous_commit', 'off', true) = 'off'
                """,
                *(scope.user_id, tracking_id, scope.now, ids, list(query), list(query.values())),
                durably,
            )
    return tracking_id


async def by_id(db: Connection, scope: Scope, tracking_id: UUID) -> Retrieval | None:
    row = await db.fetchrow(
        f"SELECT {_COLUMNS} FROM retrievals WHERE user_id = $1 AND id = $2 AND at >= $3",
        *(scope.user_id, tracking_id, scope.now - KEPT),
    )
    return Retrieval(*row) if row else None


async def infer_for_feedback(
    db: Connection, scope: Scope, ids: Sequence[int], *, may_guess: bool
) -> Retrieval | None:
    """Finds the recall that feedback on these memories is about, when the feedback names none.

    Candidates are the recalls that returned any of the memories since the last feedback on an
    earlier recall. If their queries differ, the guess is the one that ranked the memories highest,
    because lifting them there changes the least. Negative feedback has no such safe guess.
    """
    rows = await db.fetch(
        f"""
        SELECT {_COLUMNS} FROM retrievals WHERE user_id = $1 AND memory_ids && $2
        AND at >= greatest($3, (
            SELECT max(at) FROM feedback WHERE user_id = $1 AND at >= $3
            AND at < (SELECT max(at) FROM retrievals WHERE user_id = $1)
        ) + '1 microsecond')
        ORDER BY (SELECT sum(1.0 / array_position(memory_ids, rated)) FROM unnest($2) rated) DESC,
                 at DESC
        """,
        *(scope.user_id, ids, scope.now - _INFERENCE_WINDOW),
    )
    queries = {frozenset(row["terms"]) for row in rows}
    return Retrieval(*rows[0]) if rows and (may_guess or len(queries) == 1) else None


async def expire(db: Connection, user_id: str, now: datetime, *, dry_run: bool = False) -> int:
    query = f"{'SELECT' if dry_run else 'DELETE'} FROM retrievals WHERE user_id = $1 AND at < $2"
    return rows_changed(await db.execute(query, user_id, now - KEPT))


async def indexed_query_terms(db: Connection, user_id: str) -> list[int]:
    """Returns the terms of recorded queries that some memory holds too."""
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
    db: Connection, user_id: str, forgotten_ids: Sequence[int], terms_before: Sequence[int]
) -> None:
    """Erases the recorded queries that could give a forgotten memory away.

    A query is erased if it found a forgotten memory, or has a term that only those memories held.
    `terms_before` is what `indexed_query_terms` returned before the forget.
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
        *(user_id, forgotten_ids, terms_before),
    )
