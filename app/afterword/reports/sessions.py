"""Lists sessions."""

from datetime import datetime

from pydantic import BaseModel

from afterword.core.scope import Scope
from afterword.db.connection import Connection, Params
from afterword.memory import projects
from afterword.memory.lists import ListRequest
from afterword.schemas.replies import Page, cursor_after, offset_of

_TITLE_CHARS = 200


class Session(BaseModel):
    session_id: str
    turns: int
    started_at: datetime
    ended_at: datetime
    title: str
    """The start of the session's first turn."""
    project: str | None
    source: str
    branch: str | None
    """The branch of the last turn, from which `project` and `source` come too."""


async def list_sessions(db: Connection, scope: Scope, request: ListRequest) -> Page[Session]:
    """Lists the sessions of the turns that the filter selects, the latest to end first."""
    project_ids, hint = await projects.for_reading(db, scope)
    param, start = Params(), offset_of(request.cursor)
    chosen = request.selection(scope, project_ids).memories(param)
    user = param(scope.user_id)
    turns = f"m.user_id = {user} AND m.session_id = s.session_id AND m.kind = 'episode'"
    rows = await db.fetch(
        f"""
        SELECT s.*, last.source, last.branch,
               (SELECT name FROM projects WHERE user_id = {user} AND id = last.project_id) project,
               coalesce((
                   SELECT left(text, {_TITLE_CHARS}) FROM passages
                   WHERE user_id = {user} AND position = 0 AND memory_id = (
                       SELECT m.id FROM memories m WHERE {turns} ORDER BY m.at, m.id LIMIT 1
                   )
               ), '') AS title
        FROM (
            SELECT session_id, count(*) AS turns, min(at) AS started_at, max(at) AS ended_at
            FROM memories m WHERE {chosen} AND m.kind = 'episode' GROUP BY session_id
            ORDER BY ended_at DESC, session_id
            LIMIT {param(request.limit + 1)} OFFSET {param(start)}
        ) s, LATERAL (
            SELECT m.project_id, e.source, e.branch
            FROM (SELECT * FROM memories m WHERE {turns} ORDER BY m.at DESC, m.id DESC LIMIT 1) m
            JOIN episodes e ON e.user_id = {user} AND e.memory_id = m.id
        ) last
        ORDER BY ended_at DESC, session_id
        """,
        *param,
    )
    cursor = cursor_after(start, request.limit, rows)
    return Page(results=[Session(**row) for row in rows[: request.limit]], cursor=cursor, hint=hint)
