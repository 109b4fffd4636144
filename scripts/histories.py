"""Histories with known evidence, and a real server to put them in.

A folder holds one subfolder a suite, and each of those one JSON file a history, plain or
gzipped:

    {"turns": [{"id", "session", "at", "user", "assistant"}],
     "questions": [{"kind", "question", "evidence"}]}
"""

import argparse
import gzip
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle, groupby
from pathlib import Path
from typing import Any, NamedTuple

import httpx
import numpy as np

from afterword.core.runfile import running_server
from afterword.core.settings import Settings, load_settings
from afterword.remote.launch import ensure_running
from afterword.service.stop import stop

Json = dict[str, Any]
CLIENTS = 32
CROWD = [f"{CLIENTS} clients", "Requests a second", "Median ms", "95th percentile"]
_CROWD_SECONDS = 15


class History(NamedTuple):
    suite: str
    user: str
    turns: list[Json]
    questions: list[Json]
    """Those that have evidence."""

    @property
    def is_answered(self) -> bool:
        return any(turn["assistant"] for turn in self.turns)


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path, help="the folder of suites")
    parser.add_argument("--home", type=Path, help="keep the store here, to embed only once")
    return parser


def read_histories(folder: Path) -> list[History]:
    histories = []
    for path in sorted([*folder.glob("*/*.json.gz"), *folder.glob("*/*.json")]):
        raw = path.read_bytes()
        data = json.loads(gzip.decompress(raw) if path.suffix == ".gz" else raw)
        questions = [question for question in data["questions"] if question["evidence"]]
        user = f"{path.parent.name}-{path.name.removesuffix('.gz').removesuffix('.json')}"
        histories.append(History(path.parent.name, user, data["turns"], questions))
    if not histories:
        sys.exit(f"{folder} holds no SUITE/HISTORY.json or .json.gz file.")
    return histories


def strangers(history: History, histories: Sequence[History]) -> list[Json]:
    """The questions of the next history in the suite, which this one should not answer."""
    suite = [other for other in histories if other.suite == history.suite]
    other = suite[(suite.index(history) + 1) % len(suite)]
    return [] if other is history else other.questions


def evidence_recall(question: Json, turn_ids: Iterable[str]) -> float:
    evidence = set(question["evidence"])
    return len(evidence.intersection(turn_ids)) / len(evidence)


class Api:
    def __init__(self, http: httpx.Client) -> None:
        self._http = http
        self.url = str(http.base_url).rstrip("/")

    def post(self, path: str, **body: Any) -> Json:
        reply: Json = self._http.post(path, json=body).raise_for_status().json()
        return reply

    def timed(self, path: str, user: str, **body: Any) -> tuple[Json, float]:
        """With the milliseconds that it took."""
        started = time.perf_counter()
        reply = self.post(path, user_id=user, **body)
        return reply, 1000 * (time.perf_counter() - started)

    def crowded(self, path: str, user: str, bodies: Sequence[Json]) -> list[str]:
        """Requests a second, and their spread, while each of many clients waits for its last."""
        left, ending, times = cycle(bodies), time.monotonic() + _CROWD_SECONDS, list[float]()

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
            own = [{key: turn[key] for key in ("id", "at", "user", "assistant")} for turn in group]
            if skipped := self.post("/ingest", user_id=user, session_id=session, turns=own)[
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
    """A server with default settings, in a process of its own.

    The user's own settings stay where their names start with one of `kept`.
    """
    with tempfile.TemporaryDirectory() as scratch:
        starts = ("cache", "model_threads", *kept)
        own = {name: value for name, value in load_settings() if name.startswith(starts)} | changes
        settings = Settings.model_construct(**own, home=(home or Path(scratch)).resolve(), port=0)
        was_running = running_server(settings.home)
        try:
            url = ensure_running(settings, sys.stderr.write)
            with httpx.Client(base_url=url, trust_env=False, timeout=600) as http:
                yield Api(http)
        finally:
            if not was_running:
                stop(settings)


def slow(milliseconds: Sequence[float]) -> float:
    """The 95th percentile."""
    return float(np.percentile(milliseconds, 95))


def spread(milliseconds: Sequence[float]) -> list[str]:
    return [f"{statistics.median(milliseconds):.1f}", f"{slow(milliseconds):.1f}"]


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
