"""Keeps the ledger in step with a forget, or with a merge of projects, in the same transaction."""

from collections.abc import Sequence
from typing import NamedTuple
from uuid import UUID

from afterword.core.scope import Scope
from afterword.db import jobs
from afterword.db.connection import Connection
from afterword.facts import derived_memories, ledger
from afterword.facts.derived_memories import twins_of
from afterword.facts.projection import settle
from afterword.facts.statements import LedgerEntry, Statement
from afterword.memory import episodes, identities, note_rows, writer
from afterword.text.terms import query_terms

READ_JOB = "read"
"""The kind of job in which the LLM reads a turn or a note."""


class Loss(NamedTuple):
    """What the ledger loses when some memories are forgotten."""

    statements: list[LedgerEntry]
    orphans: set[int]
    """The derived memories that lose their every source."""


async def dependents_of(db: Connection, user_id: str, going: set[int]) -> set[int]:
    """Returns the other derived memories that say what these say, or said before an edit."""
    originals = await derived_memories.overruled_by(db, user_id, going)
    return (originals | await twins_of(db, user_id, going | originals)) - going


async def loss_of(db: Connection, user_id: str, going: Sequence[int]) -> Loss:
    entries = {
        entry.id: entry
        for condition in (
            "AND s.source_id = ANY($2)",
            "AND s.memory_id = ANY($2)",
            'COLLATE "C" AND s.context_ids && $2',
        )
        for entry in await ledger.select(db, user_id, condition, going)
    }
    orphans = await db.fetch(
        """
        SELECT m.id FROM memories m WHERE m.user_id = $1 AND m.id = ANY($2) AND m.derived
        AND m.id <> ALL(ARRAY(
            SELECT memory_id FROM statements
            WHERE user_id = $1 AND memory_id = ANY($2)
              AND (source_id = ANY($3) OR context_ids && $3) IS NOT TRUE
        ))
        """,
        *(user_id, [entry.memory_id for entry in entries.values()], going),
    )
    return Loss(list(entries.values()), {row[0] for row in orphans})


async def withdraw(db: Connection, scope: Scope, going: Sequence[int], loss: Loss) -> None:
    """Removes the statements, so that what they ended holds again. Call it before the erase."""
    user_id, gone = scope.user_id, set(going)
    await ledger.remove(db, user_id, loss.statements)
    outliving = [entry for entry in loss.statements if entry.statement.source_id not in gone]
    refused = [entry.statement for entry in outliving if entry.memory_id in gone - loss.orphans]
    await identities.record(db, user_id, dict.fromkeys(await tombstones(db, user_id, refused)))
    key = await identities.hash_key(db, user_id) if refused else b""
    wordings = [_of_wording(key, statement) for statement in refused if statement.item_kind]
    await identities.record(db, user_id, dict.fromkeys(wordings))
    reworded = await settle(db, scope, loss.statements)
    await note_rows.drop_revisions(db, user_id, reworded)
    # A source that stays is read again, without the turns that lent them words.
    for kind, by_llm in ((writer.EXTRACT_JOB, False), (READ_JOB, True)):
        sources = {
            entry.statement.source_id
            for entry in outliving
            if entry.by_llm == by_llm and gone.intersection(entry.statement.context_ids)
        }
        await jobs.enqueue(db, user_id, kind, list(sources))
        await episodes.mark_unread_by_llm(db, user_id, sources if by_llm else ())


async def tombstones(db: Connection, user_id: str, statements: Sequence[Statement]) -> list[bytes]:
    """Returns for each statement the tombstone that keeps it from being extracted again."""
    if not statements:
        return []
    key = await identities.hash_key(db, user_id)
    found = await db.fetch(
        "SELECT id, uuid FROM memories WHERE user_id = $1 AND id = ANY($2)",
        *(user_id, [statement.source_id for statement in statements]),
    )
    uuids = {row[0]: row[1] for row in found}
    return [
        refusal(key, uuids[statement.source_id], statement.kind, statement.sentence)
        for statement in statements
    ]


async def was_rejected(db: Connection, user_id: str, statements: Sequence[Statement]) -> bool:
    """Says whether the user forgot an item in these words, or one from each of these sentences."""
    wording = _of_wording(await identities.hash_key(db, user_id), statements[0])
    sentences = await tombstones(db, user_id, statements)
    buried = await identities.known(db, user_id, [wording, *sentences])
    return wording in buried or all(sentence in buried for sentence in sentences)


def _of_wording(key: bytes, statement: Statement) -> bytes:
    return identities.named(key, "item", " ".join(query_terms(statement.text)))


def refusal(key: bytes, turn: UUID, kind: str, sentence: str) -> bytes:
    """Returns the tombstone that keeps a turn's sentence from yielding a memory of this kind."""
    return identities.named(key, "derived", str(turn), kind, sentence)


async def settle_project(db: Connection, scope: Scope, project_id: int) -> None:
    """Derives a project's periods again, after another project was merged into it."""
    entries = await ledger.select(db, scope.user_id, "AND s.project_id = $2", project_id)
    await settle(db, scope, entries)
