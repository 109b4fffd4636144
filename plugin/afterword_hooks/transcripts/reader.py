"""What every reader makes: stretches of a transcript, one for each human turn."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Optional

from afterword_hooks import clock
from afterword_hooks.files import Json, string

TELLING_LINE = re.compile(
    r"(?i:error|fail|fatal|exception|panic|denied)|\b[A-Z]+_[A-Z0-9_]+\b|\b[A-Z]{1,3}\d{3,}\b"
)
# The server keeps far less of an output, and redacts it first. So a secret that this cut splits
# is not kept.
_OUTPUT_CHARS = 8_000
# Of a prompt or a reply, so that one always fits a request.
_TEXT_CHARS = 2_000_000
# A turn of more than twice this many parts keeps this many at each end.
_END_PARTS = 5_000
_AGENTS_KINDS = ("reply", "report", "command", "error")
_GAP = {"kind": "reply", "text": "[Steps in the middle of this long turn were left out]"}

Item = tuple[Optional[float], Any]
"""Something to send, with its time."""


@dataclass
class Stretch:
    start: int
    """Its first record's offset in the transcript."""
    id: str | None = None
    at: float | None = None
    session: str | None = None
    folder: str | None = None
    branch: str | None = None
    hook_id: str | None = None
    """The name that a hook's input has for this turn."""
    aliases: list[str] = field(default_factory=list)
    precision: str = "milliseconds"
    """Of `at`. The server takes the same prompt at the same exact time for the same turn."""
    items: list[Item] = field(default_factory=list)
    """What to send, each with its time. The prompt is the first."""
    held: set[int] = field(default_factory=set)
    """Hashes of the items that are added only once."""
    places: set[str] = field(default_factory=set)
    """The other folders and the files that it touched."""
    commands: set[str] = field(default_factory=set)
    """Its shell commands and its subagents', which may name further files."""
    copied_from: str | None = None
    """The session that a fork took it from."""
    words: str | None = None
    """A hash of its prompt, for a turn that has no time to go by."""
    headless: bool = False
    unwanted: str | None = None
    """Why it is never sent, if so."""


