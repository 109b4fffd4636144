"""Runs the scheduled upkeep: the sweep for summaries, and the nightly search for skills."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial

from afterword.config.settings import Settings
from afterword.core.errors import Unavailable
from afterword.core.metrics import upkeep
from afterword.db.connection import Database
from afterword.inference.models import Models
from afterword.lifecycle import sweep
from afterword.skills import schedule
from afterword.skills.dream import dream

logger = logging.getLogger(__name__)

# A timer stands still while a laptop sleeps, so the clock is read at least this often.
_MOST_WAIT_SECONDS = 60


async def _repeat(
    name: str, run_due: Callable[[datetime], Awaitable[object]], seconds: float = _MOST_WAIT_SECONDS
) -> None:
    """Keeps calling `run_due` with the current time, whatever goes wrong in one round."""
    while True:
        try:
            await run_due(datetime.now(UTC))
        except Unavailable as error:
            logger.warning("%s", error)
        except Exception:
            logger.exception("A %s failed.", name)
        await asyncio.sleep(min(seconds, _MOST_WAIT_SECONDS))


async def keep_sweeping(database: Database, settings: Settings) -> None:
    """Runs the due sweeps until it is cancelled. An interval of 0 turns them off."""
    if seconds := settings.sweep_interval_seconds:
        await _repeat("sweep", partial(sweep_due, database, settings), seconds)


async def sweep_due(database: Database, settings: Settings, now: datetime) -> int:
    """Sweeps each user who is due, and returns how many there were."""
    interval, swept = timedelta(seconds=settings.sweep_interval_seconds), 0
    while True:
        async with database.connection() as db:
            user_id = await sweep.claim(db, now, interval)
        if user_id is None:
            return swept
        with upkeep("sweep"):
            await sweep.sweep(database, settings.scope(user_id, now))
        swept += 1


async def keep_dreaming(database: Database, models: Models) -> None:
    """Runs the due dreams until it is cancelled. A missed night is made up at the next start."""
    if models.settings.dream_hour != "off":
        await _repeat("dream", partial(dream_due, database, models))


async def dream_due(database: Database, models: Models, now: datetime) -> int:
    """Runs the dream of each user who is due, and returns how many there were."""
    settings, dreamed = models.settings, 0
    while settings.dream_hour != "off":
        due = schedule.last_due(now, settings.dream_hour, settings.zone)
        async with database.connection() as db:
            claimed = await schedule.claim(db, now, due)
        if claimed is None:
            break
        try:
            with upkeep("dream"):
                await dream(database, models.llm, settings.scope(claimed.user_id, now))
        except (asyncio.CancelledError, Unavailable):
            with suppress(Unavailable):
                async with database.connection() as db:
                    await schedule.hand_back(db, claimed)
            raise
        dreamed += 1
    return dreamed
