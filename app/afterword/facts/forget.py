"""Keeps what is known in step with a forget, or a merge of projects, in the same transaction."""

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
from afterword.memory import identities, note_rows, writer

READ_JOB = "read"
"""The LLM's reading of a turn or a note."""


class Loss(NamedTuple):
    statements: list[LedgerEntry]
    orphans: set[int]
    """The derived memories that lose their every source."""


async def dependents_of(db: Connection, user_id: str, going: set[int]) -> set[int]:
    """The other derived memories that say what these say, or said before the user's edit."""
    originals = await derived_memories.overruled_by(db, user_id, going)
    return (originals | await twins_of(db, user_id, going | originals)) - going


async def loss_of(db: Connection, user_id: str, going: Sequence[int]) -> Loss:
    """What forgetting these memories takes with it."""
    own = {
        s.id: s
        for condition in (
            "AND s.source_id = ANY($2)",
            "AND s.memory_id = ANY($2)",
            'COLLATE "C" AND s.context_ids && $2',
        )
        for s in await ledger.select(db, user_id, condition, going)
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
        *(user_id, [s.memory_id for s in own.values()], going),
    )
    return Loss(list(own.values()), {row[0] for row in orphans})


async def withdraw(db: Connection, scope: Scope, going: Sequence[int], loss: Loss) -> None:
    """Call it before the memories are erased. What their statements had ended holds again."""
    user_id, gone = scope.user_id, set(going)
    await ledger.remove(db, user_id, loss.statements)
    outliving = [own for own in loss.statements if own.statement.source_id not in gone]
    refused = [own.statement for own in outliving if own.memory_id in gone - loss.orphans]
    await identities.record(db, user_id, dict.fromkeys(await tombstones(db, user_id, refused)))
    reworded = await settle(db, scope, loss.statements)
    await note_rows.drop_revisions(db, user_id, reworded)
    # Read again without the turns that lent them words.
    for kind, by_llm in ((writer.EXTRACT_JOB, False), (READ_JOB, True)):
        sources = {
            own.statement.source_id
            for own in outliving
            if own.by_llm == by_llm and gone.intersection(own.statement.context_ids)
        }
        await jobs.enqueue(db, user_id, kind, list(sources))


async def tombstones(db: Connection, user_id: str, statements: Sequence[Statement]) -> list[bytes]:
    """For each, the keyed hash that says that its sentence yields nothing of its kind again."""
    if not statements:
        return []
    key = await identities.hash_key(db, user_id)
    found = await db.fetch(
        "SELECT id, uuid FROM memories WHERE user_id = $1 AND id = ANY($2)",
        *(user_id, [own.source_id for own in statements]),
    )
    uuids = {row[0]: row[1] for row in found}
    return [refusal(key, uuids[own.source_id], own.kind, own.sentence) for own in statements]


def refusal(key: bytes, turn: UUID, kind: str, sentence: str) -> bytes:
    return identities.named(key, "derived", str(turn), kind, sentence)


async def settle_project(db: Connection, scope: Scope, project_id: int) -> None:
    """After another project was merged into it."""
    await settle(
        db, scope, await ledger.select(db, scope.user_id, "AND s.project_id = $2", project_id)
    )
