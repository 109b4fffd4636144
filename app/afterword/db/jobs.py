"""The job queue: one row for each piece of work that a memory still needs. It holds no text."""

from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple
from uuid import UUID, uuid4

from afterword.db.connection import Connection

CHANNEL = "afterword_jobs"
# A handler does a few seconds of work and hands back the rest, so a lease is never renewed.
LEASE = timedelta(seconds=20)
MAX_ATTEMPTS = 5


class Job(NamedTuple):
    user_id: str
    memory_id: int
    kind: str
    lease: UUID
    attempts: int


class Backlog(NamedTuple):
    pending: int
    failed: int


async def enqueue(db: Connection, user_id: str, kind: str, memory_ids: Sequence[int]) -> None:
    """Asks for work in the caller's transaction. A job that is running will run once more.

    The notification says how many jobs there are.
    """
    if memory_ids:
        await db.execute(
            """
            WITH queued AS (
                INSERT INTO jobs (user_id, memory_id, kind, event_at)
                SELECT user_id, id, $2, at FROM memories WHERE user_id = $1 AND id = ANY($3)
                ON CONFLICT (user_id, memory_id, kind) DO UPDATE
                SET run_at = now(), lease = NULL, attempts = 0, failed = false, error = NULL
            )
            SELECT pg_notify($4, cardinality($3)::text)
            """,
            user_id,
            kind,
            memory_ids,
            CHANNEL,
        )


async def claim(db: Connection, kind: str) -> Job | None:
    """Leases the due job with the newest event.

    The attempt is counted here, so that a job that kills its worker runs out of attempts too.
    """
    row = await db.fetchrow(
        """
        UPDATE jobs
        SET lease = $2, run_at = now() + $3, attempts = attempts + 1, failed = attempts >= $4
        WHERE kind = $1 AND (user_id, memory_id) = (
            SELECT user_id, memory_id FROM jobs
            WHERE kind = $1 AND NOT failed AND run_at <= now()
            ORDER BY event_at DESC LIMIT 1
            FOR UPDATE SKIP LOCKED
        )
        RETURNING user_id, memory_id, kind, lease, attempts, failed
        """,
        *(kind, uuid4(), LEASE, MAX_ATTEMPTS),
    )
    return None if row is None or row["failed"] else Job(*row[:5])


_HELD = "(user_id, memory_id, kind, lease) = ($1, $2, $3, $4)"


async def finish(db: Connection, job: Job) -> None:
    await db.execute(f"DELETE FROM jobs WHERE {_HELD}", *job[:4])


async def release(db: Connection, job: Job) -> None:
    """Hands back a job that made progress and has more to do."""
    await db.execute(
        f"UPDATE jobs SET lease = NULL, run_at = now(), attempts = 0 WHERE {_HELD}", *job[:4]
    )


async def fail(db: Connection, job: Job, error: str) -> None:
    """Tries again later, or parks the job once it has had its attempts."""
    await db.execute(
        f"UPDATE jobs SET lease = NULL, run_at = now() + $5, failed = $6, error = $7 WHERE {_HELD}",
        *job[:4],
        timedelta(seconds=2**job.attempts),
        job.attempts >= MAX_ATTEMPTS,
        error,
    )


async def retry_failed(db: Connection) -> None:
    await db.execute("UPDATE jobs SET failed = false, attempts = 0, run_at = now() WHERE failed")


async def seconds_until_due(db: Connection) -> float | None:
    seconds: float | None = await db.fetchval(
        "SELECT extract(epoch FROM min(run_at) - now())::float8 FROM jobs WHERE NOT failed"
    )
    return seconds


async def has_worker(db: Connection) -> bool:
    """Whether any worker listens for jobs."""
    listens: bool = await db.fetchval(
        """
        SELECT count(*) > 0 FROM pg_stat_activity WHERE datname = current_database() AND query = $1
        """,
        f'LISTEN "{CHANNEL}"',
    )
    return listens


async def backlog(db: Connection, user_id: str | None = None) -> Backlog:
    """One user's unfinished jobs, or everyone's."""
    [row] = await db.fetch(
        """
        SELECT count(*) FILTER (WHERE NOT failed), count(*) FILTER (WHERE failed)
        FROM jobs WHERE user_id = $1 OR $1 IS NULL
        """,
        user_id,
    )
    return Backlog(*row)
