"""Sends the sources to the server, and keeps a checkpoint from which a stopped import goes on."""

import json
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from afterword.importing.discovery import reason_of
from afterword.importing.documents import project_of
from afterword.importing.sources import UNREADABLE, Conversation, Document, Source
from afterword_hooks import clock, files
from afterword_hooks.files import Json
from afterword_hooks.server import Rejected
from afterword_hooks.shipper import Batch, Shipper
from afterword_hooks.transcripts.reader import PARSER_VERSION

_DONE = -1
_IN_FLIGHT = 3


class Checkpoint:
    """How far an import came. It is deleted at the end, since the store may later be emptied."""

    def __init__(self, folder: Path, *options: object) -> None:
        self._path = folder / f"import-{files.digest(*options)}.jsonl"
        lines = self._path.read_bytes().splitlines() if self._path.exists() else []
        self._reached = {
            key: offset for line in lines for key, offset in files.parse_json(line).items()
        }

    def __bool__(self) -> bool:
        return bool(self._reached)

    def offset(self, source: Source) -> int:
        return int(self._reached.get(_key(source), 0))

    def is_done(self, source: Source) -> bool:
        return self.offset(source) == _DONE

    def note(self, source: Source, offset: int) -> None:
        files.append(self._path, json.dumps({_key(source): offset}))

    def close(self) -> None:
        self._path.unlink(missing_ok=True)


def _key(source: Source) -> str:
    """A newer reader finds more in a source, so an older one's progress does not count."""
    return files.digest(source.name, source.size, source.modified, PARSER_VERSION)


class _Step(NamedTuple):
    source: Source
    batch: Batch
    size: int
    """The bytes of the source that it stands for."""


def _must_wait(step: _Step, under_way: Iterable[tuple[_Step, object]]) -> bool:
    """A fork waits for its original, since shared turns stay with the session that came first."""
    batches = [other.batch for other, _ in under_way if other.batch.body]
    return len(batches) > _IN_FLIGHT or any(step.batch.times & batch.times for batch in batches)


@dataclass
class Import:
    shipper: Shipper
    checkpoint: Checkpoint
    advance: Callable[[int], object]
    """It is called with the size of each further piece that was dealt with."""
    notes: Counter[str] = field(default_factory=Counter)
    notes_left_out: Counter[str] = field(default_factory=Counter)
    faults: dict[str, str] = field(default_factory=dict)
    """The sources that gave nothing, or not all that they hold."""

    def run(self, sources: Sequence[Source]) -> None:
        """The server reads one batch while it stores another. Their replies count in order."""
        under_way: deque[tuple[_Step, Future[Json]]] = deque()
        with ThreadPoolExecutor(_IN_FLIGHT) as pool:
            for source in sources:
                for step in self._steps(source):
                    while under_way and (under_way[0][1].done() or _must_wait(step, under_way)):
                        self._settle(*under_way.popleft())
                    under_way.append((step, pool.submit(self.shipper.send, step.batch)))
            while under_way:
                self._settle(*under_way.popleft())
        self.checkpoint.close()

    def _settle(self, step: _Step, reply: Future[Json]) -> None:
        try:
            self.shipper.count(reply.result())
        except Rejected as error:
            self.faults[step.source.name] = f"some or all of it was refused. {error}"
        self.checkpoint.note(step.source, step.batch.offset)
        self.advance(step.size)

    def _steps(self, source: Source) -> Iterator[_Step]:
        read = 0
        try:
            if isinstance(source, Conversation):
                for batch, progress in self._batches(source):
                    yield _Step(source, batch, progress - read)
                    read = progress
            elif isinstance(source, Document):
                self._send_notes(source)
        except Rejected as error:
            self.faults[source.name] = str(error)
        except UNREADABLE as error:
            self.faults[source.name] = reason_of(error)
        yield _Step(source, Batch(_DONE, [], {}), source.size - read)

    def _batches(self, source: Conversation) -> Iterator[tuple[Batch, int]]:
        is_empty = True
        with source.open(self.checkpoint.offset(source)) as opened:
            for batch in self.shipper.batches(opened.reader, opened.stretches):
                is_empty = False
                yield batch, min(opened.progress(), source.size)
        reader = opened.reader
        if reader.cut_short:
            self.faults[source.name] = f"{reason_of(reader.cut_short)}, from some point on"
        elif is_empty:
            self.faults[source.name] = "it holds no turn"
        elif reader.torn:
            self.faults[source.name] = f"{reader.torn} of its lines are damaged; the rest was read"

    def _send_notes(self, source: Document) -> None:
        shipper, gate = self.shipper, self.shipper.gate
        project, refusal = project_of(source, gate)
        is_empty = True
        for note in source.read():
            is_empty = False
            # An agent wrote a memory file from what it was told at the time.
            at = clock.seconds(note["at"])
            if reason := refusal or gate.refusal_at(at, pausable=source.is_memory):
                self.notes_left_out[reason] += 1
                continue
            fields = dict(shipper.fields)
            note["include_forgotten"] = fields.pop("include_forgotten", False)
            names = project if source.is_memory else project or shipper.otherwise
            reply = shipper.server.post("/api/batch_remember", names, memories=[note], **fields)
            self.notes.update(result["outcome"] for result in reply["results"])
            self.notes_left_out.update(skip["reason"] for skip in reply["skipped"])
        if is_empty and not source.name.endswith("MEMORY.md"):
            self.faults[source.name] = "it holds no text"
