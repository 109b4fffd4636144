"""Writes the memory that stands for a period. The caller holds the user's lock.

Finds twins: the memories of different kinds that were extracted from one clause.

"Remember that the sandbox resets on Sundays" gives a note and a fact. What the user decides about
one of them holds for the other.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from afterword.core.scope import Scope
from afterword.db.connection import Connection
from afterword.facts import ledger
from afterword.facts.periods import Period
from afterword.facts.statements import LedgerEntry
from afterword.index import passages, vectors
from afterword.index.passages import Indexed
from afterword.memory import bodies, note_rows, writer
from afterword.memory.note_rows import NoteState, Wording
from afterword.schemas.recall import Role
from afterword.text.english.names import Entity, distinct


class Settled(NamedTuple):
    id: int
    period: Period
    successor: int | None


async def among(db: Connection, user_id: str, ids: Collection[int]) -> set[int]:
    """Those of these memories that are derived."""
    found = await db.fetch(
        "SELECT id FROM memories WHERE user_id = $1 AND id = ANY($2) AND derived",
        user_id,
        list(ids),
    )
    return {row[0] for row in found}


async def overruled_by(db: Connection, user_id: str, note_ids: Collection[int]) -> set[int]:
    """The derived memories that an edit of one of these notes replaced."""
    found = await db.fetch(
        "SELECT id FROM memories WHERE user_id = $1 AND superseded_by = ANY($2) AND overruled",
        *(user_id, list(note_ids)),
    )
    return {row[0] for row in found}


async def write(db: Connection, scope: Scope, settled: Sequence[Settled]) -> None:
    if not settled:
        return
    user_id = scope.user_id
    await _write_texts(db, scope, [own for own in settled if _kind(own) != "note"])
    for own in settled:
        if _kind(own) == "note":
            await _write_note(db, scope, own)
    await writer.label_from_sources(
        db,
        user_id,
        [
            (own.id, said.source_id, said.personal)
            for own in settled
            for said in [own.period.representative.statement]
        ],
    )
    named = {
        own.id: [
            entity
            for said in (own.period.representative, *own.period.support)
            for entity in said.statement.entities
        ]
        for own in settled
    }
    await set_mentions(db, user_id, named)


async def set_ends(db: Connection, user_id: str, settled: Sequence[Settled]) -> None:
    ends = [
        writer.Supersession(own.id, own.successor, own.period.end)
        for own in settled
        if own.successor
    ]
    await writer.set_inferred_ends(db, user_id, [own.id for own in settled], ends)


async def set_mentions(db: Connection, user_id: str, named: Mapping[int, Sequence[Entity]]) -> None:
    await db.execute(
        "DELETE FROM mentions WHERE user_id = $1 AND memory_id = ANY($2)", user_id, list(named)
    )
    await db.executemany(
        """
        INSERT INTO mentions (user_id, memory_id, entity, name, kind, of_fact)
        SELECT $1, $2, $3, $4, $5, kind = 'fact' FROM memories WHERE user_id = $1 AND id = $2
        """,
        [(user_id, number, *entity) for number, own in named.items() for entity in distinct(own)],
    )
    await writer.count_entities(db, user_id, {n: len(distinct(own)) for n, own in named.items()})


def _kind(own: Settled) -> str:
    return own.period.representative.statement.kind


def _role(own: Settled) -> Role:
    return "assistant" if own.period.representative.statement.by_assistant else "user"


async def _write_texts(db: Connection, scope: Scope, settled: Sequence[Settled]) -> None:
    if not settled:
        return
    user_id = scope.user_id
    known = await among(db, user_id, [own.id for own in settled])
    await writer.save(db, scope, [_row(own) for own in settled])
    facts, happenings, indexed = [], [], []
    for own in settled:
        period, said = own.period, own.period.representative.statement
        if said.kind == "fact":
            facts.append(
                bodies.FactBody(
                    own.id, said.text, _role(own), period.recorded_at, period.retracted_at
                )
            )
        else:
            happenings.append(
                bodies.EntryBody(own.id, said.text, said.when.precision if said.when else "time")
            )
        own_passages = passages.passages_of([(_role(own), said.text)])
        indexed.append(Indexed(own.id, period.representative.project_id, own_passages))
    await bodies.save_facts(db, user_id, facts)
    await bodies.save_derived_entries(db, user_id, happenings)
    new = [own for own in indexed if own.memory_id not in known]
    await passages.add(db, user_id, new)
    reworded = await _reworded(db, user_id, [own for own in indexed if own.memory_id in known])
    for memory in reworded:
        await passages.replace(db, user_id, memory)
    await vectors.embed_later(db, user_id, [own.memory_id for own in (*new, *reworded)])


async def _reworded(db: Connection, user_id: str, memories: list[Indexed]) -> list[Indexed]:
    if not memories:
        return []
    found = await db.fetch(
        """
        SELECT memory_id, array_agg(role || text ORDER BY position) FROM passages
        WHERE user_id = $1 AND memory_id = ANY($2) GROUP BY 1
        """,
        *(user_id, [own.memory_id for own in memories]),
    )
    stored = {row[0]: row[1] for row in found}
    return [own for own in memories if stored.get(own.memory_id) != [*map("".join, own.passages)]]


def _row(own: Settled) -> writer.MemoryRow:
    representative = own.period.representative
    said = representative.statement
    return writer.MemoryRow(
        id=own.id,
        kind=said.kind,
        project_id=representative.project_id,
        at=own.period.start if said.kind == "fact" else representative.since,
        user_words="" if said.by_assistant else said.text,
        last_words=said.text,
        memory_type=said.memory_type,
        derived=True,
        chars=len(said.text),
    )


async def _write_note(db: Connection, scope: Scope, own: Settled) -> None:
    representative = own.period.representative
    said = representative.statement
    old = await note_rows.by_id(db, scope.user_id, own.id)
    new = NoteState(
        *(
            own.id,
            representative.project_id,
            Wording(said.text),
            said.note_type,
            said.memory_type,
            [],
        ),
        at=representative.at,
        superseded_by=old.superseded_by if old else None,
        derived=True,
        inferred_end=bool(old and old.inferred_end),
    )
    if new != old:
        await note_rows.save(db, scope, new, {}, is_new=old is None, to_read=False)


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
    return await among(db, user_id, twins - wanted)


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
