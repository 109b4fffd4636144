"""Runs each user's sweep when it is due."""

import asyncio
import logging
from datetime import UTC, datetime, timedelta

from afterword.condensing import sweep
from afterword.core.errors import Unavailable
from afterword.core.metrics import upkeep
from afterword.core.settings import Settings
from afterword.db.connection import Database

logger = logging.getLogger(__name__)

# A timer stands still while a laptop sleeps, so the clock is read this often.
_MOST_WAIT_SECONDS = 60


async def keep_sweeping(database: Database, settings: Settings) -> None:
    """Runs until it is cancelled. An interval of 0 is never."""
    while seconds := settings.sweep_interval_seconds:
        try:
            await sweep_due(database, settings, datetime.now(UTC))
        except Unavailable as error:
            logger.warning("%s", error)
        except Exception:
            logger.exception("A sweep failed.")
        await asyncio.sleep(min(seconds, _MOST_WAIT_SECONDS))


async def sweep_due(database: Database, settings: Settings, now: datetime) -> int:
    """Says how many users it swept."""
    interval, swept = timedelta(seconds=settings.sweep_interval_seconds), 0
    while True:
        async with database.connection() as db:
            user_id = await sweep.claim(db, now, interval)
        if user_id is None:
            return swept
        with upkeep("sweep"):
            await sweep.sweep(database, settings.scope(user_id, now))
        swept += 1
