"""Routes for overviews and statistics of a user's memory."""

from typing import Annotated

from fastapi import APIRouter, Path, Query

from afterword.api.bodies import JsonRoute
from afterword.api.dependencies import Call, for_user
from afterword.reports import overview, statistics
from afterword.schemas.reports import Brain, ContextSummary, Stats
from afterword.schemas.requests import Name, ProjectRequest

router = APIRouter(tags=["look inside"], route_class=JsonRoute)
UserId = Annotated[Name, Path()]


@router.post("/api/context_summary")
async def context_summary(call: Call, body: overview.SummaryRequest) -> ContextSummary:
    """Returns the strongest memories of each `memory_type`."""
    async with call.database.connection() as db:
        return await overview.context_summary(db, call.scope(body), body, call.show)


@router.get("/api/brain/{user_id:path}")
async def brain(
    call: Call, user_id: UserId, query: Annotated[overview.BrainRequest, Query()]
) -> Brain:
    """Returns the strongest memories of each tier, and their links."""
    async with call.database.connection() as db:
        return await overview.brain(db, call.scope(for_user(user_id, query)), query, call.show)


@router.get("/api/users/{user_id:path}/stats")
async def user_stats(
    call: Call, user_id: UserId, query: Annotated[ProjectRequest, Query()]
) -> Stats:
    """Counts a user's memories by kind, type, tier and level."""
    async with call.database.connection() as db:
        return await statistics.stats(db, call.scope(for_user(user_id, query)))


@router.get("/api/graph/{user_id:path}/stats")
async def graph_stats(
    call: Call, user_id: UserId, query: Annotated[ProjectRequest, Query()]
) -> statistics.GraphStats:
    """Counts a user's links, entities and facts."""
    async with call.database.connection() as db:
        return await statistics.graph_stats(db, call.scope(for_user(user_id, query)))
