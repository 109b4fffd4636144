"""Repeats upkeep that is due by the clock, whatever goes wrong in one round."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime

from afterword.core.errors import Unavailable

logger = logging.getLogger(__name__)

# A timer stands still while a laptop sleeps, so the clock is read at least this often.
MOST_WAIT_SECONDS = 60


async def keep_doing(
    name: str, do_due: Callable[[datetime], Awaitable[object]], seconds: float = MOST_WAIT_SECONDS
) -> None:
    """Runs until it is cancelled. `do_due` gets the time."""
    while True:
        try:
            await do_due(datetime.now(UTC))
        except Unavailable as error:
            logger.warning("%s", error)
        except Exception:
            logger.exception("A %s failed.", name)
        await asyncio.sleep(min(seconds, MOST_WAIT_SECONDS))
