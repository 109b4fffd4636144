"""Drives afterword for the comparison, over HTTP with default settings. Each history is a user."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import psutil

from afterword.core.runfile import running_server
from afterword.index.vectors import EMBED_JOB
from footprint import family
from histories import History, Json
from live_server import Api, served
from peers.child import Hit

_POLL_SECONDS = 0.03


class Afterword:
    version = f"afterword {version('afterword')}"
    embeds = True

    def __init__(self, home: Path, api: Api, server: psutil.Process) -> None:
        self.api, self.server, self._home = api, server, home

    def load(self, histories: Sequence[History]) -> None:
        for history in histories:
            if self.api.status(history.user)["memories"].get("episode") != len(history.turns):
                self.api.ingest(history.user, history.turns)
            self.api.wait_for_worker(history.user)

    @contextmanager
    def opened(self, history: History, options: Json) -> Iterator["User"]:
        yield User(self, history.user, options)

    @contextmanager
    def empty(self, name: str, options: Json) -> Iterator["User"]:
        yield User(self, name, options)

    def folders(self, histories: Sequence[History]) -> list[Path]:
        return [self._home]


class User:
    def __init__(self, system: Afterword, name: str, options: Json) -> None:
        self._system, self._name, self._options = system, name, options

    def add(self, turns: list[Json]) -> float:
        started = time.perf_counter()
        self._system.api.ingest(self._name, turns)
        while self._is_embedding():
            time.sleep(_POLL_SECONDS)
        return time.perf_counter() - started

    def settle(self) -> float:
        started = time.perf_counter()
        self._system.api.wait_for_worker(self._name)
        return time.perf_counter() - started

    def remember(self, sentence: str) -> float:
        return self._timed("/api/remember", content=sentence)[0]

    def search(self, query: str, limit: int) -> tuple[float, list[Hit]]:
        seconds, reply = self._timed("/recall", query=query, limit=limit, **self._options)
        return seconds, [
            Hit([result["turn_id"]] if result["turn_id"] else [], "\n".join(_texts(result)))
            for result in reply["results"]
        ]

    def processes(self) -> list[psutil.Process]:
        return family(self._system.server)

    def _is_embedding(self) -> bool:
        status = self._system.api.status(self._name)
        waiting = (group["kind"] for group in status["jobs"] if not group["parked"])
        return status["retrieval_mode"] == "hybrid" and EMBED_JOB in waiting

    def _timed(self, path: str, **body: Any) -> tuple[float, Json]:
        reply, milliseconds = self._system.api.timed(path, self._name, **body)
        return milliseconds / 1000, reply


def _texts(result: Json) -> Iterator[str]:
    """Yield every text of a result that counts towards the token budget."""
    yield result["text"]
    for extra in filter(None, (result["counterpart"], result.get("folded"))):
        yield extra["text"]
    yield from (f"Earlier: {earlier['text']}" for earlier in result.get("replaced", []))
    for outdated in result.get("outdated", []):
        yield f"No longer so: {outdated['text']} Now: {outdated['now']['text']}"


@contextmanager
def running_afterword(home: Path) -> Iterator[Afterword]:
    with served(home) as api:
        running = running_server(home)
        assert running
        yield Afterword(home, api, running.process)
