"""Chooses the vectors that a recall searches. During a change of embedder there are two sets."""

from afterword.db.connection import Connection, Database
from afterword.index.vector_cache import Resident
from afterword.inference.models import Models
from afterword.inference.protocols import Embeds

_SAMPLE = 100
# The new vectors come newest first, so the few that they then lack are the oldest memories'.
_ENOUGH = 0.9


class Searchers:
    def __init__(self) -> None:
        self._settled: set[str] = set()
        """Users who have only the chosen embedder's vectors. They cost no further look."""
        self._residents: dict[str, Resident] = {}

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
            self._residents = {n: r for n, r in self._residents.items() if n == chosen.name}
            models.drop_earlier_embedder()
        return chosen

    def resident(self, embedder: Embeds) -> Resident:
        if embedder.name not in self._residents:
            self._residents[embedder.name] = Resident(embedder.name, embedder.width)
        return self._residents[embedder.name]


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
