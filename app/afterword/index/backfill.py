"""The embed job: gives a memory's passages the vectors that they lack.

A change of embedder: every passage is embedded again, and then the old vectors go.

It keeps no state. The vectors say how far it has come, so a restart goes on from there.
"""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import suppress

import asyncpg

from afterword.core.batches import batches_of
from afterword.core.errors import Unavailable
from afterword.core.logs import describe
from afterword.core.processes import background
from afterword.db import jobs
from afterword.db.connection import Database
from afterword.db.jobs import Hopeless, Job
from afterword.index import hnsw, vectors
from afterword.index.vectors import Unembedded
from afterword.inference.protocols import Embeds


async def embed_step(database: Database, embedder: Embeds, job: Job) -> bool:
    """Does a bounded share of the job, and says whether that completed it."""
    most = embedder.batch
    async with database.connection() as db:
        waiting = await vectors.unembedded(db, job.user_id, job.memory_id, embedder.name, most + 1)
    if embedder.is_remote and 0 < len(waiting) < most:
        return await _with_others(database, embedder, job, waiting, most - len(waiting))
    return job in await _embed(database, embedder, {job: waiting[:most]}) and len(waiting) <= most


async def _with_others(
    database: Database, embedder: Embeds, job: Job, own: list[Unembedded], room: int
) -> bool:
    """Fills the request with the passages of other jobs, since providers count requests."""
    others: dict[Job, list[Unembedded]] = {}
    whole: set[Job] = set()
    done: set[Job] = set()
    try:
        async with database.connection() as db:
            while room > 0 and (other := await jobs.claim(db, job.kind)):
                others[other] = []
                waiting = await vectors.unembedded(
                    db, other.user_id, other.memory_id, embedder.name, room + 1
                )
                others[other] = waiting[:room]
                if len(waiting) <= room:
                    whole.add(other)
                room -= max(len(waiting), 1)
        async with background(jobs.keep_leased(database, list(others))):
            try:
                done = await _embed(database, embedder, {job: own} | others)
            except Hopeless:
                await _one_by_one(database, embedder, others, done)
                done |= await _embed(database, embedder, {job: own})
        return job in done
    finally:
        with suppress(Unavailable):
            async with database.connection() as db:
                for other in others:
                    await (jobs.finish if other in done & whole else jobs.release)(db, other)


async def _one_by_one(
    database: Database, embedder: Embeds, work: Mapping[Job, list[Unembedded]], done: set[Job]
) -> None:
    """Parks only the jobs whose own text is refused."""
    for job, passages in work.items():
        try:
            done |= await _embed(database, embedder, {job: passages})
        except Hopeless as error:
            async with database.connection() as db:
                await jobs.park(db, job, str(error))


async def _embed(
    database: Database, embedder: Embeds, work: Mapping[Job, list[Unembedded]]
) -> set[Job]:
    """Returns the jobs for which each of the given passages was stored."""
    made = iter(await embedder.passages([p.text for own in work.values() for p in own]))
    done = set()
    async with database.connection() as db:
        for job, own in work.items():
            embeddings = [next(made) for _ in own]
            if await vectors.store(db, job.user_id, embedder.name, own, embeddings) == len(own):
                done.add(job)
    return done


logger = logging.getLogger(__name__)

POLL_SECONDS = 2.0
# Rows for one statement. A user's writes wait while their jobs are queued.
_ROWS = 2000
# The index by project and model finds these without reading the model's own vectors.
_OF_OTHERS = """
    passage_counts c, LATERAL (
        (SELECT v.memory_id FROM passage_vectors v
         WHERE (v.user_id, v.project_id) = (c.user_id, c.project_id) AND v.model < $1
         ORDER BY v.model LIMIT $2)
        UNION ALL
        (SELECT v.memory_id FROM passage_vectors v
         WHERE (v.user_id, v.project_id) = (c.user_id, c.project_id) AND v.model > $1
         ORDER BY v.model LIMIT $2)
    ) old
"""


async def see_through(database: Database, embedder: Embeds) -> None:
    """Returns once no other model has a vector or a graph. The embed jobs must run meanwhile."""
    first = True
    while True:
        try:
            if await advance(database, embedder, first=first):
                return
            first = False
        except Unavailable:
            pass
        except asyncpg.PostgresError as error:
            logger.warning("The change of embedder is held up: %s", describe(error))
            await asyncio.sleep(30 * POLL_SECONDS)
        await asyncio.sleep(POLL_SECONDS)


async def advance(database: Database, embedder: Embeds, *, first: bool = True) -> bool:
    """Does what can be done now, and says whether all is done."""
    async with database.address.connected() as db:
        # Two workers that built the same index would deadlock. The lock ends with the connection.
        if not await db.fetchval("SELECT pg_try_advisory_lock(hashtext('afterword changeover'))"):
            return False
        await hnsw.ensure(db, embedder.name, embedder.width)
        users = await db.fetch(f"SELECT DISTINCT c.user_id FROM {_OF_OTHERS}", embedder.name, 1)
        done = [await _advance_user(database, user, embedder.name, first) for [user] in users]
        if all(done):
            await hnsw.drop_others(db, embedder.name)
        await db.execute("SELECT pg_advisory_unlock_all()")
        return all(done)


async def _advance_user(database: Database, user_id: str, model: str, first: bool) -> bool:
    async with database.connection() as db:
        if not first and await db.fetchval(
            "SELECT EXISTS (SELECT FROM jobs WHERE user_id = $1 AND kind = $2)",
            *(user_id, vectors.EMBED_JOB),
        ):
            return False
        lacking = await db.fetch(
            f"""
            SELECT memory_id, memory_id IN (
                SELECT memory_id FROM jobs WHERE user_id = $1 AND kind = $3
            ) FROM ({vectors.LACKING}) lacking GROUP BY memory_id ORDER BY memory_id DESC
            """,
            *(user_id, model, vectors.EMBED_JOB),
        )
    if unqueued := [number for number, is_queued in lacking if not is_queued]:
        logger.info("Memories to embed again with %s: %d.", model, len(unqueued))
    for batch in batches_of(unqueued, _ROWS):
        async with database.writing(user_id) as db:
            await jobs.enqueue(db, user_id, vectors.EMBED_JOB, batch)
    while not lacking and await _drop_some(database, user_id, model):
        pass
    return not lacking


async def _drop_some(database: Database, user_id: str, model: str) -> bool:
    async with database.writing(user_id) as db:
        some = f"SELECT ARRAY(SELECT old.memory_id FROM {_OF_OTHERS} WHERE c.user_id = $3 LIMIT $2)"
        ids = await db.fetchval(some, model, _ROWS, user_id)
        own = "passage_vectors WHERE user_id = $1 AND memory_id = ANY($2)"
        await db.execute(f"DELETE FROM {own} AND model <> $3", user_id, ids, model)
    return bool(ids)
