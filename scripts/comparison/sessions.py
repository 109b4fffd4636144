"""Reads histories of real sessions, and gives each in the forms that a peer can be fed."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from afterword.capture.turns import Part, Turn
from afterword.importing.transcripts import transcript
from afterword.memory.episodes import passages_of
from comparison.peer_driver import Feed
from histories import Json
from session_labels import Labels, load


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
        turns = [
            _entry(turn, user=_said(turn, "user"), assistant=_said(turn, "assistant"))
            for turn in self._turns
        ]
        return Feed(self.name, "add", {"turns": turns})

    def as_passages(self) -> Feed:
        """Each passage that afterword would search is a turn to the peer."""
        turns = [
            _entry(turn, **{passage.role: passage.text})
            for turn in self._turns
            for passage in passages_of(turn)
        ]
        return Feed(self.name, "add", {"turns": turns})

    @property
    def _files(self) -> list[Path]:
        return sorted(self.folder.rglob("*.jsonl"))

    @cached_property
    def _turns(self) -> list[Turn]:
        """A resumed session repeats earlier turns. Only the fullest copy of each is kept."""
        fullest: dict[object, Turn] = {}
        for path in self._files:
            for turn in _turns_in(path):
                kept = fullest.setdefault(turn.id, turn)
                if len(turn.parts) > len(kept.parts):
                    fullest[turn.id] = turn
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


def _turns_in(path: Path) -> Iterator[Turn]:
    if not (conversation := transcript(path)):
        return
    with conversation.open(0) as opened:
        for stretch in opened.stretches:
            if not stretch.unwanted:
                sent = opened.reader.payload(stretch)
                parts = [Part(part["kind"], part["text"]) for part in sent["parts"]]
                yield Turn(path.stem, sent["id"], None, conversation.label, parts, sent["files"])


def _said(turn: Turn, role: str) -> str:
    return "\n\n".join(part.text for part in turn.parts if part.role == role)


def _entry(turn: Turn, **texts: str) -> Json:
    return {"id": turn.id, "session": turn.session_id, "user": "", "assistant": ""} | texts
