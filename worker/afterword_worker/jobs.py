"""Maps each kind of job to its step, runs one step, and records the outcome."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Container
from contextlib import suppress

from afterword.core.errors import Unavailable
from afterword.core.logs import describe
from afterword.core.metrics import job_step
from afterword.core.processes import background
from afterword.db import jobs
from afterword.db.connection import Database
from afterword.db.jobs import Job, PermanentError, RetryLater
from afterword.distilling.jobs import read_step
from afterword.extraction.jobs import extract_step
from afterword.facts.forget import READ_JOB
from afterword.index.embed_job import embed_step
from afterword.index.vectors import EMBED_JOB
from afterword.inference.models import Models
from afterword.lifecycle.upgrade_job import UPGRADE_JOB, upgrade_step
from afterword.memory.writer import EXTRACT_JOB
from afterword.summaries.jobs import condense_step, summarise_step
from afterword.summaries.summariser import SUMMARY_JOB
from afterword.summaries.summary_rows import CONDENSE_JOB

logger = logging.getLogger(__name__)

Step = Callable[[Database, Models, Job], Awaitable[bool]]
"""Does part of a job, and returns whether it is done. See `RetryLater` and `PermanentError`."""


async def _embed(database: Database, models: Models, job: Job) -> bool:
    return await embed_step(database, await models.wait_for_embedder(), job)


QUICK: dict[str, Step] = {
    UPGRADE_JOB: upgrade_step,
    EMBED_JOB: _embed,
    EXTRACT_JOB: extract_step,
    CONDENSE_JOB: condense_step,
}
"""These steps take about a second. Their kinds take turns."""
SLOW: dict[str, Step] = {READ_JOB: read_step, SUMMARY_JOB: summarise_step}
"""These steps call the LLM, and run beside the others. Without an LLM they only end the job."""


async def run_step(
    database: Database, models: Models, kind: str, step: Step, held_back: Container[str] = ()
) -> bool:
    """Runs a step of a due job, and returns whether there was one. It skips `held_back` users."""
    async with database.connection() as db:
        job = await jobs.claim(db, kind, held_back)
    if job is None:
        return False
    with job_step(kind) as run:
        run.outcome = await _attempt(database, models, job, step)
        logger.debug("A step of %s: %s.", kind, run.outcome, extra=_log_fields(job, run.outcome))
    return True


async def run_quick_step(database: Database, models: Models) -> bool:
    """Runs a step of a due job of any quick kind, and returns whether there was one."""
    for kind, step in QUICK.items():
        if (kind != EMBED_JOB or models.embedder) and await run_step(database, models, kind, step):
            return True
    return False


async def _attempt(database: Database, models: Models, job: Job, step: Step) -> str:
    """Runs the step under the job's lease, and returns the outcome for the metrics."""
    try:
        async with background(jobs.keep_leased(database, [job])):
            done = await step(database, models, job)
    except Unavailable:
        raise
    except Exception as error:
        return await _record_failure(database, job, error)
    except asyncio.CancelledError:
        # The job is released, so that the next worker need not wait for the lease to end.
        with suppress(Unavailable):
            async with database.connection() as db:
                await jobs.release(db, job)
        raise
    async with database.connection() as db:
        await (jobs.finish if done else jobs.release)(db, job)
    return "ok"


async def _record_failure(database: Database, job: Job, error: Exception) -> str:
    async with database.connection() as db:
        if isinstance(error, RetryLater):
            await jobs.postpone(db, job, error)
            return "postponed"
        label, fields = f"The {job.kind} job of memory {job.memory_id}", _log_fields(job, "error")
        if isinstance(error, PermanentError):
            logger.error("%s is parked. %s", label, error, extra=fields)
            await jobs.park(db, job, str(error))
        else:
            logger.error("%s failed.", label, exc_info=error, extra=fields)
            await jobs.fail(db, job, describe(error))
        return "error"


def _log_fields(job: Job, outcome: str) -> dict[str, object]:
    return {"kind": job.kind, "memory_id": job.memory_id, "outcome": outcome}
