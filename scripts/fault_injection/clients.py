"""Clients that keep writing, forgetting and reading, and a ledger of the replies that they got."""

import json
import random
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import httpx

from fault_injection.rig import Rig, require
from histories import Json

USERS = ("default", "second")
_TOOLS = ("Redis", "Valkey", "Memcached")
_COUNTERS_OFF = """
    SELECT FROM term_counts FULL JOIN (
        SELECT user_id, term, count(*) FROM passage_terms, unnest(terms) term GROUP BY 1, 2
    ) counted USING (user_id, term) WHERE passages IS DISTINCT FROM count
"""


@dataclass
class Ledger:
    """Records the outcome of each write, by the unique mark in its text."""

    acknowledged: set[str] = field(default_factory=set)
    forgotten: set[str] = field(default_factory=set)
    in_doubt: set[str] = field(default_factory=set)
    """The marks whose write or forget got no reply."""
    statuses: Counter[int] = field(default_factory=Counter)
    """How many replies had each HTTP status. 0 stands for no reply."""

    def audit(self, rig: Rig) -> None:
        """Wait for the service to settle, and check its store against the ledger."""
        for user in USERS:
            require(not rig.settle(user)["failed_jobs"], "no job is parked")
            require(rig.get("/api/index", user_id=user)["ready"], "every passage has its vector")
        stored = Counter(mark for user in USERS for mark in _marks(rig, user))
        kept = self.acknowledged - self.forgotten - self.in_doubt
        require(kept, "some write was acknowledged")
        require(not (lost := kept - stored.keys()), f"no acknowledged write is lost: {lost}")
        twice = [mark for mark, times in stored.items() if times > 1]
        require(not twice, f"no write is there twice: {twice}")
        require(not (back := self.forgotten & stored.keys()), f"what is forgotten is gone: {back}")
        require(not rig.sql(_COUNTERS_OFF), "the counters agree with the passages")
        require(self.statuses.keys() <= {0, 200, 503}, f"a refusal is a 503: {self.statuses}")


def _marks(rig: Rig, user: str) -> Iterator[str]:
    export = rig.http.get("/api/export", params={"user_id": user}).raise_for_status()
    for line in map(json.loads, export.text.splitlines()):
        if line.get("kind") in ("episode", "note") and not line["derived"]:
            text = line["note"]["body"] if "note" in line else line["episode"]["parts"][0][1]
            yield from (word for word in text.split() if word.startswith("mark-"))


class _Client:
    def __init__(
        self, url: str, ledger: Ledger, name: str, user: str, ending: threading.Event
    ) -> None:
        self._http = httpx.Client(base_url=url, trust_env=False, timeout=60)
        self._ledger = ledger
        self._name = name
        self._user = user
        self._ending = ending
        self._rng = random.Random(name)

    def run(self, pause: float) -> None:
        number = 0
        while not self._ending.wait(self._rng.uniform(0, 2 * pause)):
            number += 1
            mark, action = f"mark-{self._name}-{number}", self._rng.random()
            if action < 0.4:
                self._write(mark, "/ingest", self._turn(mark, number))
            elif action < 0.55:
                self._write(mark, "/api/remember", {"content": f"Ticket {mark} is open."})
            elif action < 0.65 and self._write(mark, "/ingest", self._turn(mark, number)):
                self._forget(mark)
            else:
                self._send("/recall", {"query": f"which cache does service {number % 5} use?"})

    def _turn(self, mark: str, number: int) -> Json:
        prompt = (
            f"See {mark} . Service {number % 5} now uses {self._rng.choice(_TOOLS)} as its cache."
        )
        turn = {"id": mark, "user": prompt, "assistant": "Noted."}
        return {"session_id": self._name, "turns": [turn], "project": f"project-{number % 2}"}

    def _write(self, mark: str, path: str, body: Json) -> bool:
        """Send a write. Most are retried until acknowledged, as a hook's are, but not all."""
        insists = self._rng.random() < 0.8
        while not (is_stored := self._send(path, body)) and insists and not self._ending.wait(0.1):
            pass
        (self._ledger.acknowledged if is_stored else self._ledger.in_doubt).add(mark)
        return is_stored

    def _forget(self, mark: str) -> None:
        is_gone = self._send("/forget/pattern", {"pattern": f"{mark} "})
        (self._ledger.forgotten if is_gone else self._ledger.in_doubt).add(mark)

    def _send(self, path: str, body: Json) -> bool:
        try:
            status = self._http.post(path, json=body | {"user_id": self._user}).status_code
        except httpx.TransportError:
            status = 0
        self._ledger.statuses[status] += 1
        return status == httpx.codes.OK


@contextmanager
def running_clients(
    urls: list[str], ledger: Ledger, seed: object, count: int, pause: float
) -> Iterator[None]:
    """Run the clients during the block. `pause` is their mean wait between calls, in seconds."""
    ending = threading.Event()
    clients = (
        _Client(
            urls[n // len(USERS) % len(urls)], ledger, f"{seed}-{n}", USERS[n % len(USERS)], ending
        )
        for n in range(count)
    )
    threads = [threading.Thread(target=client.run, args=[pause]) for client in clients]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        ending.set()
        for thread in threads:
            thread.join()
