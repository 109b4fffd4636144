"""Reads histories of real sessions, and gives each in the forms that a peer can be fed."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from afterword.capture.turns import Part
from afterword.importing.transcripts import transcript
from afterword.text.splitter import cut
from comparison.peer_driver import Feed
from histories import Json
from session_labels import Labels, load

_ROLES = ("user", "assistant")


@dataclass(frozen=True)
class Sessions:
    """One history: a folder of transcripts, and the questions about it."""

    name: str
    folder: Path
    labels: Labels

    def as_transcripts(self) -> Feed:
        stamp = str([(path.name, path.stat().st_size) for path in self._files])
        return Feed(self.name, "import_transcripts", {"folder": str(self.folder)}, stamp)

    def as_turns(self) -> Feed:
        return Feed(self.name, "add", {"turns": self._turns})

    def as_passages(self) -> Feed:
        """Cut each side of a turn with afterword's splitter. To the peer, a passage is a turn."""
        passages = [
            turn | dict.fromkeys(_ROLES, "") | {role: passage}
            for turn in self._turns
            for role in _ROLES
            for passage in cut(turn[role])
        ]
        return Feed(self.name, "add", {"turns": passages})

    @property
    def _files(self) -> list[Path]:
        return sorted(self.folder.rglob("*.jsonl"))

    @cached_property
    def _turns(self) -> list[Json]:
        """A forked session repeats earlier turns. Only the fullest copy of each is kept."""
        fullest: dict[str, Json] = {}
        for path in self._files:
            for turn in _turns_in(path):
                fullest[turn["id"]] = max(fullest.get(turn["id"], turn), turn, key=_length)
        return list(fullest.values())


def read_sessions(folder: Path, labels: Path, names: Sequence[str] | None) -> list[Sessions]:
    """Return the named histories, or else each that has both a subfolder and labels."""
    known = sorted(path.stem for path in labels.glob("*.json") if (folder / path.stem).is_dir())
    if unknown := [name for name in names or [] if name not in known] or (
        [] if known else ["NAME"]
    ):
        sys.exit(f"A history needs {folder / unknown[0]}/ and {labels / unknown[0]}.json.")
    return [
        Sessions(name, (folder / name).resolve(), load(labels / f"{name}.json"))
        for name in dict.fromkeys(names or known)
    ]


def _turns_in(path: Path) -> Iterator[Json]:
    if not (conversation := transcript(path)):
        return
    with conversation.open(0) as opened:
        for stretch in opened.stretches:
            if not stretch.unwanted:
                sent = opened.reader.payload(stretch)
                parts = [Part(part["kind"], part["text"]) for part in sent["parts"]]
                yield {"id": sent["id"], "session": path.stem} | {
                    role: "\n\n".join(part.text for part in parts if part.role == role)
                    for role in _ROLES
                }


def _length(turn: Json) -> int:
    return sum(len(turn[role]) for role in _ROLES)
