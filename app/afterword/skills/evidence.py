"""What a dream works with, from one step that a turn took to what several sessions share."""

from collections.abc import Set
from dataclasses import dataclass
from typing import Literal, NamedTuple

LEAST_SESSIONS = 3
MOST_SOURCES = 12
"""Sessions that a finding cites. A forget in any of them costs the skill, so more is not better."""

Kind = Literal["procedure", "correction"]


class Origin(NamedTuple):
    """The turn that something was said or done in."""

    memory_id: int
    project_id: int
    session: str
    """The same for a session and its forks."""
    order: int
    """Among all the turns that were read, oldest first."""
    place: int
    """Among its session's."""
    request: str
    """The user's own first sentence, if it is short."""


class Step(NamedTuple):
    key: str
    """What it shares with the same step in another session."""
    weight: float
    """How much it tells of a procedure. Steps that everyone takes all day have none."""
    words: tuple[str, ...]
    """As they were written."""
    is_command: bool = True
    folder: str = ""
    """Where a command ran, if its line began with a `cd` within the project."""
    repeat: int = 0
    """Which of its key's commands it is, where a turn runs several: 1 for a second `apply`."""


class Taken(NamedTuple):
    step: Step
    origin: Origin


class Line(NamedTuple):
    """A step of a procedure, or one wording of a correction, as a skill gives it."""

    text: str
    is_command: bool = False


@dataclass(frozen=True)
class Finding:
    kind: Kind
    project_id: int
    lines: tuple[Line, ...]
    marks: frozenset[str]
    """What it is known by when it is found again, with a step more or less."""
    gist: tuple[str, ...]
    """What it teaches. While this stays the same, there is nothing to revise."""
    label: tuple[str, ...]
    """Words to name it by."""
    origins: tuple[Origin, ...]
    sessions: int
    projects: int
    requests: tuple[str, ...] = ()
    """How the user asked for it."""

    @property
    def source_ids(self) -> set[int]:
        return {origin.memory_id for origin in self.origins}


def are_alike(one: Set[object], other: Set[object]) -> bool:
    """One may have grown from the other. Two that only begin with the same steps are not."""
    shared, together = len(one & other), len(one | other)
    is_part = shared == min(len(one), len(other))
    return shared > 0 and (2 * shared > together or (is_part and 2 * shared == together))
