"""What each kind of job does.

Runs one step of one job, and records how it went."""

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
from afterword.extraction.jobs import extract_step, read_step
from afterword.facts.forget import READ_JOB
from afterword.index.embed_job import embed_step
from afterword.index.vectors import EMBED_JOB
from afterword.inference.models import Models
from afterword.lifecycle.upgrade_job import UPGRADE_JOB, upgrade_step
from afterword.memory.rows import EXTRACT_JOB
from afterword.summaries.jobs import condense_step, summarise_step
from afterword.summaries.summariser import SUMMARY_JOB
from afterword.summaries.summary_rows import CONDENSE_JOB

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
"""Steps of about a second. The kinds take turns."""
SLOW: dict[str, Step] = {READ_JOB: read_step, SUMMARY_JOB: summarise_step}
"""Steps that call the LLM. They run beside the others. Without an LLM they only end the job."""


logger = logging.getLogger(__name__)


async def run_step(
    database: Database, models: Models, kind: str, step: Step, held_back: Container[str] = ()
) -> bool:
    """Says whether a job of this kind was due, of a user who is not `held_back`."""
    async with database.connection() as db:
        job = await jobs.claim(db, kind, held_back)
    if job is None:
        return False
    with job_step(kind) as run:
        run.outcome = await _attempt(database, models, job, step)
        logger.debug("A step of %s: %s.", kind, run.outcome, extra=_about(job, run.outcome))
    return True


async def _attempt(database: Database, models: Models, job: Job, step: Step) -> str:
    """Gives the outcome."""
    try:
        async with background(jobs.keep_leased(database, [job])):
            done = await step(database, models, job)
    except Unavailable:
        raise
    except Exception as error:
        return await _record(database, job, error)
    except asyncio.CancelledError:
        # Handed back, so that the next worker need not wait for the lease to end.
        with suppress(Unavailable):
            async with database.connection() as db:
                await jobs.release(db, job)
        raise
    async with database.connection() as db:
        await (jobs.finish if done else jobs.release)(db, job)
    return "ok"


async def _record(database: Database, job: Job, error: Exception) -> str:
    async with database.connection() as db:
        if isinstance(error, RetryLater):
            await jobs.postpone(db, job, error)
            return "postponed"
        which, fields = f"The {job.kind} job of memory {job.memory_id}", _about(job, "error")
        if isinstance(error, PermanentError):
            logger.error("%s is parked. %s", which, error, extra=fields)
            await jobs.park(db, job, str(error))
        else:
            logger.error("%s failed.", which, exc_info=error, extra=fields)
            await jobs.fail(db, job, describe(error))
        return "error"


def _about(job: Job, outcome: str) -> dict[str, object]:
    return {"kind": job.kind, "memory_id": job.memory_id, "outcome": outcome}
