"""Moves a store from one embedder to another, and chooses which vectors to search meanwhile.

Every passage is embedded again, and then the old vectors are deleted. No state is kept: the vectors
show how far the change has come, so a restart continues from there.
"""

import asyncio
import logging

import asyncpg

from afterword.core.batches import batches_of
from afterword.core.errors import Unavailable
from afterword.core.logs import describe
from afterword.db import jobs
from afterword.db.connection import Connection, Database
from afterword.index import hnsw, vectors
from afterword.index.vector_cache import VectorCache
from afterword.inference.models import Models
from afterword.inference.protocols import Embeds

logger = logging.getLogger(__name__)

POLL_SECONDS = 2.0
# Batches are small, since a user's writes wait while a batch of their jobs is queued.
_BATCH_ROWS = 2000
# Two ranges let the index find the other models' vectors without reading those of model `$1`.
_OLD_VECTORS = """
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
_SAMPLE_SIZE = 100
# Recall switches at this coverage. The newest memories are embedded first, so only old ones lag.
_ENOUGH_COVERAGE = 0.9


async def complete_change(database: Database, embedder: Embeds) -> None:
    """Returns once no other model has vectors or an HNSW index. Embed jobs must run meanwhile."""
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
    """Takes the change as far as it can go now, and returns whether it is complete."""
    async with database.address.connected() as db:
        # Two workers that built the same index would deadlock. The lock ends with the connection.
        if not await db.fetchval("SELECT pg_try_advisory_lock(hashtext('afterword changeover'))"):
            return False
        await hnsw.ensure(db, embedder.name, embedder.width)
        users = await db.fetch(f"SELECT DISTINCT c.user_id FROM {_OLD_VECTORS}", embedder.name, 1)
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
    if unqueued := [memory_id for memory_id, is_queued in lacking if not is_queued]:
        logger.info("Memories to embed again with %s: %d.", model, len(unqueued))
    for batch in batches_of(unqueued, _BATCH_ROWS):
        async with database.writing(user_id) as db:
            await jobs.enqueue(db, user_id, vectors.EMBED_JOB, batch)
    while not lacking and await _delete_old_batch(database, user_id, model):
        pass
    return not lacking


async def _delete_old_batch(database: Database, user_id: str, model: str) -> bool:
    async with database.writing(user_id) as db:
        old = f"SELECT old.memory_id FROM {_OLD_VECTORS} WHERE c.user_id = $3 LIMIT $2"
        ids = await db.fetchval(f"SELECT ARRAY({old})", model, _BATCH_ROWS, user_id)
        batch = "passage_vectors WHERE user_id = $1 AND memory_id = ANY($2)"
        await db.execute(f"DELETE FROM {batch} AND model <> $3", user_id, ids, model)
    return bool(ids)


class EmbedderChooser:
    """Chooses the embedder whose vectors a recall searches, and keeps its vector cache."""

    def __init__(self) -> None:
        self._settled: set[str] = set()
        """The users who have only the configured embedder's vectors, and need no further check."""
        self._caches: dict[str, VectorCache] = {}

    async def embedder(self, database: Database, models: Models, user_id: str) -> Embeds | None:
        """Returns the previous embedder if it is local and still covers many more memories."""
        configured = models.embedder
        if user_id in self._settled or not models.settings.models:
            return configured
        async with database.connection() as db:
            counts = await sampled_models(db, user_id)
        covered = counts.pop(configured.name, 0) if configured else 0
        if counts:
            earlier = max(counts, key=counts.__getitem__)
            if covered < _ENOUGH_COVERAGE * counts[earlier]:
                return await models.earlier_embedder(earlier) or configured
        elif configured and covered:
            self._settled.add(user_id)
            self._caches = {
                name: cache for name, cache in self._caches.items() if name == configured.name
            }
            models.drop_earlier_embedder()
        return configured

    def vector_cache(self, embedder: Embeds) -> VectorCache:
        if embedder.name not in self._caches:
            self._caches[embedder.name] = VectorCache(embedder.name, embedder.width)
        return self._caches[embedder.name]


async def sampled_models(db: Connection, user_id: str) -> dict[str, int]:
    """Counts, for each model, the memories that it has embedded in a fixed sample of the user's."""
    rows = await db.fetch(
        """
        SELECT v.model, count(*)
        FROM (SELECT id FROM memories WHERE user_id = $1 ORDER BY uuid LIMIT $2) m, LATERAL (
            SELECT model FROM passage_vectors
            WHERE (user_id, memory_id, position) = ($1, m.id, 0) OFFSET 0
        ) v
        GROUP BY v.model
        """,
        *(user_id, _SAMPLE_SIZE),
    )
    return {row["model"]: row["count"] for row in rows}
