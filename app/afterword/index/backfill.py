"""The embed job: gives a memory's passages the vectors that they lack."""

from afterword.db.connection import Database
from afterword.db.jobs import Job
from afterword.index import vectors
from afterword.inference.protocols import Embeds

# About a second's work, which keeps a huge memory well within its job's lease.
_PASSAGES_A_STEP = 24


async def embed_step(database: Database, embedder: Embeds, job: Job) -> bool:
    """Does a bounded share of the job, and says whether that completed it."""
    async with database.connection() as db:
        waiting = await vectors.unembedded(
            db, job.user_id, job.memory_id, embedder.name, _PASSAGES_A_STEP + 1
        )
    step = waiting[:_PASSAGES_A_STEP]
    embeddings = await embedder.passages([passage.text for passage in step])
    async with database.connection() as db:
        stored = await vectors.store(db, job.user_id, embedder.name, step, embeddings)
    return stored == len(waiting)
