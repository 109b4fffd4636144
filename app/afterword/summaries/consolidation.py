"""Condenses old turns, by session, into summaries. The turns stay as they are."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Annotated, NamedTuple

from pydantic import Field

from afterword.core.batches import batches_of
from afterword.core.ids import MemoryId
from afterword.core.scope import Scope
from afterword.db import jobs
from afterword.db.connection import Connection, Database, Params
from afterword.index.selection import Selection, without_global
from afterword.memory import projects, records, writer
from afterword.schemas.memories import Episode
from afterword.schemas.requests import Name, Number, ProjectRequest
from afterword.schemas.writes import Consolidated
from afterword.strength import counters
from afterword.summaries import summariser, summary_rows
from afterword.summaries.summariser import SUMMARY_JOB
from afterword.summaries.summary_rows import CONDENSE_JOB

OLD_DAYS = 7
# A longer session has several summaries.
_PART_TURNS = 100
# A request condenses this many sessions before it replies. The worker does the rest.
_AT_ONCE = 50
_TURNS = """
    memories m LEFT JOIN summary_sources s ON (s.user_id, s.source_id) = (m.user_id, m.id)
"""
_IS_DUE = """(
    s.source_id IS NULL
    OR s.memory_id IS NOT NULL AND (s.updated_at, s.importance) <> (m.updated_at, m.importance)
)"""


class ConsolidateRequest(ProjectRequest):
    days: Annotated[float, Field(ge=0, le=100_000), Number] = OLD_DAYS
    """Only turns older than this many days are summarised."""
    session_id: Name | None = None
    dry_run: bool = False


class Due(NamedTuple):
    """A session with turns that no summary has read as they are."""

    last_turn: int
    turns: int


class _Turn(NamedTuple):
    id: int
    project_id: int
    summary_id: int | None
    is_due: bool
    read_by_llm: bool | None


async def consolidate(
    database: Database, scope: Scope, request: ConsolidateRequest, *, has_llm: bool
) -> Consolidated:
    async with database.connection() as db:
        project_ids, hint = await projects.for_reading(db, scope, to_change=True)
        local_ids = without_global(project_ids)
        selection = Selection(scope.user_id, local_ids, session_id=request.session_id)
        sessions = await due(db, selection, scope.now - timedelta(days=request.days))
    made: list[int] = []
    due_now = [] if request.dry_run else sessions
    for session in due_now[:_AT_ONCE]:
        made += await condense(database, scope, session.last_turn, has_llm=has_llm, asked=True)
    if queued := due_now[_AT_ONCE:]:
        async with database.writing(scope.user_id) as db:
            await queue(db, scope.user_id, queued)
    return Consolidated(
        summaries=len(sessions if request.dry_run else made),
        episodes=sum(session.turns for session in sessions),
        ids=[str(MemoryId("summary", summary_id)) for summary_id in made],
        queued=len(queued),
        dry_run=request.dry_run,
        hint=hint,
    )


async def due(db: Connection, selection: Selection, before: datetime) -> list[Due]:
    """Returns the sessions whose summaries are missing or stale, the latest first."""
    param = Params()
    chosen = replace(selection, kinds=("episode",), until=before, folded_too=True)
    found = await db.fetch(
        f"""
        SELECT (array_agg(m.id ORDER BY m.at DESC, m.id DESC))[1], count(*)
        FROM {_TURNS} WHERE {chosen.memories(param)} AND {_IS_DUE}
        GROUP BY m.project_id, m.session_id ORDER BY max(m.at) DESC
        """,
        *param,
    )
    return [Due(*row) for row in found]


async def queue(db: Connection, user_id: str, sessions: list[Due]) -> None:
    await jobs.enqueue(db, user_id, CONDENSE_JOB, [session.last_turn for session in sessions])


async def condense(
    database: Database, scope: Scope, last_turn: int, *, has_llm: bool, asked: bool = False
) -> list[int]:
    """Summarises a turn's session up to that turn, and returns the summaries that changed.

    Unless it was `asked` for, an LLM rewrites only a summary that will not grow, and whose turns it
    was given anyway. So choosing a provider costs nothing for the history before.
    """
    user_id, changed = scope.user_id, []
    async with database.writing(user_id) as db:
        turns, goes_on = await _turns(db, user_id, last_turn)
        free = {turn.summary_id for turn in turns if turn.summary_id}
        for part in batches_of(turns, _PART_TURNS):
            summary_id = next((turn.summary_id for turn in part if turn.summary_id in free), None)
            free.discard(summary_id or 0)
            summarised = [turn for turn in turns if turn.summary_id == summary_id]
            if part == [turn for turn in summarised if not turn.is_due]:
                continue
            changed.append(summary_id or await writer.new_id(db))
            await _write(db, scope, changed[-1], part[0].project_id, [turn.id for turn in part])
            is_whole = len(part) == _PART_TURNS or not goes_on
            if has_llm and (asked or (is_whole and all(turn.read_by_llm for turn in part))):
                await jobs.enqueue(db, user_id, SUMMARY_JOB, changed[-1:])
        if free and changed:
            await _pass_on_pins(db, scope, free, changed[-1])
        await writer.erase(db, user_id, list(free))
    return changed


async def rewrite(db: Connection, scope: Scope, summary_ids: Sequence[int]) -> None:
    """Words these summaries again from their turns as they are now, under the user's lock."""
    found = await db.fetch(
        f"""
        SELECT s.memory_id, min(m.project_id), array_agg(m.id ORDER BY m.at, m.id) FROM {_TURNS}
        WHERE m.user_id = $1 AND s.memory_id = ANY($2) GROUP BY s.memory_id
        """,
        *(scope.user_id, summary_ids),
    )
    for summary_id, project_id, turn_ids in found:
        await _write(db, scope, summary_id, project_id, turn_ids)


async def _pass_on_pins(db: Connection, scope: Scope, absorbed: set[int], heir: int) -> None:
    """A session that has shrunk needs fewer summaries, and the last one takes the others' turns."""
    if await counters.pinned_among(db, scope.user_id, list(absorbed)):
        await counters.pin(db, scope, heir, pinned=True)


async def _turns(db: Connection, user_id: str, last_turn: int) -> tuple[list[_Turn], bool]:
    """Returns the turns to condense, in order, and whether the session has later ones."""
    found = await db.fetch(
        f"""
        SELECT m.id, m.project_id, s.memory_id, {_IS_DUE},
               (SELECT read_by_llm FROM episodes WHERE user_id = $1 AND memory_id = m.id),
               m.at > last.at AND s.source_id IS NULL
        FROM memories last, {_TURNS}
        WHERE (last.user_id, last.id) = ($1, $2) AND m.user_id = $1 AND m.kind = 'episode'
          AND m.session_id = last.session_id AND m.project_id = last.project_id
          AND (s.source_id IS NULL OR s.memory_id IS NOT NULL)
        ORDER BY m.at, m.id
        """,
        *(user_id, last_turn),
    )
    return [_Turn(*row[:5]) for row in found if not row[5]], any(row[5] for row in found)


async def _write(
    db: Connection, scope: Scope, summary_id: int, project_id: int, turn_ids: list[int]
) -> None:
    loaded = await records.load(db, scope.user_id, turn_ids)
    turns = [turn for turn in loaded if isinstance(turn, Episode)]
    text = await asyncio.to_thread(summariser.extracted_session, turns)
    await summary_rows.write(db, scope, summary_id, project_id, turns, text)
