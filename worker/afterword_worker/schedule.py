"""Runs each user's sweep when it is due."""

from datetime import datetime, timedelta
from functools import partial

from afterword.condensing import sweep
from afterword.core.metrics import upkeep
from afterword.core.settings import Settings
from afterword.db.connection import Database
from afterword_worker.periodic import keep_doing


async def keep_sweeping(database: Database, settings: Settings) -> None:
    """Runs until it is cancelled. An interval of 0 is never."""
    if seconds := settings.sweep_interval_seconds:
        await keep_doing("sweep", partial(sweep_due, database, settings), seconds)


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
