"""Runs a real service in its own folder, and gives access to its processes and database."""

import asyncio
import re
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import httpx
import psutil

from afterword.client.launch import ensure_running
from afterword.config.settings import Settings
from afterword.core.runfile import running_server
from afterword.db.connection import locate
from histories import Json

Found = TypeVar("Found")
# This limit only keeps a fault from hanging the run. A dead worker's job waits 20 s for its lease.
_PATIENCE_SECONDS = 120


class Broken(Exception):
    """A promise was not kept."""


def require(holds: object, promise: str) -> None:
    if not holds:
        raise Broken(promise)


def until(
    check: Callable[[], Found | None], promise: str, seconds: float = _PATIENCE_SECONDS
) -> Found:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(httpx.HTTPError, psutil.Error):
            if found := check():
                return found
        time.sleep(0.05)
    raise Broken(promise)


class Rig:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.url = f"http://127.0.0.1:{settings.port}"
        self.http = httpx.Client(base_url=self.url, trust_env=False, timeout=60)

    @property
    def home(self) -> Path:
        return self.settings.home

    def start(self) -> None:
        ensure_running(self.settings)

    def part(self, name: str) -> psutil.Process | None:
        """Return the running process named `server`, `worker` or `postgres`, if there is one."""
        running = running_server(self.home)
        if running is None or name == "server":
            return running and running.process
        word = "afterword_worker" if name == "worker" else "bin/postgres"
        return next((p for p in running.process.children() if word in " ".join(p.cmdline())), None)

    def get(self, path: str, **query: Any) -> Json:
        reply: Json = self.http.get(path, params=query).raise_for_status().json()
        return reply

    def post(self, path: str, **body: Any) -> Json:
        reply: Json = self.http.post(path, json=body).raise_for_status().json()
        return reply

    def sql(self, statement: str, *arguments: object) -> list[Any]:
        async def fetch() -> list[Any]:
            async with locate(self.settings).connected() as db:
                return list(await db.fetch(statement, *arguments))

        return asyncio.run(fetch())

    def settle(self, user: str = "default") -> Json:
        def idle() -> Json | None:
            status = self.get("/api/status", user_id=user)
            return None if status["pending_jobs"] else status

        return until(idle, "every job finishes")

    def require_no_fault_logged(self) -> None:
        log = (self.home / "server.log").read_text(errors="replace")
        faults = re.findall(r" ERROR .* failed\.?\n(?:  .*\n)*.*", log)
        require(not faults, "\n".join(["nothing fails for an unknown cause", *faults[:3]]))
