"""Runs each user's dream once a night, or as soon after as the worker runs."""

import asyncio
import logging
from contextlib import suppress
from datetime import UTC, datetime

from afterword.core.errors import Unavailable
from afterword.core.metrics import upkeep
from afterword.db.connection import Database
from afterword.dreaming import nights
from afterword.dreaming.dream import dream
from afterword.inference.models import Models

logger = logging.getLogger(__name__)

# A timer stands still while a laptop sleeps, so the clock is read this often.
_WAIT_SECONDS = 60


async def keep_dreaming(database: Database, models: Models) -> None:
    """Runs until it is cancelled."""
    while models.settings.dream_hour != "off":
        try:
            await dream_due(database, models, datetime.now(UTC))
        except Unavailable as error:
            logger.warning("%s", error)
        except Exception:
            logger.exception("A dream failed.")
        await asyncio.sleep(_WAIT_SECONDS)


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
