"""Sends the sources to the server, and notes how far it came, so that it can go on from there."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from afterword.importing.admission import project_of
from afterword.importing.finding import reason_of
from afterword.importing.sources import UNREADABLE, Conversation, Document, Source
from afterword_hooks import clock, files
from afterword_hooks.shipping import Shipper

_DONE = -1


class Ledger:
    """Lasts only while an import is unfinished: a later one may face a store that was emptied."""

    def __init__(self, folder: Path, *options: object) -> None:
        self._path = folder / f"import-{files.digest(*options)}.jsonl"
        lines = self._path.read_bytes().splitlines() if self._path.exists() else []
        self._reached = {k: v for line in lines for k, v in files.parse_json(line).items()}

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
    return files.digest(source.name, source.size, source.modified)


@dataclass
class Import:
    shipper: Shipper
    ledger: Ledger
    advance: Callable[[int], object]
    """Is told of each further number of bytes that were dealt with."""
    notes: Counter[str] = field(default_factory=Counter)
    faults: dict[str, str] = field(default_factory=dict)
    """Sources that gave nothing, or not all that they hold."""
    _read: int = 0

    def run(self, sources: Sequence[Source]) -> None:
        for source in sources:
            self._read = 0
            try:
                if isinstance(source, Conversation):
                    self._send_turns(source)
                elif isinstance(source, Document):
                    self._send_notes(source)
            except UNREADABLE as error:
                self.faults[source.name] = reason_of(error)
            self.ledger.note(source, _DONE)
            self.advance(source.size - self._read)
        self.ledger.close()

    def _send_turns(self, source: Conversation) -> None:
        is_empty = True
        with source.open(self.ledger.offset(source)) as opened:
            for offset in self.shipper.ship(opened.reader, opened.stretches):
                is_empty = False
                self.ledger.note(source, offset)
                read = min(opened.progress(), source.size)
                self.advance(read - self._read)
                self._read = read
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
            if reason := refusal or gate.refusal_at(clock.seconds(note["at"])):
                shipper.left_out[reason] += 1
                continue
            fields = dict(shipper.fields)
            note["include_forgotten"] = fields.pop("include_forgotten", False)
            reply = shipper.server.post(
                "/api/batch_remember", project or shipper.otherwise, memories=[note], **fields
            )
            self.notes.update(result["outcome"] for result in reply["results"])
            shipper.left_out.update(skip["reason"] for skip in reply["skipped"])
        if is_empty and not source.name.endswith("MEMORY.md"):
            self.faults[source.name] = "it holds no text"
