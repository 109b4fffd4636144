"""Lists memories newest first, a page at a time, and counts them by kind and by source."""

from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime
from typing import Annotated

from pydantic import BaseModel, Field

from afterword.core.scope import Scope
from afterword.core.times import TICK
from afterword.db.connection import Connection, Params
from afterword.index.selection import LISTED, Selection
from afterword.memory import projects, views
from afterword.memory.filters import DateRange, Filter
from afterword.schemas.memories import AnyMemory, Listed
from afterword.schemas.replies import Limit, Page, make_cursor, read_cursor
from afterword.schemas.requests import Name, Tags

_ORIGIN = datetime.min.replace(tzinfo=UTC)


class ListRequest(Filter):
    limit: Limit = 50
    cursor: Name | None = None


class TagsRequest(ListRequest):
    tags: Annotated[Tags, Field(min_length=1)]


class DateRequest(ListRequest, DateRange):
    pass


class Source(BaseModel):
    source: str
    turns: int
    last_captured: datetime
    last_at: datetime
    """When its latest turn was said."""


Show = Callable[[Connection, Scope, Sequence[AnyMemory]], Awaitable[list[Listed]]]
"""A function that makes the items of a list, each with the text of its level."""


async def list_memories(
    db: Connection, scope: Scope, request: ListRequest, show: Show | None = None
) -> Page[Listed]:
    page = await full_page(db, scope, request)
    results = await show(db, scope, page.results) if show else list(map(Listed.of, page.results))
    return Page(results=results, cursor=page.cursor, hint=page.hint)


async def full_page(db: Connection, scope: Scope, request: ListRequest) -> Page[AnyMemory]:
    """Returns a page of full records, where `list_memories` cuts their texts short."""
    project_ids, hint = await projects.for_reading(db, scope)
    param = Params()
    chosen = _chosen(param, request.selection(scope, project_ids), request.cursor)
    rows = await db.fetch(
        f"""
        SELECT m.id, m.at FROM memories m WHERE {chosen}
        ORDER BY m.at DESC, m.id DESC LIMIT {param(request.limit + 1)}
        """,
        *param,
    )
    page = rows[: request.limit]
    memories = await views.view(db, scope, [row["id"] for row in page])
    cursor = None
    if len(rows) > len(page):
        cursor = make_cursor((page[-1]["at"] - _ORIGIN) // TICK, page[-1]["id"])
    return Page(results=memories, cursor=cursor, hint=hint)


async def count(db: Connection, scope: Scope, request: ListRequest) -> int:
    """Counts the memories on all the pages from the request's cursor on."""
    project_ids, _ = await projects.for_reading(db, scope)
    param = Params()
    chosen = _chosen(param, request.selection(scope, project_ids), request.cursor)
    return int(await db.fetchval(f"SELECT count(*) FROM memories m WHERE {chosen}", *param))


def _chosen(param: Params, selection: Selection, cursor: str | None) -> str:
    chosen = selection.memories(param)
    if not selection.kinds:
        chosen += f" AND {LISTED}"
    if cursor:
        ticks, last_id = read_cursor(cursor, 2)
        chosen += f" AND (m.at, m.id) < ({param(_ORIGIN + ticks * TICK)}, {param(last_id)})"
    return chosen


async def count_by_kind(db: Connection, user_id: str) -> dict[str, int]:
    rows = await db.fetch(
        """
        SELECT kind, count(*) FROM memories WHERE user_id = $1 AND superseded_by IS NULL
        GROUP BY kind ORDER BY kind
        """,
        user_id,
    )
    return {row["kind"]: row["count"] for row in rows}


async def list_sources(db: Connection, user_id: str) -> list[Source]:
    rows = await db.fetch(
        """
        SELECT e.source, count(*) AS turns, max(m.updated_at) AS last_captured, max(m.at) AS last_at
        FROM episodes e JOIN memories m ON (m.user_id, m.id) = (e.user_id, e.memory_id)
        WHERE e.user_id = $1 GROUP BY 1 ORDER BY 1
        """,
        user_id,
    )
    return [Source(**row) for row in rows]
