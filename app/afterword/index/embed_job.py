"""The embed job: it gives a memory's passages the vectors that they lack."""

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
    """Embeds one batch of the job's passages, and returns whether that completed the job."""
    batch_size = embedder.batch
    async with database.connection() as db:
        waiting = await vectors.unembedded(
            db, job.user_id, job.memory_id, embedder.name, batch_size + 1
        )
    if embedder.is_remote and 0 < len(waiting) < batch_size:
        return await _embed_with_other_jobs(
            database, embedder, job, waiting, batch_size - len(waiting)
        )
    return (
        job in await _embed(database, embedder, {job: waiting[:batch_size]})
        and len(waiting) <= batch_size
    )


async def _embed_with_other_jobs(
    database: Database, embedder: Embeds, job: Job, passages: list[Unembedded], room: int
) -> bool:
    """Fills the request with the passages of other jobs, since providers count requests."""
    others: dict[Job, list[Unembedded]] = {}
    fully_included: set[Job] = set()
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
                    fully_included.add(other)
                room -= max(len(waiting), 1)
        async with background(jobs.keep_leased(database, list(others))):
            try:
                done = await _embed(database, embedder, {job: passages} | others)
            except PermanentError:
                await _embed_separately(database, embedder, others, done)
                done |= await _embed(database, embedder, {job: passages})
        return job in done
    finally:
        with suppress(Unavailable):
            async with database.connection() as db:
                for other in others:
                    await (jobs.finish if other in done & fully_included else jobs.release)(
                        db, other
                    )


async def _embed_separately(
    database: Database, embedder: Embeds, work: Mapping[Job, list[Unembedded]], done: set[Job]
) -> None:
    """Sends one request for each job, so that only the jobs whose text is refused are parked."""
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
    all_embeddings = iter(
        await embedder.passages(
            [passage.text for passages in work.values() for passage in passages]
        )
    )
    done = set()
    async with database.connection() as db:
        for job, passages in work.items():
            embeddings = [next(all_embeddings) for _ in passages]
            if await vectors.store(db, job.user_id, embedder.name, passages, embeddings) == len(
                passages
            ):
                done.add(job)
    return done
