"""Memories in order of time, newest first, a page at a time."""

from datetime import UTC, datetime, timedelta
from typing import Annotated

from pydantic import Field

from afterword.core.paging import Limit, Page, make_cursor, read_cursor
from afterword.core.requests import Name, Tags
from afterword.core.scope import Scope
from afterword.db.connection import Connection, Params
from afterword.memory import projects, records
from afterword.memory.filters import DateRange, Filter

_PREVIEW_CHARS = 4_000
_ORIGIN = datetime.min.replace(tzinfo=UTC)
_TICK = timedelta(microseconds=1)


class ListRequest(Filter):
    limit: Limit = 50
    cursor: Name | None = None


class TagsRequest(ListRequest):
    tags: Annotated[Tags, Field(min_length=1)]


class DateRequest(ListRequest, DateRange):
    pass


class Listed(records.Record):
    hook: str | None = None
    type: str | None = None
    truncated: bool
    """Whether `text` is only the start. `fetch` gives all of it."""
    score: float | None = None
    """Set by a search with a query."""

    @classmethod
    def of(cls, memory: records.Memory, score: float | None = None) -> "Listed":
        text = memory.text
        shown = {"text": text[:_PREVIEW_CHARS], "truncated": len(text) > _PREVIEW_CHARS}
        return cls.model_validate(dict(memory) | shown | {"score": score})


async def list_memories(db: Connection, scope: Scope, request: ListRequest) -> Page[Listed]:
    project_ids, hint = await projects.for_reading(db, scope)
    param = Params()
    chosen = request.selection(scope, project_ids).memories(param)
    if request.cursor:
        ticks, number = read_cursor(request.cursor, 2)
        chosen += f" AND (m.at, m.id) < ({param(_ORIGIN + ticks * _TICK)}, {param(number)})"
    rows = await db.fetch(
        f"""
        SELECT m.id, m.at FROM memories m WHERE {chosen}
        ORDER BY m.at DESC, m.id DESC LIMIT {param(request.limit + 1)}
        """,
        *param,
    )
    page = rows[: request.limit]
    memories = await records.load(db, scope.user_id, [row["id"] for row in page])
    cursor = None
    if len(rows) > len(page):
        cursor = make_cursor((page[-1]["at"] - _ORIGIN) // _TICK, page[-1]["id"])
    return Page(results=[Listed.of(memory) for memory in memories], cursor=cursor, hint=hint)


async def count_by_kind(db: Connection, user_id: str) -> dict[str, int]:
    rows = await db.fetch(
        """
        SELECT kind, count(*) FROM memories WHERE user_id = $1 AND superseded_by IS NULL
        GROUP BY kind ORDER BY kind
        """,
        user_id,
    )
    return {row["kind"]: row["count"] for row in rows}
