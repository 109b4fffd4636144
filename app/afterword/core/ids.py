"""Parses the ids of memories and loops.

A memory's id is a letter for its kind, a colon, and a number that is never reused.
"""

import re
from typing import Literal, NamedTuple

Kind = Literal["episode", "note", "web", "fact", "timeline", "summary"]

_KINDS: dict[str, Kind] = {
    "e": "episode",
    "n": "note",
    "w": "web",
    "f": "fact",
    "t": "timeline",
    "s": "summary",
}
_ID = re.compile(rf"(?:([{''.join(_KINDS)}]):)?([0-9]{{1,18}})")


class MemoryId(NamedTuple):
    kind: Kind
    number: int

    def __str__(self) -> str:
        return f"{self.kind[0]}:{self.number}"

    @classmethod
    def parse(cls, text: str, *, full: bool = False) -> "MemoryId":
        """Reads `e:12`. A bare number is an episode, unless a `full` id is asked for."""
        match = _ID.fullmatch(text.strip().lower())
        if not match or (full and not match[1]):
            raise ValueError(f"{text[:40]!r} is not a full id, such as e:12 or n:7")
        return cls(_KINDS[match[1] or "e"], int(match[2]))


def number_in(memory_id: str) -> int:
    return MemoryId.parse(memory_id).number


def loop_id(text: str) -> str:
    """Reads the id of a loop or a script. Its eight digits alone will do."""
    if not (match := re.fullmatch(r"(?:loop-)?([0-9a-f]{8})", text.strip().lower())):
        raise ValueError(f"{text[:40]!r} is not an id such as loop-a1b2c3d4")
    return f"loop-{match[1]}"


def names_a_loop(text: str) -> bool:
    return text.strip().lower().startswith("loop-")
