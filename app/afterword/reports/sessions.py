"""Lists sessions, each with what was asked and what came of it, and outlines one."""

import asyncio
import posixpath
import re
from dataclasses import replace
from typing import Annotated, NamedTuple

from pydantic import Field

from afterword.core.errors import Invalid, NotFound
from afterword.core.ids import MemoryId
from afterword.core.scope import Scope
from afterword.core.times import TICK
from afterword.db.connection import Connection, Params, Row
from afterword.extraction.english import dates
from afterword.index.selection import Selection
from afterword.memory import branches, projects
from afterword.memory.lists import ListRequest
from afterword.reports import exchanges
from afterword.reports.exchanges import TURNS, Exchange
from afterword.schemas.replies import Limit, make_cursor, offset_of
from afterword.schemas.requests import Name, PathText, UserRequest
from afterword.schemas.sessions import Outline, OutlinedTurn, Session, Sessions
from afterword.text import gists

_TITLE_CHARS = 200
_OUTCOME_CHARS = 300
_CLOSING_TURNS = 5
_ASKED_CHARS = 200
_ANSWERED_CHARS = 300
_LAST_ANSWER_CHARS = 1_000
_DONE = "[x]"
_SCRATCH = re.compile(r"^(?:/private)?/(?:tmp|var/folders)/|(?:^|/)\.(?!git(?:hub|lab)/)[^/]+/")


class Todos(NamedTuple):
    lines: list[str]
    turn_id: MemoryId | None
    """The turn that last wrote the list."""


class SessionsRequest(ListRequest):
    since: Name | None = None
    """A time, a date, or words such as `yesterday`, `last week`, `Monday` or `3 days ago`."""
    until: Name | None = None
    """The same. It includes the day, week or month that it names."""
    branch: PathText | None = None
    """A branch's name or, if no branch has that name, a part of one."""


class OutlineRequest(UserRequest):
    session_id: Name
    limit: Limit = 30
    offset: Annotated[int, Field(ge=0, le=10**9)] = 0
    """How many turns to skip."""


async def list_sessions(db: Connection, scope: Scope, request: SessionsRequest) -> Sessions:
    """Lists the sessions that have a turn which the filter selects, the latest such turn first."""
    project_ids, hint = await projects.for_reading(db, scope)
    period = {name: _in_figures(scope, name, getattr(request, name)) for name in ("since", "until")}
    selection = request.model_copy(update=period).selection(scope, project_ids)
    if request.branch:
        names = await branches.named_like(db, selection, request.branch)
        if names and request.branch not in names:
            selection = replace(selection, branches=tuple(names))
    start = offset_of(request.cursor)
    found, total = await _sessions(db, selection, request.limit, start)
    cursor = make_cursor(start + request.limit) if start + request.limit < total else None
    return Sessions(results=found, total=total, cursor=cursor, hint=hint)


async def outline(db: Connection, scope: Scope, request: OutlineRequest) -> Outline:
    """Returns a page of a session's turns in short. That counts as no use of them."""
    session_id = request.session_id
    selection = Selection(scope.user_id, session_id=session_id)
    found, _ = await _sessions(db, selection, 1, 0)
    if not found:
        raise NotFound("session_id: there is no such session")
    read = await exchanges.read(
        db, selection, [session_id], request.limit, skip=request.offset, work_only=False
    )
    turns, end = read[session_id], request.offset + request.limit
    is_end = end >= found[0].turns
    last = exchanges.last_account(turns) if turns and is_end else None
    outlined = await asyncio.to_thread(lambda: [_outlined(turn, turn is last) for turn in turns])
    return Outline(
        session=found[0],
        open_todos=(await open_todos(db, selection)).lines,
        changed_files=await changed_files(db, selection),
        results=outlined,
        next_offset=None if is_end else end,
    )


async def open_todos(db: Connection, selection: Selection) -> Todos:
    """Returns what is not ticked off in the last todo list among the selected turns."""
    param = Params()
    row = await db.fetchrow(
        f"""
        SELECT m.id, e.todo FROM {TURNS}
        WHERE {selection.memories(param)} AND e.todo IS NOT NULL AND NOT m.undone
        ORDER BY m.at DESC, m.id DESC LIMIT 1
        """,
        *param,
    )
    if not row:
        return Todos([], None)
    lines = [line for line in row["todo"].split("\n") if line and not line.startswith(_DONE)]
    return Todos(lines, MemoryId("episode", row["id"]))


