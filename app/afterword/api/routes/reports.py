"""Routes for overviews and statistics of a user's memory."""

from fastapi import APIRouter

from afterword.api.bodies import JsonRoute
from afterword.api.dependencies import Call, FromQuery, UserId, for_user
from afterword.reports import errors, file_history, overview, statistics
from afterword.schemas.replies import Page
from afterword.schemas.reports import Brain, ContextSummary, FileHistory, RecurringError, Stats
from afterword.schemas.requests import ProjectRequest

_ERRORS_IN_STATS = 10

router = APIRouter(tags=["look inside"], route_class=JsonRoute)


@router.post("/api/context_summary")
async def context_summary(call: Call, body: overview.SummaryRequest) -> ContextSummary:
    """Returns the strongest memories of each `memory_type`."""
    async with call.database.connection() as db:
        return await overview.context_summary(db, call.scope(body), body, call.show)


@router.get("/api/files/history")
async def history_of_file(call: Call, query: FromQuery[file_history.HistoryRequest]) -> FileHistory:
    """Lists the sessions that changed a file, and the decisions and traps that concern it."""
    async with call.database.connection() as db:
        return await file_history.history(db, call.scope(query), query)


@router.get("/api/brain/{user_id:path}")
async def brain(call: Call, user_id: UserId, query: FromQuery[overview.BrainRequest]) -> Brain:
    """Returns the strongest memories of each tier, and their links."""
    async with call.database.connection() as db:
        return await overview.brain(db, call.scope(for_user(user_id, query)), query, call.show)


@router.get("/api/users/{user_id:path}/stats")
async def user_stats(call: Call, user_id: UserId, query: FromQuery[ProjectRequest]) -> Stats:
    """Counts a user's memories by kind, type, tier and level, and lists recurring errors."""
    scope = call.scope(for_user(user_id, query))
    async with call.database.connection() as db:
        counts, recurring = await statistics.stats(db, scope), await errors.recurring(db, scope)
    first, more = recurring.results[:_ERRORS_IN_STATS], len(recurring.results[_ERRORS_IN_STATS:])
    return counts.model_copy(update={"recurring_errors": first, "more_recurring_errors": more})


@router.get("/api/errors")
async def recurring_errors(call: Call, query: FromQuery[ProjectRequest]) -> Page[RecurringError]:
    """Lists the errors that several sessions met in the latest 2,000 turns, the commonest first."""
    async with call.database.connection() as db:
        return await errors.recurring(db, call.scope(query))


@router.get("/api/graph/{user_id:path}/stats")
async def graph_stats(
    call: Call, user_id: UserId, query: FromQuery[ProjectRequest]
) -> statistics.GraphStats:
    """Counts a user's links, entities and facts."""
    async with call.database.connection() as db:
        return await statistics.graph_stats(db, call.scope(for_user(user_id, query)))
