"""Replays a session turn by turn, with the memories that were derived from each."""

from pydantic import BaseModel

from afterword.core.errors import NotFound
from afterword.core.ids import number_in
from afterword.core.scope import Scope
from afterword.db.connection import Connection
from afterword.memory import records, views
from afterword.schemas.memories import AnyMemory, Episode
from afterword.schemas.replies import Limit, Page, cursor_after, make_cursor, offset_of
from afterword.schemas.requests import Name, UserRequest


class ReplayRequest(UserRequest):
    session_id: Name
    around: Name | None = None
    """A turn's id. Without a cursor, the page is the one that has it."""
    limit: Limit = 50
    cursor: Name | None = None


class Step(BaseModel):
    turn: Episode
    derived: list[AnyMemory]
    """The facts, timeline entries and notes that the turn supports, and the pages that it read."""


class Replay(Page[Step]):
    total: int
    start: int
    """How many turns come before this page."""
    previous_cursor: str | None


async def replay(db: Connection, scope: Scope, request: ReplayRequest) -> Replay:
    """Returns a page of a session's turns, oldest first. That counts as no use of them."""
    rows = await db.fetch(
        """
        SELECT id FROM memories WHERE user_id = $1 AND session_id = $2 AND kind = 'episode'
        ORDER BY at, id
        """,
        *(scope.user_id, request.session_id),
    )
    if not (turn_ids := [row[0] for row in rows]):
        raise NotFound("session_id: there is no such session")
    start, size = offset_of(request.cursor), request.limit
    if request.around and not request.cursor:
        wanted = records.parse_id(request.around, "around").number
        start = turn_ids.index(wanted) // size * size if wanted in turn_ids else 0
    shown = await views.view(db, scope, turn_ids[start : start + size])
    turns = [memory for memory in shown if isinstance(memory, Episode)]
    derived_ids = [dict.fromkeys([*turn.derived_ids, *turn.page_ids]) for turn in turns]
    wanted_ids = {number_in(id) for ids in derived_ids for id in ids}
    derived = {memory.id: memory for memory in await views.view(db, scope, list(wanted_ids))}
    return Replay(
        results=[
            Step(turn=turn, derived=[derived[id] for id in ids if id in derived])
            for turn, ids in zip(turns, derived_ids, strict=True)
        ],
        cursor=cursor_after(start, size, turn_ids[start:]),
        previous_cursor=make_cursor(max(start - size, 0)) if start else None,
        total=len(turn_ids),
        start=start,
    )
