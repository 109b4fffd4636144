"""What a scope is like, whatever the question."""

from dataclasses import dataclass

from afterword.db.connection import Connection, Params
from afterword.index import passages
from afterword.index.selection import Selection
from afterword.recall.recipes import Recipe


@dataclass(frozen=True)
class Survey:
    sample: list[int]
    """Memories of the scope that are not derived, whether or not the filter selects them."""
    unselected: list[int]
    """Those of them that it does not."""
    answered: float
    """The share of them that have an assistant's answer."""
    scope_count: passages.ScopeCount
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
        drawn = (
            f"SELECT {columns} FROM memories m WHERE m.user_id = {user} AND NOT m.derived {draw}"
        )
    else:
        drawn = f"""
            SELECT own.* FROM unnest({param(selection.project_ids)}::bigint[]) project, LATERAL (
                SELECT {columns} FROM memories m
                WHERE m.user_id = {user} AND m.project_id = project AND NOT m.derived {draw}
            ) own {draw}
        """
    [(sample, unselected, answered)] = await db.fetch(
        f"""
        WITH sample AS MATERIALIZED ({drawn})
        SELECT ARRAY(SELECT id FROM sample), ARRAY(SELECT id FROM sample WHERE NOT selected), (
            SELECT count(*) FROM sample, LATERAL (
                SELECT FROM passage_terms
                WHERE user_id = {user} AND memory_id = sample.id AND NOT from_user LIMIT 1
            ) answer
        )
        """,
        *param,
    )
    total, scope_count = await passages.count_passages(db, selection)
    size = max(len(sample), 1)
    return Survey(
        sample=sample,
        unselected=unselected,
        answered=answered / size,
        passages=total,
        scope_count=scope_count,
        selected=scope_count.in_scope * max(1 - len(unselected) / size, 1 / recipe.sample),
    )
