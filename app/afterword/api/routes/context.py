"""Routes that an agent's hooks and capture tools call."""

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse

from afterword.api.bodies import JsonRoute
from afterword.api.dependencies import Call, FromQuery
from afterword.api.routes.recall import ListQuery
from afterword.context.board import BoardRequest, board
from afterword.context.prompt_request import PromptRequest
from afterword.context.prompts import Reminders, remind
from afterword.memory import fragments
from afterword.schemas.replies import Page

router = APIRouter(tags=["session"], route_class=JsonRoute)


class Markdown(PlainTextResponse):
    media_type = "text/markdown"


@router.get("/context", response_class=Markdown)
@router.get("/api/context", response_class=Markdown)
async def context(call: Call, query: FromQuery[BoardRequest]) -> str:
    """Returns the board for a new session. It is empty if there is nothing to say."""
    async with call.database.connection() as db:
        return await board(db, call.settings, call.scope(query), query)


@router.post("/api/recall/prompt")
async def recall_for_prompt(call: Call, body: PromptRequest) -> Reminders:
    """Returns the memories worth adding to a prompt: at most three, and often none."""
    return await remind(call, call.scope(body), body)


@router.post("/api/fragments")
async def save_fragment(call: Call, body: fragments.NewFragment) -> fragments.SavedFragment:
    """Stores one message as a fragment, for an agent that has no hooks."""
    return await fragments.save(call.database, call.scope(body), body)


@router.get("/api/fragments")
async def recent_fragments(call: Call, query: FromQuery[ListQuery]) -> Page[fragments.Recent]:
    """Lists fragments and turns, newest first, each with what it replies to."""
    async with call.database.connection() as db:
        return await fragments.recent(db, call.scope(query), query)
