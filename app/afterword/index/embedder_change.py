"""Chooses the vectors that a recall searches. During a change of embedder there are two sets."""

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
_SAMPLE = 100
# The new vectors come newest first, so the few that they then lack are the oldest memories'.
_ENOUGH = 0.9


async def complete_change(database: Database, embedder: Embeds) -> None:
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


class EmbedderChooser:
    def __init__(self) -> None:
        self._settled: set[str] = set()
        """Users who have only the chosen embedder's vectors. They cost no further look."""
        self._caches: dict[str, VectorCache] = {}

    async def embedder(self, database: Database, models: Models, user_id: str) -> Embeds | None:
        """The earlier one while its vectors cover much more, if it is a local one."""
        chosen = models.embedder
        if user_id in self._settled or not models.settings.models:
            return chosen
        async with database.connection() as db:
            counts = await sampled_models(db, user_id)
        own = counts.pop(chosen.name, 0) if chosen else 0
        if counts:
            earlier = max(counts, key=counts.__getitem__)
            if own < _ENOUGH * counts[earlier]:
                return await models.earlier_embedder(earlier) or chosen
        elif chosen and own:
            self._settled.add(user_id)
            self._caches = {n: r for n, r in self._caches.items() if n == chosen.name}
            models.drop_earlier_embedder()
        return chosen

    def vector_cache(self, embedder: Embeds) -> VectorCache:
        if embedder.name not in self._caches:
            self._caches[embedder.name] = VectorCache(embedder.name, embedder.width)
        return self._caches[embedder.name]


async def sampled_models(db: Connection, user_id: str) -> dict[str, int]:
    """For each model, how many of a fixed sample of the user's memories it has embedded."""
    rows = await db.fetch(
        """
        SELECT v.model, count(*)
        FROM (SELECT id FROM memories WHERE user_id = $1 ORDER BY uuid LIMIT $2) m, LATERAL (
            SELECT model FROM passage_vectors
            WHERE (user_id, memory_id, position) = ($1, m.id, 0) OFFSET 0
        ) v
        GROUP BY v.model
        """,
        *(user_id, _SAMPLE),
    )
    return {row["model"]: row["count"] for row in rows}
