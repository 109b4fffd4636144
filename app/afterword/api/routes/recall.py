"""Routes that read."""

from typing import Annotated, Any

from fastapi import APIRouter, Path, Query
from pydantic import BaseModel, model_validator

from afterword.api.bodies import JsonRoute
from afterword.api.dependencies import Call, ForUser, for_user
from afterword.memory import lists, projects, records, views
from afterword.recall.pipeline import recall
from afterword.recall.request import RecallRequest
from afterword.reports import sessions
from afterword.reports.search import SearchRequest, search
from afterword.schemas.memories import AnyMemory, Fetched, Listed
from afterword.schemas.recall import Recalled
from afterword.schemas.replies import Limit, Page, page_of
from afterword.schemas.requests import Name, UserRequest

router = APIRouter(tags=["find"], route_class=JsonRoute)


class InQuery(BaseModel):
    """For a request with lists that comes in a URL."""

    @model_validator(mode="before")
    @classmethod
    def _commas(cls, data: dict[str, Any]) -> dict[str, Any]:
        """`?tags=a,b` arrives as a list of one text."""
        return {k: v[0] if isinstance(v, list) and len(v) == 1 else v for k, v in data.items()}


class ListQuery(lists.ListRequest, InQuery):
    pass


class PageQuery(UserRequest):
    limit: Limit = 1000
    cursor: Name | None = None


@router.post("/recall")
@router.post("/api/recall")
async def recall_memories(call: Call, body: RecallRequest) -> Recalled:
    """One ranked list, each result with its best passage, within a token budget."""
    return await recall(call, call.scope(body), body, tracking="quick")


@router.post("/api/recall/tags")
async def recall_by_tags(call: Call, body: lists.TagsRequest) -> Page[Listed]:
    """The memories that have any of these tags, newest first."""
    return await _list(call, body)


@router.post("/api/recall/date")
async def recall_by_date(call: Call, body: lists.DateRequest) -> Page[Listed]:
    """The memories of a period, newest first."""
    return await _list(call, body)


@router.get("/api/list/{user_id:path}")
async def list_memories(
    call: Call, user_id: Annotated[Name, Path()], query: Annotated[ListQuery, Query()]
) -> Page[Listed]:
    """Newest first."""
    return await _list(call, for_user(user_id, query))


@router.post("/api/search/advanced")
async def advanced_search(call: Call, body: SearchRequest) -> Page[Listed]:
    """The filter as a list: by relevance with a `query`, and newest first without one."""
    return await search(call, call.scope(body), body)


@router.post("/api/fetch")
async def fetch(call: Call, body: records.FetchRequest) -> Fetched:
    """Whole memories, with their neighbours' ids. It counts as a use of each."""
    return await views.fetch(call.database, call.scope(body), body)


@router.get("/api/memory/{id}")
async def get_memory(call: Call, id: str, query: ForUser) -> AnyMemory:
    """One memory whole. Looking counts as no use."""
    async with call.database.connection() as db:
        return await views.get(db, call.scope(query), id)


@router.get("/api/sessions")
async def list_sessions(call: Call, query: Annotated[ListQuery, Query()]) -> Page[sessions.Session]:
    """The latest to end comes first."""
    async with call.database.connection() as db:
        return await sessions.list_sessions(db, call.scope(query), query)


@router.get("/api/sessions/replay")
async def replay_session(
    call: Call, query: Annotated[sessions.ReplayRequest, Query()]
) -> sessions.Replay:
    """A session's turns in order, each with what came of it."""
    async with call.database.connection() as db:
        return await sessions.replay(db, call.scope(query), query)


@router.get("/api/projects")
async def list_projects(call: Call, query: Annotated[PageQuery, Query()]) -> Page[projects.Project]:
    """With their aliases and counts."""
    async with call.database.connection() as db:
        found = await projects.list_projects(db, call.scope(query).user_id)
    return page_of(found, query.limit, query.cursor)


async def _list(call: Call, request: lists.ListRequest) -> Page[Listed]:
    async with call.database.connection() as db:
        return await lists.list_memories(db, call.scope(request), request, call.show)
