"""Routes for the strength of memories: uses, pins, merges, levels and summaries."""

from fastapi import APIRouter

from afterword.api.bodies import JsonRoute
from afterword.api.dependencies import Call, ForUser, FromQuery
from afterword.facts import edits
from afterword.lifecycle import merge, sweep
from afterword.memory import views
from afterword.recall.pipeline import recall
from afterword.recall.request import RecallRequest
from afterword.reports import curves, duplicates, statistics
from afterword.reports.duplicates import SimilarRequest, similar
from afterword.schemas.memories import AnyMemory, Similar
from afterword.schemas.recall import Recalled
from afterword.schemas.replies import Page
from afterword.schemas.requests import UserRequest
from afterword.schemas.writes import Consolidated, Decayed, Merged
from afterword.summaries import consolidation, levels

router = APIRouter(tags=["learn"], route_class=JsonRoute)


class DecayRequest(UserRequest):
    dry_run: bool = False


@router.post("/api/retrieve/tracked")
async def retrieve_tracked(call: Call, body: RecallRequest) -> Recalled:
    """Searches as `/recall` does, but writes the `tracking_id` to disk before it replies."""
    return await recall(call, call.scope(body), body, tracking="durable")


@router.post("/api/memory/{id}/recall")
async def use_memory(call: Call, id: str, body: UserRequest) -> AnyMemory:
    """Counts a use, which brings the memory back to its full strength."""
    return await views.use(call.database, call.scope(body), id)


@router.post("/api/memory/{id}/pin")
async def pin_memory(call: Call, id: str, body: edits.Pin) -> AnyMemory:
    """Keeps a memory from fading, from being superseded, and from a forget by age or importance."""
    return await edits.pin(call.database, call.scope(body), id, body)


@router.post("/api/memory/{id}/similar")
async def similar_memories(call: Call, id: str, body: SimilarRequest) -> Page[Similar]:
    """Lists the memories of the same kind that are most similar to this one."""
    return await similar(call, call.scope(body), id, body)


@router.post("/api/memory/{id}/merge")
async def merge_memory(call: Call, id: str, body: merge.MergeRequest) -> Merged:
    """Merges a memory into `into`. It keeps its text at L4, and a search for that finds `into`."""
    return await merge.merge(call.database, call.models.llm, call.scope(body), id, body)


@router.post("/api/memory/{id}/unmerge")
async def unmerge_memory(call: Call, id: str, body: UserRequest) -> Merged:
    """Undoes a memory's merge."""
    return await merge.unmerge(call.database, call.scope(body), id)


@router.get("/api/duplicates")
async def near_duplicates(
    call: Call, query: FromQuery[duplicates.DuplicatesRequest]
) -> Page[duplicates.Pair]:
    """Lists pairs of notes that may say the same, the most similar first."""
    return await duplicates.duplicates(call, call.scope(query), query)


@router.get("/api/merges")
async def list_merges(
    call: Call, query: FromQuery[duplicates.MergesRequest]
) -> Page[duplicates.Pair]:
    """Lists each memory that was merged away, with the one that stayed."""
    async with call.database.connection() as db:
        return await duplicates.merges(db, call.scope(query), query)


@router.get("/api/memory/{id}/curve")
async def decay_curve(call: Call, id: str, query: ForUser) -> curves.Curve:
    """Returns a memory's salience and level from its last use on, if it is not used again."""
    async with call.database.connection() as db:
        return await curves.curve(db, call.scope(query), id)


@router.get("/api/memory/{id}/levels")
async def get_levels(call: Call, id: str, query: ForUser) -> levels.Levels:
    """Returns the shorter texts that are shown for a memory as it fades."""
    async with call.database.connection() as db:
        return await levels.levels_of(db, call.scope(query), id, has_llm=call.has_llm)


@router.put("/api/memory/{id}/levels")
async def give_levels(call: Call, id: str, body: levels.GivenLevels) -> levels.Levels:
    """Sets the shorter texts that are shown for a memory, in place of the summariser's."""
    return await levels.give(call.database, call.scope(body), id, body)


@router.post("/api/consolidate")
async def consolidate(call: Call, body: consolidation.ConsolidateRequest) -> Consolidated:
    """Condenses old turns, by session, into summaries. The turns stay."""
    scope = call.scope(body)
    return await consolidation.consolidate(call.database, scope, body, has_llm=call.has_llm)


@router.post("/api/decay")
async def decay(call: Call, body: DecayRequest) -> Decayed:
    """Runs the sweep now, and says how far the user's memories have faded."""
    scope = call.settings.scope(call.scope(body).user_id, call.clock())
    swept = await sweep.sweep(call.database, scope, dry_run=body.dry_run)
    async with call.database.connection() as db:
        stats = await statistics.stats(db, scope)
    return Decayed(
        **dict(swept),
        by_level=stats.by_level,
        by_tier=stats.by_tier,
        half_life_days=call.settings.half_life_days,
    )
