"""The worker's extraction job, in which the local rules read a turn or reconcile a note."""

import asyncio
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from afterword.core.scope import Scope
from afterword.db import jobs
from afterword.db.connection import Connection, Database
from afterword.db.jobs import Job
from afterword.extraction import chunks, deduplication, reconciliation
from afterword.extraction.chunks import CHUNK_TURNS, Chunk
from afterword.extraction.deduplication import LlmJudge, LocalJudge
from afterword.extraction.english import labels
from afterword.extraction.english.labels import Label
from afterword.extraction.local import LocalExtractor
from afterword.facts import derived_memories, ledger, updates
from afterword.facts.forget import READ_JOB
from afterword.facts.statements import LedgerEntry, Statement
from afterword.inference.models import Models
from afterword.memory import episodes, writer
from afterword.text.terms import terms_of

# A job also takes the waiting turns this near its turn, so that they share one commit.
_REACH = 16


async def extract_step(database: Database, models: Models, job: Job) -> bool:
    scope, ner = _scope(models, job), await models.ner()
    judge = LocalJudge(models)
    async with database.connection() as db:
        session = await chunks.around(db, job.user_id, job.memory_id, job.kind, _REACH)
        ids, places = [turn.id for turn in session], chunks.stretch(session, job.memory_id)
        before = ids[max(0, places.start - CHUNK_TURNS + 1) : places.start]
        chunk = await chunks.load(db, job.user_id, before, ids[places.start : places.stop])
    if not chunk.turns:
        later = LlmJudge(database, models.llm, job.user_id) if models.llm else None
        return await reconciliation.reconcile(database, scope, job.memory_id, judge, ner, later)
    read = await _read(LocalExtractor(scope.zone, ner), scope, chunk)
    async with database.connection() as db:
        stored = await ledger.of_sources(db, job.user_id, [turn.id for turn in chunk.turns])
    joined, apart = deduplication.joined(read, [entry for entry in stored if entry.by_llm])
    new = joined + await deduplication.matched(database, job.user_id, judge, apart)
    labelled = await asyncio.to_thread(
        labels.of_turns, chunk.turns, [entry.statement for entry in read]
    )
    async with database.writing(job.user_id) as db:
        done = await _record(db, scope, job, chunk, new)
        await _withdraw_unproven(db, scope, [turn for turn in chunk.turns if turn.id in done])
        await _label(db, job.user_id, {turn_id: labelled[turn_id] for turn_id in done})
        unread = await episodes.take_new_for_llm(db, job.user_id, done)
        await jobs.enqueue(db, job.user_id, READ_JOB, unread if models.llm else [])
    return job.memory_id in done


async def _withdraw_unproven(db: Connection, scope: Scope, turns: Sequence[chunks.Turn]) -> None:
    """Removes what the LLM read from a turn that is now undone, or from words not the user's."""
    by_id = {turn.id: turn for turn in turns}
    going = [
        entry
        for entry in await ledger.of_sources(db, scope.user_id, by_id)
        if entry.by_llm and not _still_proves(entry.statement, by_id[entry.statement.source_id])
    ]
    if going := await updates.unpinned(db, scope.user_id, going):
        await updates.swap(db, scope, going, [])


def _still_proves(statement: Statement, turn: chunks.Turn) -> bool:
    """What was read as the user's must still be among the words that they typed."""
    typed, sentence = (set(terms_of(text)) for text in (turn.user, statement.sentence))
    return turn.proves(statement) and (statement.by_assistant or sentence <= typed)


def _scope(models: Models, job: Job) -> Scope:
    return models.settings.scope(job.user_id, datetime.now(UTC))


async def _read(extractor: LocalExtractor, scope: Scope, chunk: Chunk) -> list[LedgerEntry]:
    turns = {turn.id: turn for turn in chunk.turns}
    return [
        deduplication.entry_for(
            scope, statement, turns[statement.source_id].at, turns[statement.source_id].project_id
        )
        for statement in await extractor.extract(chunk)
        if turns[statement.source_id].proves(statement)
    ]


async def _record(
    db: Connection, scope: Scope, job: Job, chunk: Chunk, new: Sequence[LedgerEntry]
) -> set[int]:
    """Returns the turns that are done. One that changed or went while it was read is left out."""
    user_id = scope.user_id
    read = {turn.id: (turn.updated_at, turn.project_id) for turn in chunk.turns}
    done = await updates.unchanged(db, user_id, read)
    lenders = {turn_id for entry in new for turn_id in entry.statement.context_ids}
    if lenders:
        query = "SELECT id FROM memories WHERE user_id = $1 AND id = ANY($2)"
        gone = lenders - {row[0] for row in await db.fetch(query, user_id, list(lenders))}
        done -= {s.statement.source_id for s in new if gone.intersection(s.statement.context_ids)}
    kept = [entry for entry in new if entry.statement.source_id in done]
    await updates.record(db, scope, done, kept)
    await jobs.drop(db, user_id, job.kind, list(done))
    return done


async def _label(db: Connection, user_id: str, labelled: Mapping[int, Label]) -> None:
    await writer.label(
        db,
        user_id,
        [(turn_id, label.memory_type, label.personal) for turn_id, label in labelled.items()],
    )
    await derived_memories.set_mentions(
        db, user_id, {n: label.entities for n, label in labelled.items()}
    )
