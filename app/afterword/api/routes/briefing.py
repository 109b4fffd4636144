"""Routes for a project's briefing."""

from fastapi import APIRouter

from afterword.api.bodies import JsonRoute
from afterword.api.dependencies import Call, FromQuery
from afterword.api.routes.context import Markdown
from afterword.context import briefing
from afterword.schemas.briefing import BriefItem, SharedBrief
from afterword.schemas.replies import Page
from afterword.schemas.requests import ProjectRequest

router = APIRouter(tags=["knowledge"], route_class=JsonRoute)


@router.get("/api/brief", response_class=Markdown)
async def brief(call: Call, query: FromQuery[ProjectRequest]) -> str:
    """Returns the project's rules, decisions, traps and facts. It is empty if there are none."""
    async with call.database.connection() as db:
        return await briefing.markdown(db, call.scope(query))


@router.get("/api/brief/items")
async def brief_items(call: Call, query: FromQuery[briefing.ItemsRequest]) -> Page[BriefItem]:
    """Lists the briefing's items with their quotes: by kind, pinned and most confirmed first."""
    async with call.database.connection() as db:
        return await briefing.list_items(db, call.scope(query), query)


@router.post("/api/brief/files")
async def brief_for_files(call: Call, body: briefing.WriteRequest) -> SharedBrief:
    """Returns the project's own items for these files, which a later forget of one then names."""
    return await briefing.for_files(call.database, call.scope(body), body)
