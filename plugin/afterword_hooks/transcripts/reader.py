"""Defines the base of every transcript reader, which makes one stretch for each human turn."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Optional

from afterword_hooks import BARE_COMMANDS, clock
from afterword_hooks.files import Json, string
from afterword_hooks.private import without_private

PARSER_VERSION = 4
"""The server records this with each turn that is known to come from a transcript."""
TOOL_KINDS = ("command", "error")
FILE_KINDS = ("file", "changed_file")
REPLY_KINDS = ("reply", "final")
ERROR_LINE = re.compile(
    r"(?i:error|fail|fatal|exception|panic|denied)|\b[A-Z]+_[A-Z0-9_]+\b|\b[A-Z]{1,3}\d{3,}\b"
)
# The server keeps far less of an output, and redacts it first. So a secret that this cut splits
# is not kept.
_OUTPUT_CHARS = 8_000
# A prompt or a reply is cut here, so that it always fits a request.
_TEXT_CHARS = 2_000_000
# A turn of more than twice this many parts keeps this many at each end.
_END_PARTS = 5_000
_AGENTS_KINDS = (*REPLY_KINDS, "report", *TOOL_KINDS)
_GAP = {"kind": "reply", "text": "[Steps in the middle of this long turn were left out]"}

Item = tuple[Optional[float], Any]
"""A part, a file or a page to send, with its time."""


class Skip(NamedTuple):
    """A record that could not be used."""

    offset: int
    reason: str
    id: str | None = None


class Command(NamedTuple):
    """A shell command, whose words may name files."""

    text: str
    folder: str | None = None
    """Where it ran, if that may be another folder than its turn's."""


@dataclass
class Stretch:
    """One human turn of a transcript, with what is needed to decide whether it may be sent."""

    start: int
    """Its first record's offset in the transcript."""
    id: str | None = None
    at: float | None = None
    session: str | None = None
    folder: str | None = None
    origin: str | None = None
    """The remote or the main folder of its repository, where the transcript says for each turn."""
    branch: str | None = None
    """The branch on which it ended."""
    hook_id: str | None = None
    """The name that a hook's input has for this turn."""
    aliases: list[str] = field(default_factory=list)
    precision: str = "milliseconds"
    """The precision of `at`. To the server, one prompt at one exact time is one turn."""
    items: list[Item] = field(default_factory=list)
    """What to send, any prompt first. A stretch that proved to be no turn has none."""
    item_hashes: set[int] = field(default_factory=set)
    """The hashes of the items that are added only once."""
    places: set[str] = field(default_factory=set)
    """The other folders and the files that it touched."""
    commands: set[Command] = field(default_factory=set)
    """Its shell commands and its subagents', which may name further files."""
    follows_commands: bool = False
    """Some of those are the user's `!` commands, whose records come before `start`."""
    copied_from: str | None = None
    """The session that a fork took it from."""
    words: str | None = None
    """A hash of its prompt, for a turn that has no time to go by."""
    was_part_of: str | None = None
    """The id of the turn in which readers before version 3 put this turn's work."""
    undone: bool = False
    """The user rewound the session to before it."""
    headless: bool = False
    unwanted: str | None = None
    """The reason why it is never sent, if there is one."""


