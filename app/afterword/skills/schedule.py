"""Decides whose nightly dream (the run that mines turns for skills) is due."""

from datetime import UTC, datetime, time, timedelta, tzinfo
from typing import NamedTuple

from afterword.db.connection import Connection


class Claim(NamedTuple):
    user_id: str
    before: datetime | None
    """When the user last dreamed."""


def last_due(now: datetime, hour: int, zone: tzinfo) -> datetime:
    """Returns the latest time at which the clock showed `hour`.

    An hour that the clocks repeat counts once, and one that they skip comes an hour later.
    """
    today = now.astimezone(zone).date()
    days = (today - timedelta(days=back) for back in range(3))
    moments = (datetime.combine(day, time(hour), zone).astimezone(UTC) for day in days)
    return next(moment for moment in moments if moment <= now)


async def claim(db: Connection, now: datetime, due: datetime) -> Claim | None:
    """Claims a user who has not dreamed since `due`, so that no other worker takes them.

    It waits for a locked user: the sweep wakes at the same moments, and takes the same lock.
    """
    while row := await db.fetchrow(
        """
        SELECT user_id, dreamed_at FROM users
        -- After a clock that was set too far ahead, the last dream is in the future.
        WHERE coalesce(dreamed_at, created_at) < $1 OR dreamed_at > $2
        ORDER BY dreamed_at NULLS FIRST LIMIT 1
        """,
        *(due, now + timedelta(days=1)),
    ):
        if await db.fetchval(
            """
            UPDATE users SET dreamed_at = $3
            WHERE user_id = $1 AND dreamed_at IS NOT DISTINCT FROM $2 RETURNING true
            """,
            *(*row, now),
        ):
            return Claim(*row)
    return None


async def hand_back(db: Connection, claimed: Claim) -> None:
    """Gives a claim up, so that the user's dream is due again."""
    await db.execute("UPDATE users SET dreamed_at = $2 WHERE user_id = $1", *claimed)