class Reader(ABC):
    source = ""
    pausable = True
    """Whether its times say when something was said."""
    piece_items = 5_000
    """A turn of more items goes in pieces, well within the server's limits."""

    def __init__(self, path: Path | None = None, session: str | None = None) -> None:
        self.path = path
        self.session = session
        self.folder: str | None = None
        """Where the session began."""
        self.places: list[str] = []
        """The other folders of its workspace."""
        self.slug: str | None = None
        """That folder's name in the client's store, where the folder itself may not be known."""
        self.origin: str | None = None
        """The remote or the main folder of its repository, where the transcript says."""
        self.headless = False
        self.has_strays = False
        """It met an answer to a prompt from before the place where it began to read."""
        self.torn = 0
        """Lines that could not be parsed."""
        self.cut_short: Exception | None = None
        """What ended the reading early."""
        self._open: list[Stretch] = []

    @abstractmethod
    def learn(self, record: Json) -> bool:
        """Takes what holds for the whole session from an early record. True once it has that."""

    @abstractmethod
    def read(self, record: Json, offset: int) -> None:
        """Adds to the last stretch, or opens the next."""

    def read_torn(self, line: bytes) -> None:
        self.torn += 1

    def finish(self, stretch: Stretch) -> None:  # noqa: B027 (few readers need it)
        """Called once no more records will join the stretch."""

    def stretches(self, records: Iterable[tuple[int, Json | bytes]]) -> Iterator[Stretch]:
        """It holds two at most. A line that could not be parsed comes as bytes."""
        for offset, record in records:
            if isinstance(record, bytes):
                self.read_torn(record)
            else:
                self.read(record, offset)
            while self._open[1:]:
                self.finish(self._open[0])
                yield self._open.pop(0)
        if self._open:
            self.finish(self._open[0])
            yield self._open.pop()

    def add_answer(self, stretch: Stretch, text: str) -> None:
        """Adds the final answer that a hook was given, unless the transcript had it."""
        if not any(text.strip() in item.get("text", "") for _, item in stretch.items[1:]):
            stretch.items.append((None, {"kind": "reply", "text": bounded(text)}))

    def shortened(self, items: list[Item]) -> list[Item]:
        """Leaves out the agent's steps in the middle of a very long turn, but not its last reply.

        The start is the same at each resend, and the end goes as a continuation, so the server
        adds what is new in it however short that is.
        """
        kinds = [item.get("kind") for _, item in items]
        parts = [place for place, kind in enumerate(kinds) if kind not in (None, "file")]
        replies = [place for place in parts if kinds[place] == "reply"]
        middle = {place for place in parts[_END_PARTS:-_END_PARTS] if kinds[place] in _AGENTS_KINDS}
        if not (left_out := middle - set(replies[-1:])):
            return items
        kept = [item for place, item in enumerate(items) if place not in left_out]
        # The note of the gap must not become the turn's last reply.
        kept.insert(min([min(left_out), *replies[-1:]]), (None, _GAP))
        return kept

    def continuation(self, stretch: Stretch, number: int) -> Stretch:
        """The prompt alone, under another id: the server adds what follows it to the same turn."""
        return replace(stretch, id=f"{stretch.id or stretch.at}~{number}", items=stretch.items[:1])

    def payload(self, stretch: Stretch) -> tuple[str, list[Any]]:
        """The field of an ingest request that takes it, and what to add there."""
        items = [item for _, item in stretch.items]
        turn = {
            "id": stretch.id,
            "at": stretch.at and clock.iso(stretch.at, stretch.precision),
            "aliases": stretch.aliases,
            "branch": stretch.branch,
            "directory": stretch.folder,
            "parts": [item for item in items if item.get("kind") not in (None, "file")],
            "files": [item["text"] for item in items if item.get("kind") == "file"],
            "pages": [item for item in items if "url" in item],
        }
        return "turns", [turn]

    def _add(self, at: float | None, kind: str, text: str | None) -> None:
        if not (self._open and text and text.strip()):
            return
        stretch = self._open[-1]
        if kind == "file":
            stretch.places.add(text)
        elif kind == "command":
            stretch.commands.add(excerpt(text))
        text = excerpt(text) if kind in ("command", "error") else bounded(text)
        stretch.items.append((at, {"kind": kind, "text": text}))

    def _add_once(self, at: float | None, kind: str, text: str | None) -> None:
        if self._open and hash((kind, text)) not in self._open[-1].held:
            self._open[-1].held.add(hash((kind, text)))
            self._add(at, kind, text)

    def _add_places(self, fields: Json, *names: str) -> None:
        if self._open:
            self._open[-1].places.update(filter(None, (string(fields, name) for name in names)))

    def _add_pages(self, at: float | None, pages: list[Json]) -> None:
        if self._open:
            self._open[-1].items += [(at, page) for page in pages]


def bounded(text: str) -> str:
    if len(text) <= _TEXT_CHARS:
        return text
    return f"{text[:_TEXT_CHARS]}\n[{len(text) - _TEXT_CHARS} more characters were left out]"


def excerpt(output: str) -> str:
    """Of a long output: its start, its end, and the lines between that look like errors."""
    if len(output) <= 3 * _OUTPUT_CHARS:
        return output
    middle = dict.fromkeys(output[_OUTPUT_CHARS:-_OUTPUT_CHARS].splitlines()[1:-1])
    telling, size = [], 0
    for line in middle:
        if size < _OUTPUT_CHARS and TELLING_LINE.search(line[:300]):
            telling.append(line[:1000])
            size += len(telling[-1])
    return "\n".join([output[:_OUTPUT_CHARS], *telling, output[-_OUTPUT_CHARS:]])
