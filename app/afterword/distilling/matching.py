"""Finds the known statements that an item repeats or replaces."""

from collections.abc import Collection, Sequence
from contextlib import suppress

from afterword.core.ids import MemoryId
from afterword.db.connection import Connection
from afterword.extraction import deduplication
from afterword.facts import ledger
from afterword.facts.statements import LedgerEntry
from afterword.schemas.distilling import ItemKind
from afterword.text.terms import query_terms

_NEIGHBOURS = 20
# Two readings of one sentence are one item if they share this much of the shorter one's words.
_SHARED = 0.6


def _numbers(ids: Sequence[str]) -> list[int]:
    numbers = []
    for given in ids:
        with suppress(ValueError):
            numbers.append(MemoryId.parse(given, full=True).number)
    return numbers


async def to_replace(
    db: Connection, user_id: str, project_id: int, ids: Sequence[str]
) -> list[LedgerEntry]:
    """Returns the first statement of each named item that a reader may replace.

    That leaves out what the user wrote, edited or pinned, and what is another project's.
    """
    if not (numbers := _numbers(ids)):
        return []
    entries = await ledger.select(
        db,
        user_id,
        """AND s.memory_id = ANY(ARRAY(
            SELECT id FROM memories
            WHERE user_id = $1 AND id = ANY($2) AND project_id = $3 AND derived
              AND pinned_at IS NULL AND kind IN ('note', 'fact') AND superseded_by IS NULL
        ))""",
        *(numbers, project_id),
        ending="ORDER BY s.at DESC, s.id DESC",
    )
    return list({entry.memory_id: entry for entry in entries}.values())


def kind_in_place_of(kind: ItemKind, targets: Sequence[LedgerEntry]) -> ItemKind:
    """Only a note can take a note's place, so a fact that replaces one gets that note's kind."""
    notes = [target.statement for target in targets if target.statement.kind == "note"]
    if kind != "fact" or not notes:
        return kind
    return notes[0].item_kind or ("pitfall" if notes[0].by_assistant else "decision")


async def repeated(
    db: Connection,
    user_id: str,
    named: str,
    entries: Sequence[LedgerEntry],
    earlier: Sequence[LedgerEntry],
    excluded: Collection[int],
) -> LedgerEntry | None:
    """Returns a statement of the item that these repeat, by the reader's word or by their own.

    `earlier` is what their turns had yielded already, and `excluded` the keys that they replace.
    """
    first = entries[0]
    words, is_event = query_terms(first.statement.text), first.statement.kind == "timeline"
    by_name = [
        other
        for other in await ledger.of_memories(db, user_id, _numbers([named]))
        # A fact needs less proof than a rule, and a rule would lose its place on the board in one.
        if other.project_id == first.project_id and other.statement.kind == first.statement.kind
    ]
    alike = [] if is_event else await ledger.alike(db, user_id, first, _NEIGHBOURS)
    candidates = [
        *by_name,
        *await ledger.of_keys(db, user_id, [first]),
        *(other for other in alike if query_terms(other.statement.text) == words),
        *(other for other in earlier for entry in entries if _is_same_reading(entry, other)),
    ]
    found = [other for other in candidates if other.key not in excluded]
    same_key = [other for other in found if other.key == found[0].key]
    return max(same_key, key=lambda other: (other.at, other.by_llm), default=None)


def _is_same_reading(new: LedgerEntry, old: LedgerEntry) -> bool:
    """Says whether the local rules, or an earlier reader, made this item of the same sentence."""
    one, other = new.statement, old.statement
    if not old.by_llm:
        return deduplication.are_twins(one, other)
    if (one.source_id, one.kind, one.sentence) != (other.source_id, other.kind, other.sentence):
        return False
    words, others = one.claim.words, other.claim.words
    return len(words & others) >= _SHARED * min(len(words), len(others))
