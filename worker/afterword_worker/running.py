"""Runs one step of one job, and records how it went."""

import asyncio
import logging
from contextlib import suppress

from afterword.core.errors import Unavailable
from afterword.core.logs import describe
from afterword.core.processes import background
from afterword.db import jobs
from afterword.db.connection import Database
from afterword.db.jobs import Hopeless, Job, Later
from afterword.inference.models import Models
from afterword_worker.steps import Step

logger = logging.getLogger(__name__)


async def run_step(database: Database, models: Models, kind: str, step: Step) -> bool:
    """Says whether a job of this kind was due."""
    async with database.connection() as db:
        job = await jobs.claim(db, kind)
    if job is None:
        return False
    try:
        async with background(jobs.keep_leased(database, [job])):
            done = await step(database, models, job)
    except Unavailable:
        raise
    except Exception as error:
        await _record(database, job, error)
    except asyncio.CancelledError:
        # Handed back, so that the next worker need not wait for the lease to end.
        with suppress(Unavailable):
            async with database.connection() as db:
                await jobs.release(db, job)
        raise
    else:
        async with database.connection() as db:
            await (jobs.finish if done else jobs.release)(db, job)
    return True


async def _record(database: Database, job: Job, error: Exception) -> None:
    async with database.connection() as db:
        if isinstance(error, Later):
            await jobs.postpone(db, job, error)
        elif isinstance(error, Hopeless):
            logger.error("The %s job of memory %d is parked. %s", job.kind, job.memory_id, error)
            await jobs.park(db, job, str(error))
        else:
            logger.error("The %s job of memory %d failed.", job.kind, job.memory_id, exc_info=error)
            await jobs.fail(db, job, describe(error))
