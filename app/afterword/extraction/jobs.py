"""The worker's extraction jobs: the local rules read a turn at once, and the LLM, if any, later."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from pydantic import BaseModel

from afterword.core.errors import Conflict
from afterword.core.limits import CHUNK_TURNS, chunks_in
from afterword.core.scope import Scope
from afterword.db import jobs
from afterword.db.connection import Connection, Database, Params
from afterword.db.jobs import Job, PermanentError, RetryLater
from afterword.extraction import chunks, deduplication, reconciliation
from afterword.extraction.chunks import Chunk, Extractor
from afterword.extraction.deduplication import LlmJudge, LocalJudge
from afterword.extraction.english import labels
from afterword.extraction.english.labels import Label
from afterword.extraction.llm import LlmExtractor, still_quoted
from afterword.extraction.local import LocalExtractor
from afterword.facts import derived_memories, ledger, updates
from afterword.facts.forget import READ_JOB
from afterword.facts.statements import LedgerEntry
from afterword.inference.models import Models
from afterword.memory import episodes, projects, writer
from afterword.memory.filters import Filter

# A job also takes the waiting turns this near its turn, so that they share one commit.
_REACH = 16
# A turn stored this long after it was said came from an import, and its session is over.
_IMPORTED_AFTER = timedelta(hours=6)
_IMPORT_LULL = timedelta(seconds=2)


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
    new = await deduplication.matched(database, job.user_id, judge, read)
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


async def read_step(database: Database, models: Models, job: Job) -> bool:
    if models.llm is None:
        await _leave_unread(database, job)
        return True
    scope, judge = _scope(models, job), LlmJudge(database, models.llm, job.user_id)
    async with database.connection() as db:
        chunk, is_full = await chunks.for_llm(db, job.user_id, job.memory_id, job.kind)
    if not chunk.turns:
        return await reconciliation.reconcile(database, scope, job.memory_id, judge)
    if not is_full:
        _wait_until_idle(chunk, scope.now, timedelta(seconds=models.settings.llm_idle_seconds))
    extractor = LlmExtractor(database, models.llm, scope)
    try:
        new = await _read(extractor, scope, chunk)
    except PermanentError as error:
        await _park(database, job, chunk, str(error))
        raise
    async with database.connection() as db:
        local = await ledger.of_sources(db, job.user_id, [turn.id for turn in chunk.turns])
    joined, apart = deduplication.joined(new, [entry for entry in local if not entry.by_llm])
    new = joined + await deduplication.matched(database, job.user_id, judge, apart)
    async with database.writing(job.user_id) as db:
        done = await _record(db, scope, job, chunk, new)
        await episodes.mark_read_by_llm(db, job.user_id, done)
        await writer.set_types(
            db, job.user_id, {n: t for n, t in extractor.types.items() if n in done}
        )
    return job.memory_id in done


async def _withdraw_unproven(db: Connection, scope: Scope, turns: Sequence[chunks.Turn]) -> None:
    """Removes what the LLM read from a turn that is now undone, or from words not the user's."""
    by_id = {turn.id: turn for turn in turns}
    going = [
        entry
        for entry in await ledger.of_sources(db, scope.user_id, by_id)
        if entry.by_llm and not still_quoted(entry.statement, by_id[entry.statement.source_id])
    ]
    if going := await updates.unpinned(db, scope.user_id, going):
        await updates.swap(db, scope, going, [])


async def _park(database: Database, job: Job, chunk: Chunk, cause: str) -> None:
    """Parks the jobs of the chunk's other turns, which would each pay for the same failure."""
    async with database.connection() as db:
        await db.execute(
            """
            UPDATE jobs SET failed = true, error = $4
            WHERE user_id = $1 AND kind = $2 AND memory_id = ANY($3) AND lease IS NULL
            """,
            *(job.user_id, job.kind, [turn.id for turn in chunk.turns], cause),
        )


def _scope(models: Models, job: Job) -> Scope:
    return models.settings.scope(job.user_id, datetime.now(UTC))


async def _read(extractor: Extractor, scope: Scope, chunk: Chunk) -> list[LedgerEntry]:
    turns = {turn.id: turn for turn in chunk.turns}
    return [
        deduplication.entry_for(
            scope, statement, turns[statement.source_id].at, turns[statement.source_id].project_id
        )
        for statement in await extractor.extract(chunk)
        if turns[statement.source_id].proves(statement)
    ]


def _wait_until_idle(chunk: Chunk, now: datetime, idle: timedelta) -> None:
    last = chunk.turns[-1]
    changed = last.updated_at or now
    due = changed + (min(idle, _IMPORT_LULL) if changed - last.at > _IMPORTED_AFTER else idle)
    if due > now:
        raise RetryLater(due)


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
    await updates.record(db, scope, done, kept, by_llm=job.kind == READ_JOB)
    await db.execute(
        "DELETE FROM jobs WHERE user_id = $1 AND kind = $2 AND memory_id = ANY($3)",
        *(user_id, job.kind, list(done)),
    )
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


async def _leave_unread(database: Database, job: Job) -> None:
    """Marks the turn unread, so that `afterword extract` finds it once there is an LLM again."""
    async with database.writing(job.user_id) as db:
        await episodes.mark_unread_by_llm(db, job.user_id, job.memory_id)


class ExtractRequest(Filter):
    dry_run: bool = False


class Queued(BaseModel):
    turns: int
    calls: int
    """The number of LLM calls, one for each chunk. The judge's calls come on top."""
    dry_run: bool


async def queue(
    database: Database, scope: Scope, request: ExtractRequest, *, has_llm: bool
) -> Queued:
    """Queues the turns that were stored before an LLM was chosen, for it to read."""
    if not has_llm:
        raise Conflict("No LLM is chosen, and the local extractor reads every turn by itself.")
    async with database.writing(scope.user_id) as db:
        project_ids, _ = await projects.for_reading(db, scope, to_change=True)
        param = Params()
        chosen = replace(request.selection(scope, project_ids), kinds=("episode",)).memories(param)
        sessions = await db.fetch(
            f"""
            SELECT array_agg(m.id) FROM memories m WHERE {chosen} AND EXISTS (
                SELECT FROM episodes
                WHERE user_id = m.user_id AND memory_id = m.id AND read_by_llm IS NOT TRUE
            ) GROUP BY m.session_id
            """,
            *param,
        )
        turns = [turn_id for (turn_ids,) in sessions for turn_id in turn_ids]
        if not request.dry_run:
            await jobs.enqueue(db, scope.user_id, READ_JOB, turns)
    calls = sum(chunks_in(len(turn_ids)) for (turn_ids,) in sessions)
    return Queued(turns=len(turns), calls=calls, dry_run=request.dry_run)
