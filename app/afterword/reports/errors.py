"""Lists the errors that keep coming back."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence

from afterword.core.ids import MemoryId
from afterword.core.scope import Scope
from afterword.db.connection import Connection, Params, Row
from afterword.index.selection import Selection
from afterword.memory import projects
from afterword.schemas.replies import Page
from afterword.schemas.reports import RecurringError
from afterword.text.error_lines import telling_lines

_LATEST_TURNS = 2_000
_LEAST_SESSIONS = 2


async def recurring(db: Connection, scope: Scope) -> Page[RecurringError]:
    """Returns the errors that several sessions met in the latest turns, the commonest first."""
    project_ids, hint = await projects.for_reading(db, scope)
    selection, param = Selection(scope.user_id, project_ids), Params()
    user = param(selection.user_id)
    turns = await db.fetch(
        f"""
        SELECT m.id, m.session_id, m.at, ARRAY(
            SELECT part ->> 1 FROM jsonb_array_elements(e.parts) part WHERE part ->> 0 = 'error'
        ) AS outputs
        FROM (
            SELECT m.id, m.session_id, m.at FROM memories m
            WHERE {selection.memories(param)} AND m.kind = 'episode'
            ORDER BY m.at DESC LIMIT {_LATEST_TURNS}
        ) m JOIN episodes e ON e.user_id = {user} AND e.memory_id = m.id
        WHERE EXISTS (
            SELECT FROM passages WHERE user_id = {user} AND memory_id = m.id AND part = 'error'
        )
        ORDER BY m.at DESC, m.id DESC
        """,
        *param,
    )
    return Page(results=await asyncio.to_thread(_counted, turns), hint=hint)


def _counted(turns: Sequence[Row]) -> list[RecurringError]:
    met: defaultdict[str, list[tuple[str, Row]]] = defaultdict(list)
    for turn in turns:
        for output in turn["outputs"]:
            for line in telling_lines(output)[:1]:
                met[line.key].append((line.text, turn))
    found = [
        RecurringError(
            line=times[0][0],
            sessions=sessions,
            last_at=times[0][1]["at"],
            last_id=str(MemoryId("episode", times[0][1]["id"])),
        )
        for times in met.values()
        if (sessions := len({turn["session_id"] for _, turn in times})) >= _LEAST_SESSIONS
    ]
    return sorted(found, key=lambda error: -error.sessions)
