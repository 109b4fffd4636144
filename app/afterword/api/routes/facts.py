"""Routes for facts and the timeline."""

from fastapi import APIRouter

from afterword.api.bodies import JsonRoute
from afterword.api.dependencies import Call, FromQuery
from afterword.facts import timeline as entries
from afterword.reports import facts
from afterword.reports.timeline import Timeline, TimelineRequest, timeline
from afterword.schemas.memories import Fact
from afterword.schemas.replies import Page
from afterword.schemas.requests import ProjectRequest

router = APIRouter(tags=["knowledge"], route_class=JsonRoute)


@router.get("/api/facts")
async def list_facts(call: Call, query: FromQuery[facts.FactsRequest]) -> Page[Fact]:
    """Lists the facts that are true now or `as_of` a time, optionally as `known_at` a time."""
    async with call.database.connection() as db:
        return await facts.list_facts(db, call.scope(query), query)


@router.get("/api/facts/span")
async def span_of_facts(call: Call, query: FromQuery[ProjectRequest]) -> facts.Span:
    """Says how far back `as_of` can find any fact."""
    async with call.database.connection() as db:
        return await facts.span(db, call.scope(query))


@router.post("/api/timeline")
async def add_to_timeline(call: Call, body: entries.TimelineWrite) -> entries.AddedEntries:
    """Stores dated events, such as commits."""
    return await entries.add(call.database, call.scope(body), body)


@router.post("/api/recall/timeline")
async def recall_timeline(call: Call, body: TimelineRequest) -> Timeline:
    """Lists dated events, the earliest first."""
    return await timeline(call, call.scope(body), body)
