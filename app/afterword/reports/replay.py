"""Replays a session turn by turn, with the memories that were derived from each."""

from pydantic import BaseModel

from afterword.capture.attribution import pieces_of
from afterword.capture.turns import stored_parts
from afterword.core.errors import NotFound
from afterword.core.ids import MemoryId, number_in
from afterword.core.scope import Scope
from afterword.db.connection import Connection
from afterword.memory import records, views
from afterword.schemas.memories import AnyMemory, Episode, EpisodePart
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
    parts: list[EpisodePart]
    """The turn's parts with each `command` and `error` among them, in the order that they came."""
    derived: list[AnyMemory]
    """The facts, timeline entries and notes that the turn supports, and the pages that it read."""


class Replay(Page[Step]):
    total: int
    start: int
    """How many turns come before this page."""
    previous_cursor: str | None
    around: str | None
    """The turn that the request's `around` leads to, or null if the session has no such turn."""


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
    around = await _turn_among(db, scope, request.around, turn_ids) if request.around else None
    if around and not request.cursor:
        start = turn_ids.index(around.number) // size * size
    shown = await views.view(db, scope, turn_ids[start : start + size])
    turns = [memory for memory in shown if isinstance(memory, Episode)]
    parts = await _parts_of(db, scope, [turn.number for turn in turns])
    derived_ids = [dict.fromkeys([*turn.derived_ids, *turn.page_ids]) for turn in turns]
    wanted_ids = {number_in(id) for ids in derived_ids for id in ids}
    derived = {memory.id: memory for memory in await views.view(db, scope, list(wanted_ids))}
    return Replay(
        results=[
            Step(
                turn=turn,
                parts=parts[turn.number],
                derived=[derived[id] for id in ids if id in derived],
            )
            for turn, ids in zip(turns, derived_ids, strict=True)
            if turn.number in parts
        ],
        cursor=cursor_after(start, size, turn_ids[start:]),
        previous_cursor=make_cursor(max(start - size, 0)) if start else None,
        total=len(turn_ids),
        start=start,
        around=str(around) if around else None,
    )


async def _turn_among(
    db: Connection, scope: Scope, given: str, turn_ids: list[int]
) -> MemoryId | None:
    """Returns the turn that an id leads to, if it is one of these."""
    wanted = records.parse_id(given, "around")
    found, _ = await records.existing(db, scope.user_id, [str(wanted)])
    return next((id for id in found if id.number in turn_ids), None)


async def _parts_of(
    db: Connection, scope: Scope, turn_ids: list[int]
) -> dict[int, list[EpisodePart]]:
    rows = await db.fetch(
        "SELECT memory_id, parts FROM episodes WHERE user_id = $1 AND memory_id = ANY($2)",
        *(scope.user_id, turn_ids),
    )
    return {
        turn_id: list(map(records.shown_part, pieces_of(stored_parts(parts))))
        for turn_id, parts in rows
    }
