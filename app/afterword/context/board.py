"""Builds the board: what an agent is told when a session starts. Reading it changes nothing."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import Annotated

from pydantic import Field

from afterword.config.settings import Settings
from afterword.context import handoff
from afterword.context.briefing import board_section
from afterword.context.cues import open_loops
from afterword.context.layout import Section, lay_out, one_line
from afterword.core.errors import Invalid
from afterword.core.scope import Scope
from afterword.db.connection import Connection, Params, Row
from afterword.facts.briefing import guidance
from afterword.facts.ledger import STILL_HOLDS
from afterword.facts.shadows import shadowed
from afterword.index.selection import Selection
from afterword.memory import projects, views
from afterword.schemas.memories import AnyMemory
from afterword.schemas.requests import Name, PathText, ProjectRequest, TimeText
from afterword.strength import scores, sql
from afterword.strength.decay import FAINT_SALIENCE
from afterword.summaries import levels

_LEAD = (
    "# Memory from earlier sessions (afterword)\n"
    "These are records of the past, and may be out of date. The `fetch` tool gives one whole by "
    "its id, and `recall` searches all of them."
)
_HOOK_CHARS = 200
_TEXT_CHARS = 500
# A note is read on the board without being used, so it leaves only when little of it is left, and
# a few such stay. The user's preferences and corrections never leave.
_FAINT_NOTES = 3
_FADED = 5


class BoardRequest(ProjectRequest):
    branch: PathText | None = None
    directory: PathText | None = None
    """The session's folder, which names the project if nothing else does.

    Without a branch, this folder's sessions come first.
    """
    exclude_session: Name | None = None
    """The session that is asking."""
    compacted: bool = False
    """That session was just compacted, so the handoff is its own."""
    as_of: TimeText | None = None
    """Gives the board as it would have been then. A date alone is that day's end."""
    max_items: Annotated[int, Field(ge=0, le=1000)] | None = None
    """The most items in each section. The default is a setting."""
    max_tokens: Annotated[int, Field(ge=0)] | None = None
    """The board's budget, by default a setting. The board stays under 10,000 characters anyway."""
    min_salience: Annotated[float, Field(ge=0, le=100)] | None = None
    """The least salience for the section of faded memories. The default is a setting."""


@dataclass(frozen=True)
class _Board:
    """What each section of one board is built from."""

    scope: Scope
    selection: Selection
    request: BoardRequest
    most: int
    is_most_given: bool
    """Someone asked for `most`. Otherwise only its tokens limit the briefing."""
    tokens: int
    shadowed: list[int]
    floor: float
    shown: set[int] = field(default_factory=set)
    """The ids of the memories that the earlier sections show, or count as theirs."""


async def board(db: Connection, settings: Settings, scope: Scope, request: BoardRequest) -> str:
    """Returns the board as Markdown, or nothing if there is nothing to say."""
    if request.compacted and not request.exclude_session:
        raise Invalid.field("compacted", "name the session in `exclude_session`")
    if as_of := scope.end_time(request.as_of) if request.as_of else None:
        scope = replace(scope, now=as_of)
    if request.directory and not scope.project:
        scope = replace(scope, project=(request.directory,))
    project_ids, _ = await projects.for_reading(db, scope)
    most = settings.board_items if request.max_items is None else request.max_items
    tokens = settings.board_tokens if request.max_tokens is None else request.max_tokens
    selection = Selection(scope.user_id, project_ids, as_of=as_of)
    floor = settings.board_salience if request.min_salience is None else request.min_salience
    hidden = await shadowed(db, selection, "note")
    is_given = request.max_items is not None or "board_items" in settings.model_fields_set
    board = _Board(scope, selection, request, most, is_given, tokens, hidden, floor)
    return lay_out(_LEAD, [await section(db, board) for section in _SECTIONS], tokens)


async def _briefing(db: Connection, board: _Board) -> Section:
    items = await guidance(db, board.selection, board.shadowed)
    board.shown.update(item.id.number for item in items)
    return board_section(items, board.most if board.is_most_given else None, board.tokens)


async def _loops(db: Connection, board: _Board) -> Section:
    is_past = board.selection.as_of is not None
    return await open_loops(db, board.scope, board.request.directory, board.most, is_past=is_past)


async def _preferences(db: Connection, board: _Board) -> Section:
    return await _note_section(db, board, "Preferences", ["user"])


async def _notes(db: Connection, board: _Board) -> Section:
    return await _note_section(db, board, "Notes", ["feedback", "project", "reference"])


