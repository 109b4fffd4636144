"""What a scope is like, whatever the question."""

from dataclasses import dataclass

import numpy as np

from afterword.db.connection import Connection, Params
from afterword.index import passages
from afterword.index.selection import Selection
from afterword.inference.local import Embedder, Vector
from afterword.recall.recipes import Recipe

# Vectors from each sampled memory that go into the mean, so that one huge log is not all of it.
_MEAN_PASSAGES = 4


@dataclass(frozen=True)
class Survey:
    sample: list[int]
    """Memories of the scope, whether or not the filter selects them."""
    unselected: list[int]
    """Those of them that it does not."""
    answered: float
    """The share of them that have an assistant's answer."""
    mean: Vector | None
    """Their mean vector, if any of them is embedded."""
    passages: int
    """All of the user's."""
    selected: float
    """About how many of those the filter selects."""


async def survey(db: Connection, selection: Selection, recipe: Recipe) -> Survey:
    param = Params()
    user = param(selection.user_id)
    # A random uuid orders the rows, so the sample is fair and the same from call to call.
    draw = f"ORDER BY uuid LIMIT {param(recipe.sample)}"
    columns = f"m.id, m.uuid, ({selection.memories(param)}) IS TRUE AS selected"
    if selection.project_ids is None:
        drawn = f"SELECT {columns} FROM memories m WHERE m.user_id = {user} {draw}"
    else:
        drawn = f"""
            SELECT own.* FROM unnest({param(selection.project_ids)}::bigint[]) project, LATERAL (
                SELECT {columns} FROM memories m
                WHERE m.user_id = {user} AND m.project_id = project {draw}
            ) own {draw}
        """
    [(sample, unselected, answered, total, vectors)] = await db.fetch(
        f"""
        WITH sample AS MATERIALIZED ({drawn})
        SELECT ARRAY(SELECT id FROM sample), ARRAY(SELECT id FROM sample WHERE NOT selected), (
            SELECT count(*) FROM sample, LATERAL (
                SELECT FROM passage_terms
                WHERE user_id = {user} AND memory_id = sample.id AND NOT from_user LIMIT 1
            ) answer
        -- pgvector's avg() takes four times as long as this sum.
        ), sum(v.embedding::vector), count(*)
        FROM sample, LATERAL (
            SELECT embedding FROM passage_vectors
            WHERE user_id = {user} AND memory_id = sample.id AND model = {param(Embedder.name)}
            ORDER BY position LIMIT {_MEAN_PASSAGES}
        ) v
        """,
        *param,
    )
    counts = await passages.counts(db, selection.user_id)
    in_scope = sum(counts.get(project, 0) for project in selection.project_ids or counts)
    size = max(len(sample), 1)
    return Survey(
        sample=sample,
        unselected=unselected,
        answered=answered / size,
        mean=total.to_numpy().astype(np.float32) / vectors if vectors else None,
        passages=sum(counts.values()),
        selected=in_scope * max(1 - len(unselected) / size, 1 / recipe.sample),
    )
