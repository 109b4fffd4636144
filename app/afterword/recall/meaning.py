"""The meaning leg: cosines, by an exact scan or of the memories that HNSW finds."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass
from statistics import median_low

import numpy as np

from afterword.db.connection import Connection, Database, Params
from afterword.index import vectors
from afterword.index.scan import Column, Scan, Scores, scan
from afterword.index.selection import Selection
from afterword.inference.local import Embedder, Vector
from afterword.recall.recipes import Recipe
from afterword.recall.survey import Survey

_NO_ID = 2**63 - 1


@dataclass(frozen=True)
class Probe:
    """A query's vector, as passages are compared with it.

    `meaning` is the cosine once the scope's mean vector is taken from both sides. That removes
    what all of its passages share, which is most of each vector. The query gives up only half
    of it, having lost about as much in `embed_subject`.
    """

    subject: Vector
    mean: Vector

    async def scan(self, db: Connection, param: Params, source: str, **more: str) -> Scan:
        products = {
            "cosine": vectors.product(param, self.subject),
            "on_mean": vectors.product(param, self.mean),
        }
        return await scan(db, param, source, products | more)

    def meanings(self, passages: Scan) -> Column:
        cosine, on_mean = passages.columns["cosine"], passages.columns["on_mean"]
        query = self.subject - self.mean / 2
        product = cosine - on_mean / 2 - float(query @ self.mean)
        squares = np.maximum(1 + float(self.mean @ self.mean) - 2 * on_mean, 0.01)
        return product / np.sqrt(squares) / max(float(np.linalg.norm(query)), 0.01)

    def scores(self, passages: Scan) -> Scores:
        meaning = self.meanings(passages)
        return Scores.highest(
            passages.memory_ids,
            cosine=passages.columns["cosine"],
            meaning=meaning,
            user_meaning=passages.users_only(meaning),
        )


def no_meanings() -> Scores:
    return Scores(np.empty(0, np.int64), {})


async def of_memories(db: Connection, user_id: str, probe: Probe, ids: Collection[int]) -> Scores:
    param = Params()
    source = vectors.of_memories(param, user_id, Embedder.name, ids)
    return probe.scores(await probe.scan(db, param, source))


async def by_meaning(
    database: Database, selection: Selection, probe: Probe, survey: Survey, recipe: Recipe
) -> tuple[Scores, set[int]]:
    """Scores, and the memories that they put forward. After HNSW, few others are scored."""
    async with database.connection() as db:
        if found := await _by_graph(db, selection, probe, survey, recipe):
            scored = found.union(survey.sample)
            return await of_memories(db, selection.user_id, probe, scored), found

    async def exactly(first: int, end: int) -> Scores:
        param = Params()
        source = vectors.in_scope(param, selection, Embedder.name, range(first, end), survey.sample)
        async with database.connection() as db:
            return probe.scores(await probe.scan(db, param, source))

    if survey.selected < recipe.halved_from:
        scores = await exactly(0, _NO_ID)
    else:
        middle = median_low(survey.sample or [0])
        earlier, later = await asyncio.gather(exactly(0, middle), exactly(middle, _NO_ID))
        scores = earlier.joined(later)
    return scores, scores.best(("meaning", "user_meaning"), recipe.per_leg, survey.unselected)


async def _by_graph(
    db: Connection, selection: Selection, probe: Probe, survey: Survey, recipe: Recipe
) -> set[int] | None:
    """Chooses the plan itself: Postgres would use HNSW under a filter that it then starves."""
    if survey.selected < recipe.graph_from:
        return None
    if survey.selected < recipe.graph_share * max(survey.passages, await vectors.index_size(db)):
        return None
    most = recipe.per_leg
    found = await vectors.nearest_by_graph(db, selection, Embedder.name, probe.subject, most)
    # Too few means that the graph's nearest were others' rows, or forgotten ones.
    return found if len(found) >= most // 2 else None
