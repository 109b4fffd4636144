"""Routes for open loops, scripts and their cues."""

from fastapi import APIRouter
from pydantic import BaseModel

from afterword.api.bodies import JsonRoute
from afterword.api.dependencies import Call, ForUser, FromQuery
from afterword.context import cues
from afterword.core.errors import NotFound
from afterword.intentions import edits, lists, rows, triggers
from afterword.intentions.rows import intention_view
from afterword.lifecycle.forget import ByIds, forget_ids
from afterword.schemas.intentions import Armed, Committed, CueState, Fired, Intention, Resolved
from afterword.schemas.replies import Page
from afterword.schemas.requests import UserRequest
from afterword.schemas.writes import Forgotten
from afterword_hooks.cue_filter import STAMP_PATH

router = APIRouter(tags=["intentions"], route_class=JsonRoute)


class Stamp(BaseModel):
    stamp: str


@router.post("/api/intentions")
async def open_loop(call: Call, body: edits.NewIntention) -> Armed:
    """Opens a loop, or with `name` and `steps` saves a script."""
    return await edits.arm(call.database, call.scope(body), body)


@router.get("/api/intentions")
async def list_intentions(call: Call, query: FromQuery[lists.IntentionsQuery]) -> Page[Intention]:
    """Lists loops and scripts: the due ones first, and then the most salient."""
    async with call.database.connection() as db:
        return await lists.list_intentions(db, call.scope(query), query)


@router.post("/api/intentions/commit")
async def report_commit(call: Call, body: edits.NewCommit) -> Committed:
    """Closes the loops that a commit names, and suggests those that are about its files."""
    return await cues.on_commit(call.database, call.scope(body), body)


@router.get("/api/intentions/{id}")
async def get_intention(call: Call, id: str, query: ForUser) -> Intention:
    """Returns a loop or script with its cues."""
    scope = call.scope(query)
    async with call.database.connection() as db:
        return intention_view(await rows.one(db, scope.user_id, id), scope)


@router.delete("/api/intentions/{id}")
async def forget_intention(call: Call, id: str, query: ForUser) -> Forgotten:
    """Deletes a loop or script for good. To keep a loop in the archive, close it instead."""
    wanted = rows.parse_id(id)
    request = ByIds(ids=[wanted])
    reply = await forget_ids(call.database, call.scope(query), request, call.settings.home)
    if not reply.forgotten:
        raise NotFound(f"id: there is no loop or script {wanted}")
    return reply


@router.post("/api/intentions/{id}/close")
async def close_loop(call: Call, id: str, body: edits.Close) -> Intention:
    """Closes a loop and cancels its cues. The loop stays in the archive."""
    return await edits.close(call.database, call.scope(body), id, body)


@router.post("/api/intentions/{id}/fire")
async def fire_intention(call: Call, id: str, body: UserRequest) -> Intention:
    """Makes a loop or script due until a session has received it."""
    return await triggers.fire_by_hand(call.database, call.scope(body), id)


@router.delete("/api/intentions/{id}/cues/{cue_id}")
async def remove_cue(call: Call, id: str, cue_id: int, query: ForUser) -> Intention:
    """Removes one cue. The loop or script stays."""
    return await edits.remove_cue(call.database, call.scope(query), id, cue_id)


@router.post("/api/cues")
async def add_cues(call: Call, body: edits.NewCues) -> Intention:
    """Gives an open loop or a script more cues."""
    return await edits.add_cues(call.database, call.scope(body), body)


@router.get("/api/cues")
async def list_cues(call: Call, query: FromQuery[lists.CuesQuery]) -> Page[CueState]:
    """Lists cues, each with its state and the time when it is next due."""
    async with call.database.connection() as db:
        return await lists.list_cues(db, call.scope(query), query)


@router.get("/api/cues/files")
async def file_cues(call: Call, query: ForUser) -> lists.FileCues:
    """Lists the paths that cues or notes concern, in all projects. A hook reports no other."""
    async with call.database.connection() as db:
        return await cues.watched_files(db, call.scope(query).user_id)


@router.get(STAMP_PATH)
async def cues_stamp(call: Call) -> Stamp:
    """Returns a stamp that changes whenever `/api/cues/files` may have changed."""
    async with call.database.connection() as db:
        return Stamp(stamp=await lists.stamp(db))


@router.post("/api/cues/resolve")
async def resolve_cues(call: Call, body: triggers.Resolve) -> Resolved:
    """Ends what has expired, and fires what is due."""
    return await cues.resolve(call.database, call.scope(body), body)


@router.post("/api/events")
async def report_event(call: Call, body: triggers.Event) -> Fired:
    """Fires the cues that match an event, each once in a session, and gives what bears on it."""
    return await cues.on_event(call.database, call.scope(body), body)
