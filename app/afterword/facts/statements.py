"""What an extractor writes. Facts, timeline entries and derived notes are made of these."""

import hashlib
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from afterword.facts.claims import Claim
from afterword.memory.importance import DEFAULT_TYPE, MemoryType
from afterword.memory.note_rows import NoteType
from afterword.text.english.names import Entity

StatementKind = Literal["fact", "timeline", "note"]
Precision = Literal["time", "day", "week", "month", "year"]


class Span(NamedTuple):
    """The stretch of time that words such as "last week" name."""

    start: datetime
    end: datetime
    precision: Precision


@dataclass(frozen=True)
class Statement:
    kind: StatementKind
    text: str
    """Able to stand alone."""
    sentence: str
    """The source's own sentence. Once its memory is forgotten, that yields no other."""
    source_id: int
    from_user: bool
    """The user said it, or asked for the change that it reports."""
    claim: Claim
    when: Span | None = None
    entities: tuple[Entity, ...] = ()
    memory_type: MemoryType = DEFAULT_TYPE
    note_type: NoteType = "project"
    personal: bool = False
    everywhere: bool = False
    """It is about the user, whatever the project."""
    context_ids: tuple[int, ...] = ()
    """Other turns that lent it words. It goes with any of them."""
    error_id: int | None = None
    """For a fix, the turn that had the error."""
    by_assistant: bool = False


@dataclass(frozen=True)
class LedgerEntry:
    """A statement in the ledger."""

    id: int
    statement: Statement
    key: int
    """Shared by those that say the same thing."""
    project_id: int
    at: datetime
    """Its place in the order of events."""
    recorded_at: datetime
    by_llm: bool = False
    memory_id: int | None = None
    ended_at: datetime | None = None

    @property
    def is_curated(self) -> bool:
        """A stored note or entry says it of itself. Otherwise a turn said it."""
        return self.memory_id == self.statement.source_id

    @property
    def since(self) -> datetime:
        when = self.statement.when
        return min(when.start, self.at) if when else self.at


def digest(user_id: str, *parts: object) -> int:
    """Salted with the user, so that one tenant's words never lengthen another's postings."""
    text = "\0".join(map(str, (user_id, *parts)))
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)
