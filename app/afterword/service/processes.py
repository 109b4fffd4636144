"""Controls the service's processes: it restarts those that die, and stops them all on request."""

import asyncio
import logging
import subprocess
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

import psutil

from afterword.config.settings import Settings
from afterword.core.errors import AfterwordError
from afterword.core.processes import child, python, wait_until_gone
from afterword.core.runfile import running_server, withdraw
from afterword.db.embedded import stop_leftovers
from afterword.service.store import InUse, owning_home

logger = logging.getLogger(__name__)

_FIRST_PAUSE_SECONDS = 0.2
_LONGEST_PAUSE_SECONDS = 30
_STOP_SECONDS = 60


def stop(settings: Settings) -> bool:
    """Stops the server, and whatever a killed one left behind. Returns whether anything ran."""
    if not settings.home.exists():
        return False
    if running := running_server(settings.home):
        with suppress(psutil.NoSuchProcess):
            family = [running.process, *running.process.children(recursive=True)]
            running.process.terminate()
            for stuck in wait_until_gone(family, _STOP_SECONDS):
                stuck.kill()
            wait_until_gone(family, _STOP_SECONDS)
    left = False
    with suppress(InUse), owning_home(settings):
        withdraw(settings.home)
        left = stop_leftovers(settings)
    return bool(running) or left


async def keep_worker(settings: Settings) -> None:
    async def run() -> None:
        # The worker ends when its stdin closes, so it does not outlive a server that is killed.
        command = python("afterword_worker", "--until-stdin-closes")
        async with child(command, stdin=subprocess.PIPE, env=settings.environment()) as worker:
            await worker.wait()

    await supervise("The worker", run)


async def supervise(name: str, run: Callable[[], Awaitable[None]]) -> None:
    pause = _FIRST_PAUSE_SECONDS
    while True:
        started = time.monotonic()
        try:
            await run()
        except (AfterwordError, OSError) as error:
            logger.error("%s", error)
        if time.monotonic() - started > 5:
            pause = _FIRST_PAUSE_SECONDS
        logger.warning("%s ended, and starts again in %.1f s.", name, pause)
        await asyncio.sleep(pause)
        pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
