"""Sends a transcript's turns in batches, less those that the user keeps out."""

from __future__ import annotations

import json
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from afterword_hooks.files import Json
from afterword_hooks.readers.base import Reader, Stretch
from afterword_hooks.repository import Projects, is_remote
from afterword_hooks.rules import Rules
from afterword_hooks.server import Server

# A batch holds the user's write lock for about a second.
_BATCH_TURNS = 200
_BATCH_BYTES = 2**20
# A turn past either goes in pieces, well within the server's limits.
_TURN_BYTES = 16 * 2**20
_TURN_ITEMS = 5_000


@dataclass
class Gate:
    """Decides which turns are captured, and for which project."""

    rules: Rules
    projects: Projects
    headless_too: bool = False
    since: float | None = None
    until: float | None = None

    def project(self, reader: Reader, stretch: Stretch) -> list[str]:
        """The turn's repository, else the session's, else its folder."""
        folders = [folder for folder in (stretch.folder, reader.folder) if folder]
        if (origin := reader.origin) and not (folders and Path(folders[0]).is_dir()):
            # The transcript knows better than a guess at a folder that is gone.
            if is_remote(origin):
                return [origin]
            folders.insert(0, origin)
        found = (self.projects.names(folder, stretch.branch) for folder in folders)
        return next(filter(None, found), folders[-1:] or list(filter(None, [reader.slug])))

    def refusal_at(self, at: float | None) -> str | None:
        at = at or time.time()
        if self.rules.paused_at(at):
            return "paused"
        return None if (self.since or at) <= at <= (self.until or at) else "outside the dates"

    def refusal(self, reader: Reader, stretch: Stretch) -> str | None:
        rules = self.rules
        if stretch.unwanted:
            return stretch.unwanted
        if stretch.headless and not self.headless_too:
            return "headless"
        if stretch.session in rules.sessions or stretch.copied_from in rules.sessions:
            return "session kept out"
        if reason := self.refusal_at(stretch.at):
            return reason
        if not reader.folder and rules.ignores_slug(reader.slug):
            return "ignored"
        if rules.ignore:
            base = stretch.folder or reader.folder or ""
            if rules.ignores(str(Path(base, place)) for place in stretch.places):
                return "ignored"
            # What was said in an ignored folder is still the subject after leaving it.
            begun = reader.folder and rules.refusal(
                reader.folder, self.projects.names(reader.folder)
            )
            if begun == "ignored":
                return begun
        return rules.refusal(stretch.folder or reader.folder, self.project(reader, stretch))


@dataclass
class Shipper:
    server: Server
    gate: Gate
    fields: Json = field(default_factory=dict)
    """Further fields of each request."""
    otherwise: list[str] = field(default_factory=list)
    """The project of turns that name no folder."""
    counts: Counter[str] = field(default_factory=Counter)
    """The server's `stored`, `updated` and `duplicates`."""
    left_out: Counter[str] = field(default_factory=Counter)
    """Turns that were not sent, and records that the server skipped, by reason."""

    def ship(self, reader: Reader, stretches: Iterable[Stretch]) -> Iterator[int]:
        """After each accepted batch, gives the offset of the last turn that is dealt with."""
        batch: list[Stretch] = []
        place: tuple[str | None, list[str]] = (None, [])
        size, last, parent = 0, None, None
        for whole in stretches:
            if reason := self.gate.refusal(reader, whole):
                self.left_out[reason] += 1
                last = whole.start
                continue
            own = (whole.session, self.gate.project(reader, whole) or self.otherwise)
            for piece, piece_size in self._pieces(reader, whole):
                is_full = size + piece_size > _BATCH_BYTES or len(batch) >= _BATCH_TURNS
                if batch and (is_full or own != place):
                    self._send(reader, batch, place[1], parent)
                    parent = batch[-1].id if own[0] == place[0] else None
                    yield batch[-1].start
                    batch, size = [], 0
                batch.append(piece)
                size, place, last = size + piece_size, own, whole.start
        if batch:
            self._send(reader, batch, place[1], parent)
        if last is not None:
            yield last

    def _pieces(self, reader: Reader, whole: Stretch) -> Iterator[tuple[Stretch, int]]:
        piece, size, number = replace(whole, items=[]), 0, 0
        for at, item in whole.items:
            # A pause can begin in the middle of a turn.
            if at and piece.items and self.gate.rules.paused_at(at):
                continue
            if size > _TURN_BYTES or len(piece.items) >= _TURN_ITEMS:
                yield piece, size
                number += 1
                piece, size = reader.continuation(whole, number), 0
            piece.items.append((at, item))
            size += len(json.dumps(item))
        yield piece, size

    def _send(
        self, reader: Reader, batch: list[Stretch], project: list[str], parent: str | None
    ) -> None:
        body: dict[str, Any] = {}
        for stretch in batch:
            name, items = reader.payload(stretch)
            body.setdefault(name, []).extend(items)
        for previous, turn in zip(batch, body.get("turns", [])[1:]):
            turn["parent_id"] = previous.id
        body |= {"session_id": batch[0].session, "source": reader.source, "parent_id": parent}
        reply = self.server.post("/ingest", project, **body, **self.fields)
        self.counts.update({name: reply[name] for name in ("stored", "updated", "duplicates")})
        self.left_out.update(skip["reason"] for skip in reply["skipped"])