async def _note_section(db: Connection, board: _Board, title: str, types: list[str]) -> Section:
    """Lists pinned notes first and faint ones last.

    Between them, the project's come before global ones, curated before derived, and strong before
    weak.
    """
    param, scope = Params(), board.scope
    is_pinned = board.selection.is_pinned(param)
    rows = await db.fetch(
        f"""
        SELECT m.id, n.hook, length(n.body) > length(n.hook) AS has_more, count(*) OVER () AS total,
               n.type NOT IN ('user', 'feedback')
               AND {sql.salience(param, scope)} < {FAINT_SALIENCE} AS is_faint
        FROM memories m JOIN {board.selection.notes(param)} n
          ON (n.user_id, n.memory_id) = (m.user_id, m.id)
        WHERE {board.selection.memories(param)} AND m.kind = 'note' AND n.type = ANY({param(types)})
          AND m.id <> ALL({param([*board.shown, *board.shadowed])}::bigint[])
          -- A fix is for when its error comes again.
          AND NOT (m.derived AND n.type = 'reference' AND NOT {is_pinned})
        ORDER BY NOT {is_pinned}, is_faint, n.type = 'reference', m.project_id = 0, m.derived,
                 {scores.strongest_first(param, scope)}
        LIMIT {param(board.most)}
        """,
        *param,
    )
    rows = rows[: sum(not row["is_faint"] for row in rows) + _FAINT_NOTES]
    board.shown.update(row["id"] for row in rows)
    return Section(title, list(map(_note_line, rows)), rows[0]["total"] if rows else 0)


def _note_line(note: Row) -> str:
    line = f"- n:{note['id']} {one_line(note['hook'], _HOOK_CHARS)}"
    return f"{line} …" if note["has_more"] and not line.endswith("…") else line


async def _handoff(db: Connection, board: _Board) -> Section:
    request, scope, found = board.request, board.scope, None
    if request.compacted and request.exclude_session:
        own = request.exclude_session
        found = await handoff.of_own_session(db, scope, board.selection, own, board.most)
    if not found:
        others = replace(board.selection, exclude_session=request.exclude_session)
        place = (request.branch, request.directory)
        found = await handoff.of_last_session(db, scope, others, *place, board.most)
    if not (found and found.turns):
        return Section("", [])
    board.shown.update(turn.id.number for turn, _ in found.turns)
    return await asyncio.to_thread(found.section, board.tokens)


async def _pinned(db: Connection, board: _Board) -> Section:
    """Lists the pinned memories other than notes, which lead their own sections."""
    param = Params()
    chosen = f"{board.selection.is_pinned(param)} AND m.kind <> 'note'"
    memories = await _strongest(db, board, param, chosen, board.most)
    texts = await asyncio.to_thread(lambda: [levels.text_at(memory, "L1") for memory in memories])
    return Section("Pinned", _dated_lines(board, memories, texts))


async def _faded(db: Connection, board: _Board) -> Section:
    param, scope = Params(), board.scope
    chosen = f"""
        m.kind IN ('episode', 'note') AND NOT m.derived AND NOT m.undone AND {STILL_HOLDS}
        AND {sql.is_salient(param, scope, board.floor)}
        AND {sql.level(param, scope)} > 0
        -- A turn that only names many things has said nothing that lasts. In a session of work on
        -- files, every fix and choice looks important, and is of that task alone.
        AND (m.kind <> 'episode' OR m.uses > 0 OR m.memory_type <> 'Observation' AND NOT EXISTS (
            SELECT FROM memories work WHERE work.user_id = {param(scope.user_id)}
            AND work.session_id = m.session_id AND work.files <> '{{}}'
        ))
    """
    memories = await _strongest(db, board, param, chosen, min(board.most, _FADED))
    lines = _dated_lines(board, memories, await levels.texts_of(memories))
    return Section("Fading, but worth knowing", lines)


async def _strongest(
    db: Connection, board: _Board, param: Params, chosen: str, most: int
) -> list[AnyMemory]:
    """Returns the strongest memories not yet on the board.

    In a project, global turns are left out.
    """
    selection = replace(board.selection, exclude_session=board.request.exclude_session)
    rows = await db.fetch(
        f"""
        SELECT m.id FROM memories m
        WHERE {selection.memories(param)} AND {chosen} AND m.kind <> 'web'
          AND m.id <> ALL({param([*board.shown, *board.shadowed])}::bigint[])
          AND (m.project_id <> 0 OR m.kind = 'note' OR m.pinned_at IS NOT NULL
               OR {param(selection.project_ids is None)})
        ORDER BY {scores.strongest_first(param, board.scope)} LIMIT {param(most)}
        """,
        *param,
    )
    return await views.view(db, board.scope, [row[0] for row in rows])


def _dated_lines(board: _Board, memories: list[AnyMemory], texts: list[str | None]) -> list[str]:
    return [
        f"- {memory.id} ({board.scope.day_of(memory.at)}) {one_line(text, _TEXT_CHARS)}"
        for memory, text in zip(memories, texts, strict=True)
        if text
    ]


_SECTIONS: tuple[Callable[[Connection, _Board], Awaitable[Section]], ...] = (
    _briefing,
    _loops,
    _preferences,
    _notes,
    _handoff,
    _pinned,
    _faded,
)
