"""Stops the server of a data folder, and whatever a killed one left behind."""

from contextlib import suppress

import psutil

from afterword.core.processes import wait_until_gone
from afterword.core.runfile import running_server, withdraw
from afterword.core.settings import Settings
from afterword.db.embedded import stop_leftovers
from afterword.service.store import InUse, owning_home

_STOP_SECONDS = 60


def stop(settings: Settings) -> bool:
    """Says whether anything was running."""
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
