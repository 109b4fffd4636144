"""Statements: what an extractor finds. Facts, timeline entries and derived notes come of them."""

import hashlib
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from afterword.facts.claims import Claim
from afterword.memory.importance import DEFAULT_TYPE, MemoryType
from afterword.memory.note_rows import NoteType
from afterword.schemas.distilling import ItemKind, Trigger
from afterword.text.english.names import Entity

StatementKind = Literal["fact", "timeline", "note"]
Precision = Literal["time", "day", "week", "month", "year"]

RULES_VERSION = 1
"""What earlier rules found, and these do not, is retired when its turn is read again."""


class Span(NamedTuple):
    """The stretch of time that words such as "last week" name."""

    start: datetime
    end: datetime
    precision: Precision


@dataclass(frozen=True)
class Statement:
    kind: StatementKind
    text: str
    """The statement in words that can stand alone."""
    sentence: str
    """The source's own sentence. Once its memory is forgotten, it yields no other."""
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
    """The statement is about the user, whatever the project."""
    context_ids: tuple[int, ...] = ()
    """The other turns that lent the statement words. It is forgotten with any of them."""
    error_id: int | None = None
    """For a fix, this is the turn that had the error."""
    by_assistant: bool = False
    item_kind: ItemKind | None = None
    """For a distilled item, the kind that its reader gave it."""
    quote: str = ""
    """For a distilled item, the words of the source that the reader cited."""
    triggers: tuple[Trigger, ...] | None = None
    """For a distilled item, when its reader would give it unasked. None if it did not say."""
    rules_version: int = 0
    """The version of the local extractor's rules that found it."""


@dataclass(frozen=True)
class LedgerEntry:
    """A statement in the ledger."""

    id: int
    statement: Statement
    key: int
    """Statements that say the same thing share this hash."""
    project_id: int
    at: datetime
    """The statement's place in the order of events."""
    recorded_at: datetime
    by_llm: bool = False
    memory_id: int | None = None
    ended_at: datetime | None = None

    @property
    def is_curated(self) -> bool:
        """Whether the source is a stored note or timeline entry, and not a turn."""
        return self.memory_id == self.statement.source_id

    @property
    def since(self) -> datetime:
        when = self.statement.when
        return min(when.start, self.at) if when else self.at


def digest(user_id: str, *parts: object) -> int:
    """Hashes with the user as salt, so that no tenant's words lengthen another's postings."""
    text = "\0".join(map(str, (user_id, *parts)))
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)
