"""The types that skill mining passes along: a turn's origin, a step, and a finding."""

from collections.abc import Set
from dataclasses import dataclass
from typing import Literal, NamedTuple

LEAST_SESSIONS = 3
MOST_SOURCES = 12
"""The most sessions that a finding cites.

Forgetting any of them erases the skill, so more is not better.
"""

Kind = Literal["procedure", "correction"]


class Origin(NamedTuple):
    """The turn that something was said or done in."""

    memory_id: int
    project_id: int
    session: str
    """The session's id, which its forks share."""
    order: int
    """The turn's position among all the turns that were read, oldest first."""
    place: int
    """The turn's position within its session."""
    request: str
    """The user's own first sentence, if it is short."""


class Step(NamedTuple):
    """A command that was run, or an action that was described in prose."""

    key: str
    """The key that the same step has in every session."""
    weight: float
    """How specific the step is to a procedure. Steps that everyone takes all day weigh nothing."""
    words: tuple[str, ...]
    """The step's words, as they were written."""
    is_command: bool = True
    folder: str = ""
    """Where a command ran, if its line began with a `cd` within the project."""
    repeat: int = 0
    """The index among a turn's commands with this key: 1 for a second `kubectl apply`."""


class Occurrence(NamedTuple):
    """A step, with the turn in which it was taken."""

    step: Step
    origin: Origin


class Line(NamedTuple):
    """A step of a procedure, or one wording of a correction, as a skill gives it."""

    text: str
    is_command: bool = False


@dataclass(frozen=True)
class Finding:
    """A procedure or a correction that recurs in several sessions."""

    kind: Kind
    project_id: int
    lines: tuple[Line, ...]
    marks: frozenset[str]
    """The fingerprint by which the finding is recognised when it has a step more or less."""
    gist: tuple[str, ...]
    """What the finding teaches. While this stays the same, its skill needs no revision."""
    label: tuple[str, ...]
    """The words that the skill is named from."""
    origins: tuple[Origin, ...]
    sessions: int
    projects: int
    requests: tuple[str, ...] = ()
    """The sentences with which the user asked for the procedure."""
    item_id: int | None = None
    """The briefing's item that it came from. It is a source too, so a forget of it reaches here."""
    summary: str = ""
    """That item's text, which says when a procedure's steps are due."""

    @property
    def source_ids(self) -> set[int]:
        turn_ids = {origin.memory_id for origin in self.origins}
        return turn_ids | {self.item_id} if self.item_id else turn_ids


def are_alike(one: Set[object], other: Set[object]) -> bool:
    """Says whether two fingerprints overlap so much that one may have grown from the other."""
    shared, together = len(one & other), len(one | other)
    is_part = shared == min(len(one), len(other))
    return shared > 0 and (2 * shared > together or (is_part and 2 * shared == together))