async def changed_files(db: Connection, selection: Selection) -> list[str]:
    """Returns the files that the selected turns wrote, the latest first, from their folders."""
    param = Params()
    rows = await db.fetch(
        f"""
        SELECT e.directory, CASE WHEN e.parser_version > 1 OR e.changed_files <> '{{}}'
                                 THEN e.changed_files ELSE m.files END AS paths
        FROM {TURNS} WHERE {selection.memories(param)} AND NOT m.undone AND m.files <> '{{}}'
        ORDER BY m.at DESC, m.id DESC
        """,
        *param,
    )
    paths = (path.removeprefix(f"{folder}/") for folder, paths in rows for path in paths[::-1])
    # The agent's own plans and notes matter least, and then what lies outside the folder.
    return sorted(
        dict.fromkeys(paths), key=lambda path: (bool(_SCRATCH.search(path)), posixpath.isabs(path))
    )


async def _sessions(
    db: Connection, selection: Selection, limit: int, start: int
) -> tuple[list[Session], int]:
    whole = Selection(selection.user_id, as_of=selection.as_of)
    param = Params()
    chosen = f"{selection.memories(param)} AND m.kind = 'episode'"
    total = await db.fetchval(
        f"SELECT count(DISTINCT session_id) FROM memories m WHERE {chosen}", *param
    )
    user = param(selection.user_id)
    turns = f"{whole.memories(param)} AND m.session_id = s.session_id AND m.kind = 'episode'"
    rows = await db.fetch(
        f"""
        SELECT s.session_id, s.latest AS selected_at, span.*, last.source, last.branch,
               (SELECT name FROM projects WHERE user_id = {user} AND id = last.project_id) project
        FROM (
            SELECT session_id, max(at) AS latest FROM memories m WHERE {chosen} GROUP BY session_id
            ORDER BY latest DESC, session_id LIMIT {param(limit)} OFFSET {param(start)}
        ) s, LATERAL (
            SELECT count(*) AS turns, min(at) AS started_at, max(at) AS ended_at
            FROM memories m WHERE {turns}
        ) span, LATERAL (
            SELECT m.project_id, e.source, e.branch
            FROM (SELECT * FROM memories m WHERE {turns} ORDER BY m.at DESC, m.id DESC LIMIT 1) m
            JOIN episodes e ON e.user_id = {user} AND e.memory_id = m.id
        ) last
        ORDER BY s.latest DESC, s.session_id
        """,
        *param,
    )
    ids = [row["session_id"] for row in rows]
    first = await exchanges.read(db, whole, ids, exchanges.OPENING_TURNS)
    if idle := [session_id for session_id in ids if not first[session_id]]:
        first |= await exchanges.read(db, whole, idle, 1, work_only=False)
    last = await exchanges.read(db, selection, ids, _CLOSING_TURNS, from_end=True)

    def session(row: Row) -> Session:
        opening, closing = first[row["session_id"]], last[row["session_id"]]
        title = exchanges.opening(opening).title(_TITLE_CHARS) if opening else ""
        reply = exchanges.last_account(closing).reply if closing else ""
        return Session(**row, title=title, outcome=gists.gist(reply, _OUTCOME_CHARS))

    return await asyncio.to_thread(lambda: list(map(session, rows))), total


def _outlined(turn: Exchange, is_last_account: bool) -> OutlinedTurn:
    return OutlinedTurn(
        id=str(turn.id),
        at=turn.at,
        asked=gists.shortened(turn.request, _ASKED_CHARS),
        answered=gists.gist(turn.reply, _LAST_ANSWER_CHARS if is_last_account else _ANSWERED_CHARS),
        undone=turn.undone,
    )


def _in_figures(scope: Scope, field: str, text: str | None) -> str | None:
    """Turns words such as "last week" into that period's start, or for `until` into its end."""
    if text is None:
        return None
    try:
        scope.time(text)
    except ValueError as error:
        for words in (f"{lead}{text.lower()}" for lead in ("", "on ", "in ")):
            if dates.only_a_time(words) and (dated := dates.find(words, scope.now, scope.zone)):
                return (dated.span.end - TICK if field == "until" else dated.span.start).isoformat()
        cause = f"{error}, or in words such as yesterday, Monday or last week"
        raise Invalid.field(field, cause) from None
    return text
