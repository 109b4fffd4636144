"""The meaning leg: cosines, by an exact scan or of the memories that HNSW finds."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from afterword.db.connection import Connection, Params
from afterword.index import vectors
from afterword.index.scan import Column, Scan, Scores, scan
from afterword.index.selection import Selection
from afterword.index.vector_cache import Rows, VectorCache, read, rows_that_fit
from afterword.inference.runtime import Vector
from afterword.inference.search_models import Embedder
from afterword.recall.recipes import Recipe
from afterword.recall.survey import Survey

# Vectors from each sampled memory that go into the mean, so that one huge log is not all of it.
_MEAN_PASSAGES = 4


@dataclass(frozen=True)
class Probe:
    """A query's vector, as passages are compared with it.

    `meaning` is the cosine once the scope's mean vector is taken from both sides. That removes
    what all of its passages share, which is most of each vector. The query gives up only half
    of it, having lost about as much in `embed_subject`.
    """

    subject: Vector
    mean: Vector
    rows: Rows | None
    model: str = Embedder.name

    async def passages(self, db: Connection, user_id: str, ids: Collection[int]) -> Scan:
        """These memories' passages, with their positions."""
        if self.rows:
            return self.rows.scan(ids, cosine=self.subject, on_mean=self.mean)
        param = Params()
        source = vectors.of_memories(param, user_id, self.model, ids)
        return await self.scan(db, param, source, position="position")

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


@dataclass(frozen=True)
class Field:
    """What a probe will be compared with."""

    mean: Vector | None
    """The sample's mean vector. Early in an import, none of the sample may be embedded."""
    rows: Rows | None = None
    """The scope's vectors, unless they are too many to hold."""
    chosen: list[int] | None = None
    """The memories among those to score, unless it is all."""
    model: str = Embedder.name

    def probe(self, subject: Vector) -> Probe:
        mean = 0 * subject if self.mean is None else self.mean
        return Probe(subject, mean, self.rows, self.model)


def no_meanings() -> Scores:
    return Scores(np.empty(0, np.int64), {})


async def of_memories(db: Connection, user_id: str, probe: Probe, ids: Collection[int]) -> Scores:
    return probe.scores(await probe.passages(db, user_id, ids))


async def lay_out(
    db: Connection, vector_cache: VectorCache, selection: Selection, survey: Survey, recipe: Recipe
) -> Field:
    """All that can be done before the query is embedded."""
    param = Params()
    if survey.scope_count.in_scope >= min(recipe.graph_from, vector_cache.most_rows):
        source = vectors.of_memories(param, selection.user_id, vector_cache.model, survey.sample)
        sample = await read(db, param, f"{source} AND v.position < {_MEAN_PASSAGES}")
        return Field(sample.mean(survey.sample, _MEAN_PASSAGES), model=vector_cache.model)
    rows = await vector_cache.rows(db, selection, survey.scope_count)
    chosen = None
    if selection.narrows:
        chosen = survey.sample + await db.fetchval(
            f"SELECT ARRAY(SELECT m.id FROM memories m WHERE {selection.memories(param)})", *param
        )
    return Field(rows.mean(survey.sample, _MEAN_PASSAGES), rows, chosen, vector_cache.model)


async def by_meaning(
    db: Connection, selection: Selection, field: Field, probe: Probe, survey: Survey, recipe: Recipe
) -> tuple[Scores, set[int]]:
    """Scores, and the memories that they put forward. After HNSW, few others are scored."""
    if field.rows:
        passages = field.rows.scan(field.chosen, cosine=probe.subject, on_mean=probe.mean)
    elif found := await _by_graph(db, selection, probe, survey, recipe):
        return await of_memories(db, selection.user_id, probe, found.union(survey.sample)), found
    else:
        param = Params()
        source = vectors.in_scope(param, selection, probe.model, survey.sample)
        passages = await probe.scan(db, param, source)
    scores = probe.scores(passages)
    return scores, scores.best(("meaning", "user_meaning"), recipe.per_leg, survey.unselected)


async def _by_graph(
    db: Connection, selection: Selection, probe: Probe, survey: Survey, recipe: Recipe
) -> set[int] | None:
    """Chooses the plan itself: Postgres would use HNSW under a filter that it then starves."""
    if survey.selected < min(recipe.graph_from, rows_that_fit(len(probe.subject))):
        return None
    if survey.selected < recipe.graph_share * max(survey.passages, await vectors.index_size(db)):
        return None
    most = recipe.per_leg
    found = await vectors.nearest_by_graph(db, selection, probe.model, probe.subject, most)
    # Too few means that the graph's nearest were others' rows, or forgotten ones.
    return found if len(found) >= most // 2 else None
