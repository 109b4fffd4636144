"""Routes by which any model reads the turns for what is worth keeping."""

from fastapi import APIRouter

from afterword.api.bodies import JsonRoute
from afterword.api.dependencies import Call
from afterword.distilling import batches, items, jobs
from afterword.schemas.distilling import Batch, Distilled, Released

router = APIRouter(tags=["knowledge"], route_class=JsonRoute)


@router.post("/api/distil/next")
async def next_batch(call: Call, body: batches.NextRequest) -> Batch:
    """Leases the project's oldest unread turns for 15 minutes, as a digest for a model to read."""
    return await batches.next_batch(call.database, call.settings, call.scope(body), body)


@router.post("/api/distil")
async def store_items(call: Call, body: items.ReplyRequest) -> Distilled:
    """Checks the items that a model found in a batch, and stores those that its turns bear out."""
    return await items.store_reply(call.database, call.scope(body), body)


@router.post("/api/distil/release")
async def release_batch(call: Call, body: batches.ReleaseRequest) -> Released:
    """Gives a batch's turns back unread."""
    return await batches.release(call.database, call.scope(body), body)


@router.post("/api/extract")
async def extract(call: Call, body: jobs.ExtractRequest) -> jobs.Queued:
    """Queues the selected unread turns for the server's own LLM to distil."""
    return await jobs.queue(call.database, call.models, call.scope(body), body)
