"""Shows the strongest memories by type or by tier, each shortened to its level."""

from collections import defaultdict
from typing import Annotated, get_args

from pydantic import Field

from afterword.core.scope import Scope
from afterword.db.connection import Connection, Params
from afterword.facts.ledger import STILL_HOLDS
from afterword.facts.shadows import shadowed
from afterword.index.selection import LISTED, Selection
from afterword.memory import projects, views
from afterword.memory.filters import Filter
from afterword.memory.importance import MemoryType
from afterword.memory.lists import Show
from afterword.memory.views import link_view
from afterword.reports.statistics import stats
from afterword.schemas.memories import Listed
from afterword.schemas.reports import Brain, BrainLink, ContextSummary
from afterword.schemas.requests import ProjectRequest
from afterword.strength import links, scores, sql


class SummaryRequest(Filter):
    max_items: Annotated[int, Field(ge=1, le=100)] = 5
    """The most memories of each type."""


class BrainRequest(ProjectRequest):
    limit: Annotated[int, Field(ge=0, le=500)] = 20
    """The most memories of each tier."""


async def context_summary(
    db: Connection, scope: Scope, request: SummaryRequest, show: Show
) -> ContextSummary:
    project_ids, hint = await projects.for_reading(db, scope)
    selection, param = request.selection(scope, project_ids), Params()
    chosen = selection.memories(param)
    chosen += f" AND m.id <> ALL({param(await shadowed(db, selection, 'note'))}::bigint[])"
    if not request.kinds:
        # As on the board, a third party's text is given only to who asks.
        chosen += f" AND {LISTED} AND m.kind <> 'web' AND {STILL_HOLDS}"
    total, groups = await _strongest(
        db, scope, param, chosen, "m.memory_type", request.max_items, show
    )
    by_type = {name: groups[name] for name in get_args(MemoryType)}
    return ContextSummary(total=total, by_type=by_type, hint=hint)


async def brain(db: Connection, scope: Scope, request: BrainRequest, show: Show) -> Brain:
    project_ids, _ = await projects.for_reading(db, scope)
    param = Params()
    chosen = f"{Selection(scope.user_id, project_ids).memories(param)} AND {LISTED}"
    tier = await scores.tier(db, param, scope)
    _, tiers = await _strongest(db, scope, param, chosen, tier, request.limit, show)
    shown = {memory.number: memory.id for group in tiers.values() for memory in group}
    linked = [
        BrainLink(source=shown[near.of], **dict(link_view(near)))
        for near in await links.neighbours(db, scope, shown)
        if near.id.number not in shown or near.of < near.id.number
    ]
    return Brain(
        working=tiers["working"],
        session=tiers["session"],
        long_term=tiers["long_term"],
        links=linked,
        stats=await stats(db, scope),
    )


async def _strongest(
    db: Connection, scope: Scope, param: Params, chosen: str, group: str, most: int, show: Show
) -> tuple[int, dict[str, list[Listed]]]:
    """Returns the total, and each group's strongest memories. `chosen` and `group` are SQL."""
    rows = await db.fetch(
        f"""
        SELECT name, count(*),
               (array_agg(id ORDER BY strength DESC, at DESC, id DESC))[:{param(most)}::integer]
        FROM (
            SELECT m.id, m.at, {group} AS name, {sql.strength(param, scope)} AS strength
            FROM memories m WHERE {chosen}
        ) scored GROUP BY name ORDER BY max(strength) DESC
        """,
        *param,
    )
    names = {memory_id: row[0] for row in rows for memory_id in row[2]}
    groups = defaultdict(list)
    for item in await show(db, scope, await views.view(db, scope, list(names))):
        faded = {"text": item.shown, "truncated": item.shown != item.text} if item.shown else {}
        groups[names[item.number]].append(item.model_copy(update=faded))
    return sum(row[1] for row in rows), groups
