"""The job queue: one row for each piece of work that a memory still needs. It holds no text."""

import asyncio
from collections.abc import Container, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple
from uuid import UUID, uuid4

from afterword.core.errors import AfterwordError, Unavailable
from afterword.db.connection import Connection, Database, rows_changed

CHANNEL = "afterword_jobs"
RETRY = "retry"
"""The notification's payload when a user wants the waiting jobs tried now."""
# A dead worker's job waits this long. A live worker renews its lease.
LEASE = timedelta(seconds=20)
MAX_ATTEMPTS = 5
_MOST_CAUSES = 50
# A claim tries this many due jobs in turn, since other workers may take some of them.
_MOST_TRIED = 32
# This maps each kind of job to the user whose job this process claimed last.
_served_last: dict[str, str] = {}


class RetryLater(Exception):
    """A step raises this to be run again at `until`, without using up an attempt."""

    def __init__(self, until: datetime, reason: str | None = None) -> None:
        """`afterword status` shows the reason, so it must hold none of a user's text."""
        super().__init__(reason or f"Not before {until:%Y-%m-%d %H:%M:%S %Z}.")
        self.until = until
        self.reason = reason


class PermanentError(AfterwordError):
    """A step raises this when a retry would fail the same way. Its job is parked at once."""


class Job(NamedTuple):
    user_id: str
    memory_id: int
    kind: str
    lease: UUID
    attempts: int


class Queue(NamedTuple):
    kind: str
    pending: int
    failed: int
    oldest_seconds: float
    """How long the oldest due job has been due."""


class Waiting(NamedTuple):
    """A group of jobs of one kind that are in the same state."""

    kind: str
    parked: bool
    cause: str | None
    jobs: int
    next_try: datetime | None


async def enqueue(db: Connection, user_id: str, kind: str, memory_ids: Sequence[int]) -> None:
    """Queues jobs in the caller's transaction. A job that is running will run once more.

    The notification's payload is the number of jobs, a space, and the user's id.
    """
    if memory_ids:
        await db.execute(
            """
            WITH queued AS (
                INSERT INTO jobs (user_id, memory_id, kind, event_at)
                SELECT user_id, id, $2, at FROM memories WHERE user_id = $1 AND id = ANY($3)
                ON CONFLICT (user_id, memory_id, kind) DO UPDATE
                SET run_at = excluded.run_at, lease = NULL, attempts = 0, failed = false,
                    error = NULL
            )
            SELECT pg_notify($4, cardinality($3) || ' ' || $1)
            """,
            *(user_id, kind, memory_ids, CHANNEL),
        )


async def claim(db: Connection, kind: str, held_back: Container[str] = ()) -> Job | None:
    """Leases the next user's due job with the newest event. Users take turns in their ids' order.

    The users in `held_back` lose their turn.
    """
    # A claim takes two steps, since Citus locks rows only in a statement that names one user.
    next_due = f"""
        SELECT user_id, memory_id FROM jobs
        WHERE kind = $1 AND NOT failed AND run_at <= now() AND user_id > $2
        ORDER BY user_id, event_at DESC LIMIT {_MOST_TRIED}
    """
    for start in dict.fromkeys((_served_last.get(kind, ""), "")):
        last_user = start
        while due := await db.fetch(next_due, kind, last_user):
            for user_id, memory_id in due:
                if user_id not in held_back and (job := await _lease(db, kind, user_id, memory_id)):
                    _served_last[kind] = user_id
                    return job
            last_user = due[-1]["user_id"]
    return None


async def _lease(db: Connection, kind: str, user_id: str, memory_id: int) -> Job | None:
    """Leases a job and counts the attempt, so that a job that kills its worker runs out too."""
    row = await db.fetchrow(
        """
        UPDATE jobs
        SET lease = $4, run_at = now() + $5, attempts = attempts + 1, failed = attempts >= $6
        WHERE kind = $1 AND user_id = $2 AND memory_id = (
            -- Written as `NOT failed`, it would let the planner walk the user's whole queue.
            SELECT memory_id FROM jobs
            WHERE (kind, user_id, memory_id) = ($1, $2, $3) AND failed IS NOT TRUE
              AND run_at <= now()
            FOR UPDATE SKIP LOCKED
        )
        RETURNING user_id, memory_id, kind, lease, attempts, failed
        """,
        *(kind, user_id, memory_id, uuid4(), LEASE, MAX_ATTEMPTS),
    )
    return Job(*row[:5]) if row and not row["failed"] else None


# This matches a job's row only while the caller still holds its lease.
_OURS = "(user_id, memory_id, kind, lease) = ($1, $2, $3, $4)"


async def finish(db: Connection, job: Job) -> None:
    await db.execute(f"DELETE FROM jobs WHERE {_OURS}", *job[:4])


async def release(db: Connection, job: Job) -> None:
    """Hands back a job that made progress and has more to do."""
    await db.execute(
        f"UPDATE jobs SET lease = NULL, run_at = now(), attempts = 0, error = NULL WHERE {_OURS}",
        *job[:4],
    )


async def fail(db: Connection, job: Job, error: str) -> None:
    """Tries again later, or parks the job once it has had its attempts."""
    await db.execute(
        f"UPDATE jobs SET lease = NULL, run_at = now() + $5, failed = $6, error = $7 WHERE {_OURS}",
        *job[:4],
        timedelta(seconds=2**job.attempts),
        job.attempts >= MAX_ATTEMPTS,
        error,
    )


async def park(db: Connection, job: Job, error: str) -> None:
    await fail(db, job._replace(attempts=MAX_ATTEMPTS), error)


