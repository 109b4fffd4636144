"""Finds twins: the memories of different kinds that were extracted from one clause.

"Remember that the sandbox resets on Sundays" gives a note and a fact. What the user decides about
one of them holds for the other.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence

from afterword.db.connection import Connection
from afterword.facts import derived_memories, ledger
from afterword.facts.statements import LedgerEntry

# The share of the shorter statement's words that a twin must have too.
_LEAST_OVERLAP = 0.5


async def twins_of(db: Connection, user_id: str, memory_ids: Collection[int]) -> set[int]:
    """The other derived memories that say what these say, from the same sentence of a turn."""
    wanted = set(memory_ids)
    sources = {entry.statement.source_id for entry in await ledger.of_memories(db, user_id, wanted)}
    by_sentence: dict[tuple[int, str], list[LedgerEntry]] = defaultdict(list)
    for entry in await ledger.of_sources(db, user_id, sources - wanted):
        by_sentence[entry.statement.source_id, entry.statement.sentence].append(entry)
    twins = {
        entry.memory_id
        for sentence in by_sentence.values()
        for entry in sentence
        if entry.memory_id and wanted & _counterparts(entry, sentence)
    }
    return await derived_memories.among(db, user_id, twins - wanted)


def _counterparts(entry: LedgerEntry, sentence: Sequence[LedgerEntry]) -> set[int | None]:
    """The memories of the nearest statements of other kinds, in a sentence of many clauses."""
    others = [other for other in sentence if other.statement.kind != entry.statement.kind]
    least = max([_LEAST_OVERLAP, *(_overlap(entry, other) for other in others)])
    return {other.memory_id for other in others if _overlap(entry, other) >= least}


def _overlap(one: LedgerEntry, other: LedgerEntry) -> float:
    if one.statement.text == other.statement.text:
        return 1
    words, other_words = one.statement.claim.words, other.statement.claim.words
    return len(words & other_words) / max(min(len(words), len(other_words)), 1)
