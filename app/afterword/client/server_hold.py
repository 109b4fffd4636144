"""Keeps a folder's server running for as long as any program holds it.

Each holder has a shared lock on one file, which the system frees however the program ends. A
server that a holder started takes that lock for itself once it can, and stops. It keeps the lock
until it is gone, so a newcomer waits, and never attaches to a server that is on its way out.
"""

import asyncio
import atexit
import logging
import os
import subprocess
import sys
import threading
import time
import weakref
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import psutil

from afterword.client.launch import ensure_running
from afterword.config.settings import Settings
from afterword.core.errors import CannotStart
from afterword.core.processes import python, wait_until_gone
from afterword.core.runfile import SERVER_FILE, Running, running_server
from afterword_hooks.files import try_lock

logger = logging.getLogger(__name__)

WHILE_HELD = "--while-held"
"""The option of `serve` that makes it stop with its last holder."""
_LOCK_NAME = "holders.lock"
_STOP_SECONDS = 90
_WATCH_SECONDS = 0.25

_holds: "weakref.WeakSet[Hold]" = weakref.WeakSet()


class Hold:
    """One program's use of the server in `settings.home`."""

    def __init__(self, settings: Settings) -> None:
        if sys.platform == "win32":
            raise CannotStart("On Windows, run the server with docker compose, and give its url.")
        self._settings = settings
        self._home = settings.home
        self._mutex = threading.Lock()
        self._close_lock: weakref.finalize[[], Hold] | None = None
        self._released = False
        self._stops_with_holders = False

    def url(self) -> str | None:
        """Returns where the server listens, or None if `start` is needed. It never waits."""
        running = running_server(self._home) if self._close_lock else None
        return running and running.url

    def start(self) -> str:
        """Returns the server's URL once one listens."""
        with self._mutex:
            self._require_open()
            if not self._close_lock:
                self._take_lock()
            url = ensure_running(self._settings, self._log_progress, options=[WHILE_HELD])
            self._stops_with_holders = _stops_with_holders(running_server(self._home))
            return url

    def release(self) -> None:
        """Ends the hold. The last holder waits for the server to go, so the folder can be moved."""
        # This is set first, so that a start in another thread gives up the mutex.
        self._released = True
        with self._mutex:
            close_lock, self._close_lock = self._close_lock, None
            if not close_lock:
                return
            close_lock()
            # Without the file, the folder was deleted, and the server stops by itself.
            with suppress(FileNotFoundError), (self._home / _LOCK_NAME).open("rb") as lock:
                if try_lock(lock.fileno()):
                    self._stop_server()
                else:
                    _lock_shared(lock)

    def _require_open(self) -> None:
        if self._released:
            raise CannotStart(f"The store in {self._home} was closed.")

    def _log_progress(self, printed: str) -> None:
        self._require_open()
        for line in printed.splitlines():
            logger.info("%s", line)

    def _take_lock(self) -> None:
        try:
            self._home.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock = (self._home / _LOCK_NAME).open("a+b")
        except OSError as error:
            raise CannotStart(
                f"The folder {self._home} cannot hold a store ({error.strerror})."
            ) from None
        if not _lock_shared(lock):
            lock.close()
            raise CannotStart(
                f"The last server on {self._home} does not stop. End it with `afterword stop`, "
                "with AFTERWORD_HOME set to that folder."
            )
        # The file is closed and never unlocked, since a forked child holds the server by it too.
        self._close_lock = weakref.finalize(self, lock.close)
        self._close_lock.atexit = False
        _holds.add(self)

    def _stop_server(self) -> None:
        if running := running_server(self._home):
            if not _stops_with_holders(running):
                return
            with suppress(psutil.NoSuchProcess):
                running.process.terminate()
            wait_until_gone([running.process], _STOP_SECONDS)
        # A server that was killed, or is stuck, leaves this file and its Postgres.
        if self._stops_with_holders and (self._home / SERVER_FILE).exists():
            stop = python("afterword", "stop")
            subprocess.run(stop, env=self._settings.environment(), capture_output=True)


async def until_unheld(home: Path) -> None:
    """Waits, in the server, until no holder is left, and keeps the lock until the process ends."""
    lock = os.open(home / _LOCK_NAME, os.O_RDWR | os.O_CREAT, 0o600)
    while not try_lock(lock):
        await asyncio.sleep(_WATCH_SECONDS)


def _lock_shared(lock: BinaryIO) -> bool:
    """Waits out a server that is stopping, and says whether it got the lock."""
    import fcntl

    deadline = time.monotonic() + _STOP_SECONDS
    while time.monotonic() < deadline:
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            return True
        time.sleep(0.02)
    return False


def _stops_with_holders(running: Running | None) -> bool:
    try:
        return running is not None and WHILE_HELD in running.process.cmdline()
    except psutil.Error:
        return False


@atexit.register
def _release_all() -> None:
    for hold in list(_holds):
        hold.release()
