"""The worker's jobs in which the server's own provider reads, and the route that queues them."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from pydantic import BaseModel

from afterword.core import limits
from afterword.core.errors import Conflict
from afterword.core.scope import Scope
from afterword.db import jobs
from afterword.db.connection import Database, Params
from afterword.db.jobs import Job, PermanentError, RetryLater
from afterword.distilling import batches
from afterword.distilling.batches import Draft
from afterword.distilling.instructions import INSTRUCTIONS, Reading
from afterword.distilling.items import ReplyRequest, store_reply
from afterword.extraction import reconciliation
from afterword.extraction.deduplication import LlmJudge
from afterword.facts.forget import READ_JOB
from afterword.index.selection import Selection
from afterword.inference import llm
from afterword.inference.models import Models
from afterword.memory import episodes, projects
from afterword.memory.filters import Filter

# A turn stored this long after it was said came from an import, and its session is over.
_IMPORTED_AFTER = timedelta(hours=6)
_IMPORT_LULL = timedelta(seconds=2)
_LEASE_WAIT = timedelta(minutes=1)


async def read_step(database: Database, models: Models, job: Job) -> bool:
    """Reads the oldest batch that waits in the job's project, which ends those turns' jobs."""
    settings, user_id = models.settings, job.user_id
    scope = settings.scope(user_id, datetime.now(UTC))
    async with database.connection() as db:
        memory = await episodes.reading_state(db, user_id, job.memory_id)
    if models.llm and not memory:
        judge = LlmJudge(database, models.llm, user_id)
        return await reconciliation.reconcile(database, scope, job.memory_id, judge)
    if not (models.llm and memory and memory.is_unread):
        return True
    queued = Selection(user_id, (memory.project_id,), folded_too=True, conditions=(_is_queued,))
    async with database.writing(user_id) as db:
        batch = await batches.draft(db, scope, queued, settings.llm_batch_chars)
        if not batch.turns:
            raise RetryLater(scope.now + _LEASE_WAIT, "Another reader has this turn.")
        if not batch.is_full:
            _wait_until_idle(batch, scope.now, timedelta(seconds=settings.llm_idle_seconds))
        longest = timedelta(seconds=llm.TRIES * settings.llm_timeout_seconds)
        batch_id = await batches.lease(db, scope, batch, longest)
    try:
        reading = await llm.ask(database, models.llm, user_id, INSTRUCTIONS, batch.text, Reading)
    except BaseException as error:
        cause = str(error) if isinstance(error, PermanentError) else None
        async with database.writing(user_id) as db:
            await batches.end_lease(db, user_id, batch_id, cause)
            # Each of the batch's other jobs would pay for the same failure.
            if cause:
                await jobs.park_waiting(db, job, [turn.id for turn in batch.turns], cause)
        if cause and all(turn.id != job.memory_id for turn in batch.turns):
            return False
        raise
    items = reading.items[: limits.NOTES]
    await store_reply(database, scope, ReplyRequest(batch_id=batch_id, items=items))
    return False


def _is_queued(param: Params) -> str:
    """Turns from before the provider was chosen have no job, and are read only on request."""
    return f"""EXISTS (
        SELECT FROM jobs WHERE (user_id, memory_id, kind) = (m.user_id, m.id, {param(READ_JOB)})
        AND NOT failed
    )"""


def _wait_until_idle(batch: Draft, now: datetime, idle: timedelta) -> None:
    last = max(batch.turns, key=lambda turn: turn.updated_at or now)
    changed = last.updated_at or now
    due = changed + (min(idle, _IMPORT_LULL) if changed - last.at > _IMPORTED_AFTER else idle)
    if due > now:
        raise RetryLater(due)


class ExtractRequest(Filter):
    dry_run: bool = False


class Queued(BaseModel):
    turns: int
    calls: int
    """About how many LLM calls that takes, one for each batch."""
    dry_run: bool


async def queue(
    database: Database, models: Models, scope: Scope, request: ExtractRequest
) -> Queued:
    """Queues the turns that were stored before an LLM was chosen, for it to read."""
    if not models.llm:
        raise Conflict("No LLM is chosen. `afterword distil` has your own agent read the turns.")
    async with database.writing(scope.user_id) as db:
        project_ids, _ = await projects.for_reading(db, scope, to_change=True)
        param = Params()
        chosen = replace(request.selection(scope, project_ids), kinds=("episode",)).memories(param)
        by_project = await db.fetch(
            f"""
            SELECT array_agg(m.id) FROM memories m
            WHERE {chosen} AND {batches.UNREAD.format(user=param(scope.user_id))}
            GROUP BY m.project_id
            """,
            *param,
        )
        turns = [turn_id for (turn_ids,) in by_project for turn_id in turn_ids]
        if not request.dry_run:
            await jobs.enqueue(db, scope.user_id, READ_JOB, turns)
    chars = models.settings.llm_batch_chars
    calls = sum(limits.distil_estimate(len(turn_ids), chars)[0] for (turn_ids,) in by_project)
    return Queued(turns=len(turns), calls=calls, dry_run=request.dry_run)
