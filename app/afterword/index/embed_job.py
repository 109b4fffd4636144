"""The embed job: gives a memory's passages the vectors that they lack.

A change of embedder: every passage is embedded again, and then the old vectors go.

It keeps no state. The vectors say how far it has come, so a restart goes on from there.
"""

from collections.abc import Mapping
from contextlib import suppress

from afterword.core.errors import Unavailable
from afterword.core.processes import background
from afterword.db import jobs
from afterword.db.connection import Database
from afterword.db.jobs import Job, PermanentError
from afterword.index import vectors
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
            except PermanentError:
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
        except PermanentError as error:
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
