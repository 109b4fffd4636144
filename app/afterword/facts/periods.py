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
    """The entries that say it, in the order of events."""
    ended_by: LedgerEntry | None = None

    @property
    def start(self) -> datetime:
        return min(entry.since for entry in self.support)

    @property
    def end(self) -> datetime | None:
        return max(self.ended_by.since, self.start) if self.ended_by else None

    @property
    def recorded_at(self) -> datetime:
        return min(entry.recorded_at for entry in self.support)

    @property
    def retracted_at(self) -> datetime | None:
        return max(self.ended_by.recorded_at, self.recorded_at) if self.ended_by else None

    @property
    def representative(self) -> LedgerEntry:
        """The entry whose words stand for the period.

        That is the first that a reader distilled. Failing that, for a note it is the latest, and
        otherwise the first, preferring the user's and an LLM's.
        """
        if distilled := [entry for entry in self.support if entry.statement.item_kind]:
            return distilled[0]
        if self.support[0].statement.kind == "note":
            return self.support[-1]
        return min(self.support, key=lambda entry: (entry.statement.by_assistant, not entry.by_llm))

    def holds_at(self, moment: datetime) -> bool:
        return self.start <= moment and (self.end is None or moment < self.end)

    def is_ended_by(self, other: LedgerEntry) -> bool:
        is_the_users = any(entry.statement.from_user for entry in self.support)
        if is_the_users and not other.statement.from_user:
            return False
        # What is said in one breath is meant to hold together.
        if other.statement.source_id == self.support[-1].statement.source_id:
            return False
        return any(contradicts(other, entry) for entry in self.support)


def contradicts(new: LedgerEntry, old: LedgerEntry) -> bool:
    """Says whether `new` would end `old`, whatever their projects and times."""
    claim, kinds = new.statement.claim, (new.statement.kind, old.statement.kind)
    # A note that tells of a change is the user's word too.
    is_meant = (claim.switch and new.statement.from_user) or old.key in claim.replaces
    overrules = kinds == ("note", "fact") and is_meant
    if new.key == old.key or not (kinds[0] == kinds[1] or overrules):
        return False
    return old.key in claim.replaces or claims.ends(claim, old.statement.claim)


def periods_of(
    statements: Iterable[LedgerEntry],
    others: Iterable[LedgerEntry] = (),
    pinned: Collection[int] = (),
) -> list[Period]:
    """Returns the periods of `statements`, which must be all of their keys'. `others` may end them.

    Nothing ends the period of a memory whose id is in `pinned`.
    """
    by_id = {entry.id: entry for entry in others}
    by_key: dict[tuple[int, int], list[LedgerEntry]] = defaultdict(list)
    for entry in statements:
        by_key[entry.project_id, entry.key].append(entry)
        by_id[entry.id] = entry
    aiming: dict[tuple[int, str], list[LedgerEntry]] = defaultdict(list)
    for entry in by_id.values():
        for aim in claims.aims(entry.statement.claim):
            aiming[entry.project_id, aim].append(entry)
    periods = []
    for (project_id, key), support in by_key.items():
        marks = {mark for entry in support for mark in claims.marks(entry.statement.claim, key)}
        near = {
            other.id: other
            for mark in marks
            for other in aiming[project_id, mark]
            if other.key != key
        }
        periods += _walk(key, [*(near | {entry.id: entry for entry in support}).values()], pinned)
    return periods


def _walk(key: int, statements: Sequence[LedgerEntry], pinned: Collection[int]) -> list[Period]:
    periods: list[Period] = []
    in_order = sorted(statements, key=lambda entry: (entry.at, entry.statement.source_id, entry.id))
    for entry in in_order:
        current = periods[-1] if periods and not periods[-1].ended_by else None
        if entry.key == key and current:
            current.support.append(entry)
        elif entry.key == key:
            periods.append(Period([entry]))
        elif current and current.is_ended_by(entry):
            if not any(earlier.memory_id in pinned for earlier in current.support):
                current.ended_by = entry
        elif periods and _says_it_better(entry, periods[-1]):
            periods[-1].ended_by = entry
    return periods


def _says_it_better(entry: LedgerEntry, period: Period) -> bool:
    """After "we left Redis, the cache is Dragonfly now", the successor is the second."""
    ended_by = period.ended_by
    if not ended_by or ended_by.statement.source_id != entry.statement.source_id:
        return False
    names_more = bool(entry.statement.claim.values) and not ended_by.statement.claim.values
    return names_more and period.is_ended_by(entry)
