"""Derives when things held from the statements about them. No I/O.

The result depends on the statements alone, not on the order in which they arrived. A late import,
a forget and a question about what was known earlier are therefore all the same case.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from afterword.facts import claims
from afterword.facts.statements import LedgerEntry


@dataclass
class Period:
    """One unbroken stretch in which a thing held."""

    support: list[LedgerEntry]
    """In the order of events."""
    ended_by: LedgerEntry | None = None

    @property
    def start(self) -> datetime:
        return min(own.since for own in self.support)

    @property
    def end(self) -> datetime | None:
        return max(self.ended_by.since, self.start) if self.ended_by else None

    @property
    def recorded_at(self) -> datetime:
        return min(own.recorded_at for own in self.support)

    @property
    def retracted_at(self) -> datetime | None:
        return max(self.ended_by.recorded_at, self.recorded_at) if self.ended_by else None

    @property
    def representative(self) -> LedgerEntry:
        """Whose words stand for it: a note's latest, and otherwise the first of the best kind."""
        if self.support[0].statement.kind == "note":
            return self.support[-1]
        return min(self.support, key=lambda own: (own.statement.by_assistant, not own.by_llm))

    def holds_at(self, moment: datetime) -> bool:
        return self.start <= moment and (self.end is None or moment < self.end)

    def is_ended_by(self, other: LedgerEntry) -> bool:
        if not other.statement.from_user and any(own.statement.from_user for own in self.support):
            return False
        # What is said in one breath is meant to hold together.
        if other.statement.source_id == self.support[-1].statement.source_id:
            return False
        return any(contradicts(other, own) for own in self.support)


def contradicts(new: LedgerEntry, old: LedgerEntry) -> bool:
    """Whatever their projects and times."""
    claim, kinds = new.statement.claim, (new.statement.kind, old.statement.kind)
    # A note that tells of a change is the user's word too.
    overrules = kinds == ("note", "fact") and claim.switch and new.statement.from_user
    if new.key == old.key or not (kinds[0] == kinds[1] or overrules):
        return False
    return old.key in claim.replaces or claims.ends(claim, old.statement.claim)


def periods_of(
    statements: Iterable[LedgerEntry],
    others: Iterable[LedgerEntry] = (),
    pinned: Collection[int] = (),
) -> list[Period]:
    """The periods of `statements`, which hold all those of their keys. `others` may end them.

    Nothing ends the period of a memory whose id is in `pinned`.
    """
    everyone = {own.id: own for own in others}
    by_key: dict[tuple[int, int], list[LedgerEntry]] = defaultdict(list)
    for own in statements:
        by_key[own.project_id, own.key].append(own)
        everyone[own.id] = own
    aiming: dict[tuple[int, str], list[LedgerEntry]] = defaultdict(list)
    for own in everyone.values():
        for aim in claims.aims(own.statement.claim):
            aiming[own.project_id, aim].append(own)
    periods = []
    for (project_id, key), support in by_key.items():
        marks = {mark for own in support for mark in claims.marks(own.statement.claim, key)}
        near = {
            other.id: other
            for mark in marks
            for other in aiming[project_id, mark]
            if other.key != key
        }
        periods += _walk(key, [*(near | {own.id: own for own in support}).values()], pinned)
    return periods


def _walk(key: int, statements: Sequence[LedgerEntry], pinned: Collection[int]) -> list[Period]:
    periods: list[Period] = []
    for own in sorted(statements, key=lambda own: (own.at, own.statement.source_id, own.id)):
        current = periods[-1] if periods and not periods[-1].ended_by else None
        if own.key == key and current:
            current.support.append(own)
        elif own.key == key:
            periods.append(Period([own]))
        elif current and current.is_ended_by(own):
            if not any(entry.memory_id in pinned for entry in current.support):
                current.ended_by = own
        elif periods and _says_it_better(own, periods[-1]):
            periods[-1].ended_by = own
    return periods


def _says_it_better(own: LedgerEntry, period: Period) -> bool:
    """After "we left Redis, the cache is Dragonfly now", the successor is the second."""
    ended_by = period.ended_by
    if not ended_by or ended_by.statement.source_id != own.statement.source_id:
        return False
    names_more = bool(own.statement.claim.values) and not ended_by.statement.claim.values
    return names_more and period.is_ended_by(own)
