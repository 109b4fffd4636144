"""Starts a real server for a benchmark, and calls it over HTTP."""

import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle, groupby
from pathlib import Path
from typing import Any

import httpx

from afterword.client.launch import ensure_running
from afterword.config.settings import Settings, load_settings
from afterword.core.runfile import running_server
from afterword.service.processes import stop
from histories import History, Json
from report import spread

CLIENTS = 32
CONCURRENT_HEADER = [f"{CLIENTS} clients", "Requests a second", "Median ms", "95th percentile"]
_CONCURRENT_SECONDS = 15


class Api:
    def __init__(self, http: httpx.Client) -> None:
        self._http = http
        self.url = str(http.base_url).rstrip("/")

    def post(self, path: str, **body: Any) -> Json:
        reply: Json = self._http.post(path, json=body).raise_for_status().json()
        return reply

    def text(self, path: str, **query: Any) -> str:
        given = {name: value for name, value in query.items() if value is not None}
        return self._http.get(path, params=given).raise_for_status().text

    def timed(self, path: str, user: str, **body: Any) -> tuple[Json, float]:
        """Return the reply, and the milliseconds that it took."""
        started = time.perf_counter()
        reply = self.post(path, user_id=user, **body)
        return reply, 1000 * (time.perf_counter() - started)

    def concurrently(self, path: str, user: str, bodies: Sequence[Json]) -> list[str]:
        """Return the throughput and latencies of many clients, each sending one call at a time."""
        left, ending, times = cycle(bodies), time.monotonic() + _CONCURRENT_SECONDS, list[float]()

        def ask() -> None:
            with httpx.Client(base_url=self._http.base_url, trust_env=False, verify=False) as http:
                http.timeout = self._http.timeout
                while time.monotonic() < ending:
                    times.append(Api(http).timed(path, user, **next(left))[1])

        started = time.monotonic()
        with ThreadPoolExecutor(CLIENTS) as pool:
            for client in [pool.submit(ask) for _ in range(CLIENTS)]:
                client.result()
        return [f"{len(times) / (time.monotonic() - started):.0f}", *spread(times)]

    def status(self, user: str) -> Json:
        status: Json = self._http.get("/api/status", params={"user_id": user}).json()
        return status

    def ingest(self, user: str, turns: Iterable[Json]) -> None:
        for session, group in groupby(turns, key=lambda turn: turn["session"]):
            keys = ("id", "at", "user", "assistant", "commands")
            batch = [{key: turn[key] for key in keys if key in turn} for turn in group]
            if skipped := self.post("/ingest", user_id=user, session_id=session, turns=batch)[
                "skipped"
            ]:
                sys.exit(f"{user}: turns were skipped: {skipped}")

    def wait_for_worker(self, user: str) -> None:
        while True:
            status = self.status(user)
            if status["failed_jobs"] or status["retrieval_mode"] != "hybrid":
                sys.exit(f"{user} cannot be embedded: {status}")
            if not status["pending_jobs"]:
                return
            if sys.stderr.isatty():
                print(f"{user}: {status['pending_jobs']} to embed  ", end="\r", file=sys.stderr)
            time.sleep(0.2)

    def load(self, histories: Iterable[History]) -> None:
        for history in histories:
            self.ingest(history.user, history.turns)
            self.wait_for_worker(history.user)


@contextmanager
def served(home: Path | None, *kept: str, **changes: Any) -> Iterator[Api]:
    """Run a server with default settings, in a separate process.

    The user's own settings stay where their names start with one of `kept`.
    """
    with tempfile.TemporaryDirectory() as scratch:
        starts = ("cache", "model_threads", *kept)
        values = {
            name: value for name, value in load_settings() if name.startswith(starts)
        } | changes
        settings = Settings.model_construct(
            **values, home=(home or Path(scratch)).resolve(), port=0
        )
        was_running = running_server(settings.home)
        try:
            url = ensure_running(settings, sys.stderr.write)
            with httpx.Client(base_url=url, trust_env=False, timeout=600) as http:
                yield Api(http)
        finally:
            if not was_running:
                stop(settings)