async def park_waiting(db: Connection, like: Job, memory_ids: Sequence[int], error: str) -> None:
    """Parks the jobs of this kind that wait for these memories."""
    await db.execute(
        """
        UPDATE jobs SET failed = true, error = $4
        WHERE user_id = $1 AND kind = $2 AND memory_id = ANY($3) AND lease IS NULL
        """,
        *(like.user_id, like.kind, memory_ids, error),
    )


async def drop(db: Connection, user_id: str, kind: str, memory_ids: Sequence[int]) -> None:
    """Deletes the jobs whose work was done along with another's."""
    await db.execute(
        "DELETE FROM jobs WHERE user_id = $1 AND kind = $2 AND memory_id = ANY($3)",
        *(user_id, kind, memory_ids),
    )


async def postpone(db: Connection, job: Job, later: RetryLater) -> None:
    await db.execute(
        f"""
        UPDATE jobs SET lease = NULL, run_at = $5, attempts = attempts - 1, error = $6
        WHERE {_OURS}
        """,
        *(*job[:4], later.until, later.reason),
    )


async def keep_leased(database: Database, held: Sequence[Job]) -> None:
    """Renews the leases until it is cancelled."""
    while True:
        await asyncio.sleep(LEASE.total_seconds() / 4)
        with suppress(Unavailable):
            async with database.connection() as db:
                # Locking several rows at once could deadlock with a forget.
                for job in held:
                    renew = f"UPDATE jobs SET run_at = now() + $5 WHERE {_OURS}"
                    await db.execute(renew, *job[:4], LEASE)


async def parked(db: Connection, user_id: str, kind: str) -> list[int]:
    query = "SELECT memory_id FROM jobs WHERE user_id = $1 AND kind = $2 AND failed"
    return [row[0] for row in await db.fetch(query, user_id, kind)]


async def retry_failed(
    db: Connection,
    user_id: str | None = None,
    kinds: Sequence[str] | None = None,
    *,
    include_crashed: bool = True,
) -> int:
    """Gives parked jobs their attempts back, and returns how many there were.

    `include_crashed` includes the jobs whose worker died at each attempt. They still have a lease.
    """
    done = await db.execute(
        """
        UPDATE jobs SET failed = false, attempts = 0, run_at = now(), lease = NULL, error = NULL
        WHERE failed AND (user_id = $1 OR $1 IS NULL) AND (kind = ANY($2) OR $2 IS NULL)
          AND ($3 OR lease IS NULL)
        """,
        *(user_id, kinds, include_crashed),
    )
    return rows_changed(done)


async def hasten(db: Connection, user_id: str | None = None) -> int:
    """Makes the postponed jobs due, since their cause may be gone, and returns how many."""
    done = await db.execute(
        """
        UPDATE jobs SET run_at = now(), error = NULL
        WHERE NOT failed AND lease IS NULL AND error IS NOT NULL AND (user_id = $1 OR $1 IS NULL)
        """,
        user_id,
    )
    return rows_changed(done)


async def retry(db: Connection, user_id: str) -> tuple[int, int]:
    """Retries the parked jobs and the postponed ones now, and returns the number of each."""
    async with db.transaction():
        counts = await retry_failed(db, user_id), await hasten(db, user_id)
        await db.execute("SELECT pg_notify($1, $2)", CHANNEL, RETRY)
    return counts


async def seconds_until_due(db: Connection, kinds: Sequence[str] | None = None) -> float | None:
    seconds: float | None = await db.fetchval(
        """
        SELECT extract(epoch FROM min(run_at) - now())::float8 FROM jobs
        WHERE NOT failed AND (kind = ANY($1) OR $1 IS NULL)
        """,
        kinds,
    )
    return seconds


async def has_worker(db: Connection) -> bool:
    """Returns whether any worker listens for jobs."""
    listens: bool = await db.fetchval(
        """
        SELECT count(*) > 0 FROM pg_stat_activity WHERE datname = current_database() AND query = $1
        """,
        f'LISTEN "{CHANNEL}"',
    )
    return listens


async def waiting(db: Connection, user_id: str) -> list[Waiting]:
    rows = await db.fetch(
        """
        SELECT kind, failed, coalesce(error, CASE WHEN failed THEN $2 END) AS cause, count(*),
               CASE WHEN NOT failed AND min(run_at) > now() AND count(lease) = 0
                    THEN min(run_at) END
        FROM jobs WHERE user_id = $1
        GROUP BY kind, failed, cause ORDER BY failed, count(*) DESC, kind LIMIT $3
        """,
        *(user_id, "The worker died each time.", _MOST_CAUSES),
    )
    return [Waiting(*row) for row in rows]


async def backlog(db: Connection, user_id: str) -> tuple[int, int]:
    """Counts a user's pending jobs, and the failed ones."""
    counts = "count(*) FILTER (WHERE NOT failed), count(*) FILTER (WHERE failed)"
    [(pending, failed)] = await db.fetch(f"SELECT {counts} FROM jobs WHERE user_id = $1", user_id)
    return pending, failed


async def queues(db: Connection) -> list[Queue]:
    """Returns the state of each kind's queue, across all users."""
    rows = await db.fetch(
        """
        SELECT kind, count(*) FILTER (WHERE NOT failed), count(*) FILTER (WHERE failed),
               min(run_at) FILTER (WHERE NOT failed), now()
        FROM jobs GROUP BY kind
        """
    )
    return [
        Queue(kind, pending, failed, max((now - (first or now)).total_seconds(), 0))
        for kind, pending, failed, first, now in rows
    ]