class Reader(ABC):
    """Reads one transcript. A subclass for each client implements `learn` and `read`."""

    source = ""
    parser_version = 0
    """The request's `parser_version`. With 0, the server treats the turns like any caller's."""
    pausable = True
    """Whether the transcript's times say when something was said."""
    needs_folder = False
    """Whether a turn without a folder stays out if any place is ignored, as it may be there."""
    piece_items = 5_000
    """A turn of more items goes in pieces, well within the server's limits."""

    def __init__(self, path: Path | None = None, session: str | None = None) -> None:
        self.path = path
        self.session = session
        self.folder: str | None = None
        """The folder in which the session began."""
        self.places: list[str] = []
        """The other folders of the session's workspace."""
        self.slug: str | None = None
        """That folder's name in the client's store, where the folder itself may not be known."""
        self.origin: str | None = None
        """The remote or the main folder of its repository, where the transcript says."""
        self.branch: str | None = None
        """The branch that the session has got to, where each turn does not name its own."""
        self.resumed_on: str | None = None
        """The same from the reading before, for one that starts past the session's beginning."""
        self.headless = False
        self.is_paused: Callable[[float], bool] = lambda _: False
        """A reader that merges records into untimed items asks this of each record's time."""
        self.lookahead: float = 0
        """How far past a turn to read on, for a record that joins it or undoes it."""
        self.is_verbatim = False
        """Set by the server, which redacts before it cuts, and stores all that it is sent."""
        self.check_time: Callable[[str], object] = str
        """The server's check of a written time, which raises a `ValueError` for a bad one."""
        self.begin(0)

    def begin(self, offset: int) -> None:
        """Forgets any earlier reading, for one that starts at this offset."""
        self.begun_at = offset
        self.has_strays = False
        """A record joins or undoes a turn that this reading did not see, or has already given."""
        self.lacks_context = False
        """A record is understood only with those from before the place where the reading began."""
        self.undone: set[int] = set()
        """The starts of the stretches that were rewound or rolled back."""
        self.torn = 0
        """The number of lines that could not be parsed."""
        self.cut_short: Exception | None = None
        """The error that ended the reading early."""
        self.skipped: list[Skip] = []
        self._open: list[Stretch] = []
        self._users_commands: set[Command] = set()
        """The `!` commands since the last prompt. They count for each turn that sees them."""

    @abstractmethod
    def learn(self, record: Json) -> bool:
        """Takes what holds for the whole session from an early record. Returns True once done."""

    @abstractmethod
    def read(self, record: Json, offset: int) -> None:
        """Adds a record to an open stretch, or opens the next."""

    def read_torn(self, line: bytes) -> None:
        self.torn += 1

    def skip(self, offset: int, reason: str, record_id: str | None = None) -> bool:
        """Reports a record, unless it precedes a file's first turn. Returns whether it did."""
        if is_reported := self.is_verbatim or bool(self._open):
            self.skipped.append(Skip(offset, reason, record_id))
        return is_reported

    def undo(self, starts: list[int]) -> None:
        """Marks the stretches that start at these offsets as undone."""
        self.undone.update(starts)
        # Without lookahead, a caller only counts the turns.
        if self.lookahead and self._open and any(start < self._open[0].start for start in starts):
            self.has_strays = True

    def is_complete(self, stretch: Stretch, offset: int) -> bool:
        """Whether no record after this offset will join a stretch that another has followed."""
        return True

    def finish(self, stretch: Stretch) -> None:  # noqa: B027 (few readers need it)
        """Completes a stretch, once no more records will join it."""

    def stretches(self, records: Iterable[tuple[int, Json | bytes]]) -> Iterator[Stretch]:
        """Yields each stretch once it is complete. A line that is no record comes as bytes."""
        for offset, record in records:
            if isinstance(record, bytes):
                self.read_torn(record)
            else:
                self.read(record, offset)
            while len(self._open) > 1 and self.is_complete(self._open[0], offset):
                yield self._close_first()
        while self._open:
            yield self._close_first()

    def _close_first(self) -> Stretch:
        stretch = self._open[0]
        stretch.undone = stretch.start in self.undone
        self.finish(stretch)
        return self._open.pop(0)

    def add_answer(self, stretch: Stretch, text: str) -> None:
        """Adds the final answer that a hook was given, unless the transcript had it."""
        said = (item for _, item in stretch.items if item.get("kind") != "prompt")
        if not any(text.strip() in item.get("text", "") for item in said):
            stretch.items.append((None, {"kind": "final", "text": bounded(text)}))

    def shortened(self, items: list[Item]) -> list[Item]:
        """Leaves out the agent's steps in the middle of a very long turn, but not its last reply.

        The start is the same at each resend, and the end goes as a continuation, so the server
        adds what is new in it however short that is.
        """
        kinds = [item.get("kind") for _, item in items]
        parts = [place for place, kind in enumerate(kinds) if kind not in (None, *FILE_KINDS)]
        replies = [place for place in parts if kinds[place] in REPLY_KINDS]
        middle = {place for place in parts[_END_PARTS:-_END_PARTS] if kinds[place] in _AGENTS_KINDS}
        if not (left_out := middle - set(replies[-1:])):
            return items
        kept = [item for place, item in enumerate(items) if place not in left_out]
        # The note of the gap must not become the turn's last reply.
        kept.insert(min([min(left_out), *replies[-1:]]), (None, _GAP))
        return kept

    def continuation(self, stretch: Stretch, number: int) -> Stretch:
        """Repeats the prompt under another id. The server adds what follows to the same turn."""
        return replace(stretch, id=f"{stretch.id or stretch.at}~{number}", items=stretch.items[:1])

    def payload(self, stretch: Stretch) -> Json:
        """Returns the stretch as one of an ingest request's `turns`."""
        items = [item for _, item in stretch.items]
        paths = [item for item in items if item.get("kind") in FILE_KINDS]
        marks = {
            "changed_files": [path["text"] for path in paths if path["kind"] == "changed_file"],
            "undone": stretch.undone,
            "was_part_of": stretch.was_part_of,
        }
        return {name: mark for name, mark in marks.items() if mark} | {
            "id": stretch.id,
            "at": stretch.at and clock.iso(stretch.at, stretch.precision),
            "aliases": stretch.aliases,
            "branch": stretch.branch,
            "directory": stretch.folder,
            "parts": [item for item in items if item.get("kind") not in (None, *FILE_KINDS)],
            "files": list(dict.fromkeys(path["text"] for path in paths)),
            "pages": [item for item in items if "url" in item],
        }

    def _add(self, at: float | None, kind: str, text: str | None) -> None:
        if not (self._open and text and text.strip()):
            return
        stretch = self._open[-1]
        if kind in FILE_KINDS:
            stretch.places.add(text)
        elif kind == "command":
            stretch.commands.add(Command(excerpt(text)))
        elif kind in REPLY_KINDS:
            stretch.commands |= self._users_commands
        text = excerpt(text) if kind in TOOL_KINDS else bounded(text)
        stretch.items.append((at, {"kind": kind, "text": text}))

    def _add_once(self, at: float | None, kind: str, text: str | None) -> None:
        if self._open and hash((kind, text)) not in self._open[-1].item_hashes:
            self._open[-1].item_hashes.add(hash((kind, text)))
            self._add(at, kind, text)

    def _note_command(self, text: str | None, folder: str | None = None) -> None:
        """Notes a command for the user's rules, whether or not it is sent."""
        if self._open and text:
            self._open[-1].commands.add(Command(excerpt(text), folder))

    def _note_users_command(self, text: str | None, folder: str | None = None) -> None:
        if text:
            self._users_commands.add(Command(excerpt(text), folder))

    def _hand_on_users_commands(self, stretch: Stretch, prompt: str | None) -> None:
        stretch.commands |= self._users_commands
        stretch.follows_commands = bool(self._users_commands)
        if prompt not in BARE_COMMANDS:
            self._users_commands = set()

    def _set_todo(self, at: float | None, text: str) -> None:
        """Replaces the turn's todo list."""
        if self._open:
            stretch = self._open[-1]
            stretch.items = [entry for entry in stretch.items if entry[1].get("kind") != "todo"]
            self._add(at, "todo", text)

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
    """Cuts a long output to its start, its end, and the lines between that look like errors."""
    if len(output) <= 3 * _OUTPUT_CHARS:
        return output
    # The cut could drop the tag that opens a span, and keep the text that it was to hide.
    if len(output := without_private(output)) <= 3 * _OUTPUT_CHARS:
        return output
    middle = dict.fromkeys(output[_OUTPUT_CHARS:-_OUTPUT_CHARS].splitlines()[1:-1])
    errors, size = [], 0
    for line in middle:
        if size < _OUTPUT_CHARS and ERROR_LINE.search(line[:300]):
            errors.append(line[:1000])
            size += len(errors[-1])
    return "\n".join([output[:_OUTPUT_CHARS], *errors, output[-_OUTPUT_CHARS:]])
