"""Runs each user's dream once a night, or as soon after as the worker runs."""

import asyncio
from contextlib import suppress
from datetime import datetime
from functools import partial

from afterword.core.errors import Unavailable
from afterword.core.metrics import upkeep
from afterword.db.connection import Database
from afterword.dreaming import nights
from afterword.dreaming.dream import dream
from afterword.inference.models import Models
from afterword_worker.periodic import keep_doing


async def keep_dreaming(database: Database, models: Models) -> None:
    """Runs until it is cancelled."""
    if models.settings.dream_hour != "off":
        await keep_doing("dream", partial(dream_due, database, models))


async def dream_due(database: Database, models: Models, now: datetime) -> int:
    """Says for how many users it dreamed."""
    settings, dreamed = models.settings, 0
    while settings.dream_hour != "off":
        due = nights.last_due(now, settings.dream_hour, settings.zone)
        async with database.connection() as db:
            claimed = await nights.claim(db, now, due)
        if claimed is None:
            break
        try:
            with upkeep("dream"):
                await dream(database, models.llm, settings.scope(claimed.user_id, now))
        except (asyncio.CancelledError, Unavailable):
            with suppress(Unavailable):
                async with database.connection() as db:
                    await nights.hand_back(db, claimed)
            raise
        dreamed += 1
    return dreamed
