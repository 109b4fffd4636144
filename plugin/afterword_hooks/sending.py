"""Sends the part of a session's transcript that the server does not have yet."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO

from afterword_hooks import files
from afterword_hooks.files import Json
from afterword_hooks.repository import Projects
from afterword_hooks.rules import Rules
from afterword_hooks.server import Rejected, Server
from afterword_hooks.shipper import Gate, Shipper
from afterword_hooks.spool import Spool
from afterword_hooks.transcripts.lines import read_stretches
from afterword_hooks.transcripts.reader import Reader, Stretch

# The hash covers this much on each side of the offset.
_CHECKED_BYTES = 4096


@dataclass
class Answer:
    """A turn's final reply, as the hook at the turn's end was given it."""

    text: str
    turn: str | None
    size: int
    """The transcript's size at that moment. A turn that starts after it is a later one."""
    placed: bool = False
    """Whether its turn has been found in the transcript."""


def send(
    spool: Spool, server: Server, rules: Rules, answer: Answer | None, branch: str | None
) -> None:
    """The caller holds the spool's lock.

    `answer` and `branch` are what a hook knows of the turn that has just ended.
    """
    adapter, session = spool.adapter, spool.metadata["session"]
    if not ((path := spool.transcript) and (stamp := adapter.stamp(path, session))):
        return
    gate = Gate(rules, Projects(spool.metadata.get("projects")), spool.takes_headless())
    shipper = Shipper(server, gate)
    sent = files.read_json(spool.sent_file)
    if sent.get("server", server.name) != server.name:
        sent = {}
    if sent.get("file") != path.name:
        _ship_replaced(spool, shipper, path)
    with adapter.open_transcript(path, session) as file:
        reader, offset = adapter.reader_class()(path, session), _checked_offset(file, sent)
        reader.resumed_on = sent.get("branch")
        if adapter.rewinds_erase_turns:
            stretches = _whole(spool, shipper, reader, file, offset)
        else:
            stretches = read_stretches(reader, file, offset)
        for reached in shipper.ship(reader, _completed(reader, stretches, answer, branch)):
            sent = _mark(file, reached) | {"server": server.name}
            files.write_json(spool.sent_file, sent)
    if reader.cut_short:
        raise OSError(f"The transcript {path} cannot be read to its end.")
    if any(shipper.counts.values()):
        spool.note_accepted(server)
    sent |= {"stamp": stamp, "file": path.name, "branch": branch or reader.branch}
    files.write_json(spool.sent_file, sent)


def _whole(
    spool: Spool, shipper: Shipper, reader: Reader, file: IO[bytes], offset: int
) -> Iterator[Stretch]:
    """Reads all the turns, and yields those from the offset on. Those now gone are undone."""
    path, session = Path(reader.path or ""), spool.metadata["session"]
    stamp, standing = spool.adapter.stamp(path, session), set[str]()
    known = set(spool.noted("turns"))
    for stretch in read_stretches(reader, file):
        standing.add(stretch.id or "")
        if stretch.id and stretch.id not in known:
            spool.note("turns", [stretch.id])
        if stretch.start >= offset:
            yield stretch
    # A turn may also be missing from a file that is damaged, or is being written anew.
    is_sound = reader.folder and not (reader.torn or reader.cut_short)
    if (erased := known - standing) and is_sound and stamp == spool.adapter.stamp(path, session):
        # An older server refuses this, and must still get the turns.
        with suppress(Rejected):
            shipper.undo(session, sorted(erased))
        spool.note_only("turns", sorted(standing))


def _ship_replaced(spool: Spool, shipper: Shipper, path: Path) -> None:
    """Sends the session's earlier transcripts again, since this one undoes turns of theirs."""
    for replaced in spool.adapter.replaced_transcripts(path, spool.metadata["session"]):
        reader = spool.adapter.reader_class()(replaced, spool.metadata["session"])
        with replaced.open("rb") as file:
            list(shipper.ship(reader, read_stretches(reader, file)))


def _completed(
    reader: Reader, stretches: Iterable[Stretch], answer: Answer | None, branch: str | None
) -> Iterator[Stretch]:
    """Adds the final reply to its turn, since a client may write it late, and the last's branch."""
    previous = None
    for stretch in chain(stretches, [None]):
        if previous and answer:
            if answer.turn and previous.hook_id:
                is_its_turn = answer.turn == previous.hook_id
            else:
                is_its_turn = previous.start < answer.size and not (
                    stretch and stretch.start < answer.size
                )
            if is_its_turn:
                reader.add_answer(previous, answer.text)
                answer.placed = True
        if previous and not stretch:
            previous.branch = branch or previous.branch
        if previous:
            yield previous
        previous = stretch


def _mark(file: IO[bytes], offset: int, length: int = 2 * _CHECKED_BYTES) -> Json:
    position = file.tell()
    file.seek(max(0, offset - _CHECKED_BYTES))
    around = file.read(length)
    file.seek(position)
    return {"offset": offset, "length": len(around), "hash": hashlib.sha256(around).hexdigest()}


def _checked_offset(file: IO[bytes], sent: Json) -> int:
    """Returns where to go on, or 0 if the file changed there. The server skips repeated turns."""
    offset, length = sent.get("offset"), sent.get("length")
    if not (isinstance(offset, int) and isinstance(length, int)):
        return 0
    return offset if _mark(file, offset, length)["hash"] == sent.get("hash") else 0
