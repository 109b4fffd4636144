"""Counts what a user's memory holds, and how it is linked."""

from collections import Counter
from typing import Any, get_args

from pydantic import BaseModel

from afterword.core.scope import Scope
from afterword.db.connection import Connection, Params, Row
from afterword.index.selection import LISTED, Selection
from afterword.memory import projects
from afterword.memory.feedback import Outcome
from afterword.memory.importance import category
from afterword.schemas.memories import Category, Tier
from afterword.schemas.replies import left_out_if
from afterword.schemas.reports import Stats
from afterword.strength import link_rules, links, scores, sql
from afterword.strength.decay import LEVELS

_TOP_ENTITIES = 20


class NamedEntity(BaseModel):
    name: str
    kind: str
    memories: int


class GraphStats(BaseModel):
    user_id: str
    links: int
    permanent_links: int
    linked_memories: int
    average_weight: float | None
    entities: int
    facts: int
    """The number of facts that hold now."""
    top_entities: list[NamedEntity]
    hint: str | None = left_out_if(None)


async def stats(db: Connection, scope: Scope) -> Stats:
    project_ids, hint = await projects.for_reading(db, scope)
    selection = Selection(scope.user_id, project_ids, folded_too=True)
    param = Params()
    rows = await db.fetch(
        f"""
        SELECT {LISTED} AS listed, m.kind, m.memory_type,
               {category(param(scope.user_id))} AS category,
               {sql.level(param, scope)} AS level,
               {await scores.tier(db, param, scope)} AS tier,
               count(*), count(m.pinned_at) AS pinned, sum(m.uses) AS uses,
               sum(m.importance) AS importance,
               sum({sql.salience(param, scope)}) AS salience,
               min(m.at), max(m.at)
        FROM memories m WHERE {selection.memories(param)} GROUP BY 1, 2, 3, 4, 5, 6
        """,
        *param,
    )
    listed = [row for row in rows if row["listed"]]
    total, by_level = sum(row["count"] for row in listed), _counts(listed, "level")

    def average(column: str) -> float | None:
        return round(sum(row[column] for row in listed) / total, 3) if total else None

    return Stats(
        user_id=scope.user_id,
        total=total,
        by_kind=dict(_counts(rows, "kind").most_common()),
        by_type=dict(_counts(listed, "memory_type").most_common()),
        by_category=dict.fromkeys(get_args(Category), 0) | _counts(listed, "category"),
        by_tier=dict.fromkeys(get_args(Tier), 0) | _counts(listed, "tier"),
        by_level={name: by_level[number] for number, name in enumerate(LEVELS)},
        pinned=sum(row["pinned"] for row in listed),
        uses=sum(row["uses"] for row in listed),
        average_importance=average("importance"),
        average_salience=average("salience"),
        oldest_at=min((row["min"] for row in listed), default=None),
        newest_at=max((row["max"] for row in listed), default=None),
        feedback=dict.fromkeys(get_args(Outcome), 0) | await _verdicts(db, selection),
        hint=hint,
    )


async def graph_stats(db: Connection, scope: Scope) -> GraphStats:
    project_ids, hint = await projects.for_reading(db, scope)
    param = Params()
    chosen = Selection(scope.user_id, project_ids, folded_too=True).memories(param)
    [row] = await db.fetch(
        f"""
        WITH chosen AS (SELECT m.id, m.kind, {LISTED} AS listed FROM memories m WHERE {chosen}),
        alive AS (
            SELECT low_id, high_id, uses, {links.weight(param, scope)} AS weight FROM links l
            WHERE {links.alive(param, scope)}
              AND (low_id IN (SELECT id FROM chosen) AND high_id IN (SELECT id FROM chosen)) IS TRUE
        ),
        named AS (
            SELECT mode() WITHIN GROUP (ORDER BY name) AS name,
                   mode() WITHIN GROUP (ORDER BY kind) AS kind, count(*) AS memories
            FROM mentions WHERE user_id = {param(scope.user_id)}
              AND (memory_id IN (SELECT id FROM chosen WHERE listed)) IS TRUE
            GROUP BY entity
        )
        SELECT count(*) AS links,
               count(*) FILTER (WHERE uses >= {link_rules.PERMANENT_USES}) AS permanent_links,
               round(avg(weight)::numeric, 3) AS average_weight,
               (SELECT count(DISTINCT id) FROM alive, unnest(ARRAY[low_id, high_id]) id)
                   AS linked_memories,
               (SELECT count(*) FROM named) AS entities,
               (SELECT count(*) FROM chosen WHERE kind = 'fact') AS facts,
               ARRAY(SELECT to_json(named)::text FROM named ORDER BY memories DESC, name
                     LIMIT {_TOP_ENTITIES}) AS top
        FROM alive
        """,
        *param,
    )
    top = list(map(NamedEntity.model_validate_json, row["top"]))
    return GraphStats.model_validate(
        dict(row) | {"user_id": scope.user_id, "top_entities": top, "hint": hint}
    )


def _counts(groups: list[Row], column: str) -> Counter[Any]:
    counts = Counter[Any]()
    for group in groups:
        counts[group[column]] += group["count"]
    return counts


async def _verdicts(db: Connection, selection: Selection) -> dict[str, int]:
    param = Params()
    rows = await db.fetch(
        f"""
        SELECT f.outcome, count(*)
        FROM feedback f JOIN memories m ON (m.user_id, m.id) = (f.user_id, f.memory_id)
        WHERE {selection.scope(param, "m")} GROUP BY 1
        """,
        *param,
    )
    return {row[0]: row[1] for row in rows}
