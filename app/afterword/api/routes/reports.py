"""Routes for overviews and statistics of a user's memory."""

from fastapi import APIRouter

from afterword.api.bodies import JsonRoute
from afterword.api.dependencies import Call, FromQuery, UserId, for_user
from afterword.reports import overview, statistics
from afterword.schemas.reports import Brain, ContextSummary, Stats
from afterword.schemas.requests import ProjectRequest

router = APIRouter(tags=["look inside"], route_class=JsonRoute)


@router.post("/api/context_summary")
async def context_summary(call: Call, body: overview.SummaryRequest) -> ContextSummary:
    """Returns the strongest memories of each `memory_type`."""
    async with call.database.connection() as db:
        return await overview.context_summary(db, call.scope(body), body, call.show)


@router.get("/api/brain/{user_id:path}")
async def brain(call: Call, user_id: UserId, query: FromQuery[overview.BrainRequest]) -> Brain:
    """Returns the strongest memories of each tier, and their links."""
    async with call.database.connection() as db:
        return await overview.brain(db, call.scope(for_user(user_id, query)), query, call.show)


@router.get("/api/users/{user_id:path}/stats")
async def user_stats(call: Call, user_id: UserId, query: FromQuery[ProjectRequest]) -> Stats:
    """Counts a user's memories by kind, type, tier and level."""
    async with call.database.connection() as db:
        return await statistics.stats(db, call.scope(for_user(user_id, query)))


@router.get("/api/graph/{user_id:path}/stats")
async def graph_stats(
    call: Call, user_id: UserId, query: FromQuery[ProjectRequest]
) -> statistics.GraphStats:
    """Counts a user's links, entities and facts."""
    async with call.database.connection() as db:
        return await statistics.graph_stats(db, call.scope(for_user(user_id, query)))
