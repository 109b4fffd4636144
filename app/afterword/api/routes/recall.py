"""Routes that search, list and fetch memories, sessions and projects."""

from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel, model_validator

from afterword.api.bodies import JsonRoute
from afterword.api.dependencies import Call, ForUser, FromQuery, UserId, for_user
from afterword.memory import lists, projects, records, views
from afterword.recall.pipeline import recall
from afterword.recall.request import RecallRequest
from afterword.reports import replay, sessions
from afterword.reports.search import SearchRequest, search
from afterword.schemas.memories import AnyMemory, Fetched, Listed
from afterword.schemas.recall import Recalled
from afterword.schemas.replies import Limit, Page, page_of
from afterword.schemas.requests import Name, UserRequest
from afterword.schemas.sessions import Outline, Sessions

router = APIRouter(tags=["find"], route_class=JsonRoute)


class InQuery(BaseModel):
    """A mixin for a request whose list fields arrive in the query string."""

    @model_validator(mode="before")
    @classmethod
    def _commas(cls, data: dict[str, Any]) -> dict[str, Any]:
        """Unwrap one-item lists, so that `?tags=a,b` is split at its commas."""
        return {k: v[0] if isinstance(v, list) and len(v) == 1 else v for k, v in data.items()}


class ListQuery(lists.ListRequest, InQuery):
    pass


class SessionsQuery(sessions.SessionsRequest, InQuery):
    pass


class PageQuery(UserRequest):
    limit: Limit = 1000
    cursor: Name | None = None


@router.post("/recall")
@router.post("/api/recall")
async def recall_memories(call: Call, body: RecallRequest) -> Recalled:
    """Returns one ranked list, each result with its best passage, within a token budget."""
    return await recall(call, call.scope(body), body, tracking="quick")


@router.post("/api/recall/tags")
async def recall_by_tags(call: Call, body: lists.TagsRequest) -> Page[Listed]:
    """Lists the memories that have any of these tags, newest first."""
    return await _list(call, body)


@router.post("/api/recall/date")
async def recall_by_date(call: Call, body: lists.DateRequest) -> Page[Listed]:
    """Lists the memories of a period, newest first."""
    return await _list(call, body)


@router.get("/api/list/{user_id:path}")
async def list_memories(call: Call, user_id: UserId, query: FromQuery[ListQuery]) -> Page[Listed]:
    """Lists a user's memories, newest first."""
    return await _list(call, for_user(user_id, query))


@router.post("/api/search/advanced")
async def advanced_search(call: Call, body: SearchRequest) -> Page[Listed]:
    """Lists what the filter selects: by relevance with a `query`, and otherwise newest first."""
    return await search(call, call.scope(body), body)


@router.post("/api/fetch")
async def fetch(call: Call, body: records.FetchRequest) -> Fetched:
    """Returns full memories, with their neighbours' ids. It counts as a use of each."""
    return await views.fetch(call.database, call.scope(body), body)


@router.get("/api/memory/{id}")
async def get_memory(call: Call, id: str, query: ForUser) -> AnyMemory:
    """Returns one memory in full. It does not count as a use."""
    async with call.database.connection() as db:
        return await views.get(db, call.scope(query), id)


@router.get("/api/sessions")
async def list_sessions(call: Call, query: FromQuery[SessionsQuery]) -> Sessions:
    """Lists the sessions that have a turn which the filter selects, the latest first."""
    async with call.database.connection() as db:
        return await sessions.list_sessions(db, call.scope(query), query)


@router.get("/api/sessions/outline")
async def outline_session(call: Call, query: FromQuery[sessions.OutlineRequest]) -> Outline:
    """Returns a session in short: each turn's request and reply, its open todos and its files."""
    async with call.database.connection() as db:
        return await sessions.outline(db, call.scope(query), query)


@router.get("/api/sessions/replay")
async def replay_session(call: Call, query: FromQuery[replay.ReplayRequest]) -> replay.Replay:
    """Returns a session's turns in order, each with the memories that were derived from it."""
    async with call.database.connection() as db:
        return await replay.replay(db, call.scope(query), query)


@router.get("/api/projects")
async def list_projects(call: Call, query: FromQuery[PageQuery]) -> Page[projects.Project]:
    """Lists projects, with their aliases and counts."""
    async with call.database.connection() as db:
        found = await projects.list_projects(db, call.scope(query).user_id)
    return page_of(found, query.limit, query.cursor)


async def _list(call: Call, request: lists.ListRequest) -> Page[Listed]:
    async with call.database.connection() as db:
        return await lists.list_memories(db, call.scope(request), request, call.show)
