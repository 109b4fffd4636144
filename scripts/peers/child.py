"""An adapter's end of the pipe: one JSON request a line, and one JSON reply a line."""

import json
import os
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple, Protocol

Json = dict[str, Any]

EMBED_MODEL = "Xenova/all-MiniLM-L6-v2"
EMBED_URL_VARIABLE = "COMPARE_EMBED_URL"
STORE = "store"
"""The part of a history's folder that the peer writes, and that counts as its disk."""


class Hit(NamedTuple):
    turn_ids: list[str]
    text: str


class Adapter(Protocol):
    def add(self, turns: list[Json]) -> None:
        """Store the turns, and return once they can be found."""

    def remember(self, sentence: str) -> None: ...

    def search(self, query: str, limit: int) -> Any:
        """Return the peer's raw reply. Only this call is timed, not `hits`."""

    def hits(self, found: Any) -> Iterable[Hit]: ...

    def close(self) -> None: ...


def text_of(turn: Json) -> str:
    return f"{turn['user']}\n{turn['assistant']}".strip()


def serve(open_store: Callable[..., Adapter]) -> None:
    """Answer requests on stdin. `open_store` takes a history's folder and a row's options."""
    # The peers print to standard output, some of them from native code.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    print("ready", file=replies, flush=True)
    opened: list[Adapter] = []
    for line in sys.stdin:
        action, arguments = json.loads(line)
        started = time.perf_counter()
        if action == "open":
            opened.append(open_store(Path(arguments.pop("folder")), **arguments))
        else:
            found = getattr(opened[0], action)(**arguments)
        seconds = time.perf_counter() - started
        hits = list(opened[0].hits(found)) if action == "search" else []
        if action == "close":
            opened.clear()
        print(json.dumps([seconds, hits]), file=replies, flush=True)
