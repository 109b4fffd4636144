"""Works while there are due jobs, and otherwise waits for a notification or a timer."""

import asyncio
import logging
from contextlib import suppress

from afterword.core.errors import Unavailable
from afterword.core.logs import describe
from afterword.core.processes import background
from afterword.core.settings import Settings
from afterword.db import jobs, schema
from afterword.db.connection import Database
from afterword.db.locate import locate
from afterword.index.backfill import embed_step
from afterword.index.vectors import EMBED_JOB
from afterword.inference.local import Embedder
from afterword.inference.models import Models

logger = logging.getLogger(__name__)

# The fallback, for a notification that was lost.
_POLL_SECONDS = 30.0
_RECONNECT_SECONDS = 1.0
_LEAST_WAIT_SECONDS = 0.05
# More jobs than this since the last one began are an import. One job is done every few lulls.
_BULK_JOBS = 20
_LULL_SECONDS = 2.0
_MOST_LULLS = 5


async def work(settings: Settings) -> None:
    """Runs until it is cancelled. Without the embedder, jobs wait and use up no attempts."""
    address = locate(settings)
    await schema.check(address)
    models = Models(settings, share_of_cores=0.5)
    async with Database(address) as database, background(models.keep_ready()):
        async with database.connection() as db:
            await jobs.retry_failed(db)
        embedder = await models.wait_for_embedder()
        logger.info("Ready for jobs.")
        while True:
            try:
                await _poll(database, embedder)
            except Unavailable as error:
                logger.warning("%s", error)
                await asyncio.sleep(_RECONNECT_SECONDS)


async def _poll(database: Database, embedder: Embedder) -> None:
    wake, arrived = asyncio.Event(), list[int]()

    def notified(_: object, __: int, ___: str, payload: object) -> None:
        arrived.append(int(str(payload)) if str(payload).isdigit() else 1)
        wake.set()

    async with database.address.connected() as listener:
        await listener.add_listener(jobs.CHANNEL, notified)
        listener.add_termination_listener(lambda _: wake.set())
        while not listener.is_closed():
            await _give_way(arrived)
            wake.clear()
            if await run_one(database, embedder):
                continue
            async with database.connection() as db:
                due = await jobs.seconds_until_due(db)
            seconds = _POLL_SECONDS if due is None else min(due, _POLL_SECONDS)
            with suppress(TimeoutError):
                await asyncio.wait_for(wake.wait(), max(seconds, _LEAST_WAIT_SECONDS))


async def _give_way(arrived: list[int]) -> None:
    """Waits while jobs pour in, which leaves the cores to an import and its newest turns first."""
    for _ in range(_MOST_LULLS):
        if sum(arrived) < _BULK_JOBS:
            break
        arrived.clear()
        await asyncio.sleep(_LULL_SECONDS)
    arrived.clear()


async def run_one(database: Database, embedder: Embedder) -> bool:
    """Does a step of the next due job, and says whether there was one."""
    async with database.connection() as db:
        job = await jobs.claim(db, EMBED_JOB)
    if job is None:
        return False
    try:
        done = await embed_step(database, embedder, job)
    except Unavailable:
        raise
    except Exception as error:
        logger.exception("The %s job of memory %d failed.", job.kind, job.memory_id)
        async with database.connection() as db:
            await jobs.fail(db, job, describe(error))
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
