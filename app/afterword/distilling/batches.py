"""Leases a project's oldest unread turns to a reader, with what is known beside them."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta, tzinfo
from itertools import chain
from typing import Annotated, NamedTuple
from uuid import UUID, uuid4

from pydantic import Field, StringConstraints

from afterword.config.settings import Settings
from afterword.core import limits
from afterword.core.errors import NotFound
from afterword.core.scope import Scope
from afterword.db.connection import Connection, Database, Params
from afterword.distilling import digest
from afterword.distilling.digest import Known
from afterword.distilling.instructions import INSTRUCTIONS, SCHEMA
from afterword.extraction import chunks
from afterword.extraction.chunks import Turn
from afterword.index.selection import GLOBAL, Selection, without_global
from afterword.inference import llm
from afterword.memory import projects
from afterword.memory.records import neighbours
from afterword.schemas.distilling import Batch, Estimate, Released
from afterword.schemas.reports import DistilState
from afterword.schemas.requests import Number, ProjectRequest, TimeText, UserRequest
from afterword.text.redaction import redact
from afterword.text.terms import query_terms, terms_of

LEASE = timedelta(minutes=15)
_KEPT = timedelta(days=1)
_MOST_TURNS = 150
_LOADED_AT_ONCE = 25
# What is known takes at most this share of the input, and is chosen from this many items.
_KNOWN_SHARE, _KNOWN_READ = 0.2, 2_000
UNREAD = """m.kind = 'episode' AND NOT m.undone AND EXISTS (
    SELECT FROM episodes
    WHERE user_id = {user} AND memory_id = m.id AND read_by_llm IS NOT TRUE
)"""


class NextRequest(ProjectRequest):
    max_chars: Annotated[int, Field(ge=200, le=2_000_000), Number] = limits.BATCH_CHARS
    """The most characters of `input`."""
    since: TimeText | None = None
    """Earlier turns stay unread."""
    dry_run: bool = False
    """Leases nothing, and gives an `estimate` for all that is unread."""
    metered: bool = False
    """Counts the batch as a call against the daily cap, and leases nothing once that is reached."""


class ReleaseRequest(UserRequest):
    batch_id: UUID
    failure: Annotated[str, StringConstraints(max_length=limits.PATH_CHARS)] | None = None
    """Why the reader gave up, for `status` to show."""


class Lease(NamedTuple):
    id: UUID
    turn_ids: list[int]
    sizes: list[int]
    context_ids: list[int]
    known_ids: list[int]


class Draft(NamedTuple):
    """A batch before it is leased."""

    turns: list[Turn]
    context: list[Turn]
    known: list[Known]
    text: str
    is_full: bool


class Unread(NamedTuple):
    id: int
    session_id: str
    project_id: int
    previous_id: int | None


async def next_batch(
    database: Database, settings: Settings, scope: Scope, request: NextRequest
) -> Batch:
    async with database.writing(scope.user_id) as db:
        project_ids, hint = await projects.for_reading(db, scope, to_change=True)
        since = scope.time(request.since) if request.since else None
        # In a project, the turns that belong to none are left out.
        is_unknown = project_ids == (GLOBAL,)
        selection = Selection(scope.user_id, () if is_unknown else without_global(project_ids))
        selection = replace(selection, since=since, folded_too=True)
        unread = await count_unread(db, scope, selection)
        fields = {"instructions": INSTRUCTIONS, "schema": SCHEMA, "hint": hint}
        empty = Batch(batch_id=None, input="", turns=0, remaining=unread, **fields)
        if request.dry_run:
            calls, tokens = limits.distil_estimate(unread, request.max_chars)
            empty.estimate = Estimate(turns=unread, calls=calls, input_tokens=tokens)
        if request.dry_run or not unread:
            return empty
        cap, today = settings.llm_daily_calls, scope.day_of(scope.now)
        if request.metered and not await llm.reserve_call(db, scope.user_id, today, cap):
            empty.hint = f"The day's {cap} LLM calls are used up (AFTERWORD_LLM_DAILY_CALLS)."
            return empty
        batch = await draft(db, scope, selection, request.max_chars)
        batch_id = await lease(db, scope, batch)
    count = len(batch.turns)
    return Batch(
        batch_id=str(batch_id), input=batch.text, turns=count, remaining=unread - count, **fields
    )


def _free(param: Params, scope: Scope, selection: Selection) -> str:
    """Returns SQL that holds for `memories m` if it is a turn that is neither read nor leased."""
    user = param(scope.user_id)
    return f"""{selection.memories(param)} AND {UNREAD.format(user=user)} AND m.id NOT IN (
        SELECT unnest(turn_ids) FROM distil_batches
        WHERE user_id = {user} AND leased_until > {param(scope.now)}
    )"""


async def count_unread(db: Connection, scope: Scope, selection: Selection) -> int:
    param = Params()
    query = f"SELECT count(*) FROM memories m WHERE {_free(param, scope, selection)}"
    return int(await db.fetchval(query, *param))


async def draft(db: Connection, scope: Scope, selection: Selection, max_chars: int) -> Draft:
    """Puts together the oldest free turns that fit, all of one project."""
    param = Params()
    rows = await db.fetch(
        f"""
        SELECT m.id, m.session_id, m.project_id, ({neighbours(param(scope.user_id), "<", 1)})
        FROM (
            SELECT * FROM memories m WHERE {_free(param, scope, selection)}
            ORDER BY m.at, m.id LIMIT {10 * _MOST_TURNS}
        ) m ORDER BY m.at, m.id
        """,
        *param,
    )
    if not rows:
        return Draft([], [], [], "", is_full=False)
    project_id = rows[0]["project_id"]
    unread = [Unread(*row) for row in rows if row["project_id"] == project_id]
    known = await _known(db, scope.user_id, project_id)
    lines = sum(len(digest.known_line(item, scope.zone)) + 1 for item in known)
    known_room = min(lines, int(_KNOWN_SHARE * max_chars))
    headings = len(digest.KNOWN_HEADING) + len(digest.TURNS_HEADING) + 3
    sessions = _Sessions(max_chars - known_room - headings, scope.zone)
    for start in range(0, min(len(unread), _MOST_TURNS), _LOADED_AT_ONCE):
        part = unread[start : start + _LOADED_AT_ONCE]
        ids = [turn_id for one in part for turn_id in (one.id, one.previous_id) if turn_id]
        loaded = {turn.id: turn for turn in await chunks.load_turns(db, scope.user_id, ids)}
        if not await asyncio.to_thread(sessions.add_all, part, loaded):
            break
    turns = "\n".join(chain.from_iterable(sessions.lines.values()))
    shown = await asyncio.to_thread(_bearing_on, turns, known, known_room, scope.zone)
    known_lines = [digest.known_line(item, scope.zone) for item in shown]
    text = "\n".join([digest.KNOWN_HEADING, *known_lines, "", digest.TURNS_HEADING + turns])
    return Draft(sessions.turns, sessions.context, shown, text, len(sessions.turns) < len(unread))


class _Sessions:
    """The digests of a batch's turns, by session."""

    def __init__(self, room: int, zone: tzinfo) -> None:
        self.lines: dict[str, list[str]] = {}
        self.turns: list[Turn] = []
        self.context: list[Turn] = []
        self._room, self._zone = room, zone

    def add_all(self, unread: Sequence[Unread], loaded: dict[int, Turn]) -> bool:
        """Adds turns until one does not fit, and says whether all did."""
        return all(self._add(one, loaded) for one in unread)

    def _add(self, unread: Unread, loaded: dict[int, Turn]) -> bool:
        turn, before = loaded[unread.id], loaded.get(unread.previous_id or 0)
        is_new = unread.session_id not in self.lines
        lines = [digest.session_heading(turn, self._zone)] if is_new else []
        context = []
        is_shown = before is None or any(other.id == before.id for other in self.turns)
        if before and not (is_shown or before.undone) and before.reply:
            ending = digest.of_context(before)
            if self.turns or 3 * len(ending) < self._room:
                lines.append(ending)
                context.append(before)
        room = self._room - sum(len(line) + 1 for line in lines) - 1
        # Only a batch's first turn is shortened to fit. Any other waits for the next batch.
        text = digest.of_turn(turn, limits.QUERY_CHARS if self.turns else room)
        if len(text) > room:
            return False
        self._room = room - len(text)
        self.lines.setdefault(unread.session_id, []).extend([*lines, text])
        self.turns.append(turn)
        self.context += context
        return True


async def _known(db: Connection, user_id: str, project_id: int) -> list[Known]:
    """Returns the notes and facts of the project that hold, the latest first. Fixes stay out."""
    rows = await db.fetch(
        f"""
        SELECT m.id, m.kind,
               coalesce((SELECT tag FROM unnest(m.tags) tag WHERE tag = ANY($3) LIMIT 1), m.kind),
               m.at, left(coalesce(n.body, f.text), 1000), NOT m.derived OR m.pinned_at IS NOT NULL
        FROM memories m
        LEFT JOIN notes n ON (n.user_id, n.memory_id) = (m.user_id, m.id)
        LEFT JOIN facts f ON (f.user_id, f.memory_id) = (m.user_id, m.id)
        WHERE m.user_id = $1 AND m.project_id = $2 AND m.kind IN ('note', 'fact')
          AND m.superseded_by IS NULL AND m.merged_into IS NULL
          AND (m.derived AND n.type = 'reference') IS NOT TRUE
        ORDER BY m.at DESC, m.id DESC LIMIT {_KNOWN_READ}
        """,
        *(user_id, project_id, ["rule", "decision", "pitfall"]),
    )
    return [Known(*row) for row in rows]


def _bearing_on(turns: str, known: Sequence[Known], room: int, zone: tzinfo) -> list[Known]:
    """Picks the items whose words the turns hold the most of, and gives them oldest first."""
    said = set(terms_of(turns))

    def share(item: Known) -> float:
        terms = query_terms(item.text)
        return len(said.intersection(terms)) / max(len(terms), 1)

    chosen = []
    for item in sorted(known, key=share, reverse=True):
        if (size := len(digest.known_line(item, zone)) + 1) <= room:
            room -= size
            chosen.append(item)
    return sorted(chosen, key=lambda item: (item.at, item.id))


def size_of(turn: Turn) -> int:
    return sum(len(part.text) + 1 for part in turn.parts)


async def lease(db: Connection, scope: Scope, batch: Draft, length: timedelta = LEASE) -> UUID:
    """Records a batch. The caller holds the user's lock."""
    user_id, batch_id = scope.user_id, uuid4()
    await db.execute(
        "DELETE FROM distil_batches WHERE user_id = $1 AND leased_at < $2",
        *(user_id, scope.now - _KEPT),
    )
    await db.execute(
        "INSERT INTO distil_batches VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
        *(user_id, batch_id, [turn.id for turn in batch.turns], list(map(size_of, batch.turns))),
        *([turn.id for turn in batch.context], [item.id for item in batch.known]),
        *(scope.now, scope.now + length),
    )
    return batch_id


async def end_lease(
    db: Connection, user_id: str, batch_id: UUID, failure: str | None = None
) -> Lease:
    """Frees a batch's turns, and returns the batch. Its reply may still come, or come again."""
    row = await db.fetchrow(
        """
        UPDATE distil_batches SET leased_until = NULL, failure = $3 WHERE user_id = $1 AND id = $2
        RETURNING id, turn_ids, sizes, context_ids, known_ids
        """,
        *(user_id, batch_id, failure),
    )
    if row is None:
        raise NotFound(
            "batch_id: there is no such batch, or it is over a day old. Ask for the next."
        )
    return Lease(*row)


async def release(database: Database, scope: Scope, request: ReleaseRequest) -> Released:
    failure = redact(request.failure or "").strip() or None
    async with database.writing(scope.user_id) as db:
        ended = await end_lease(db, scope.user_id, request.batch_id, failure)
    return Released(turns=len(ended.turn_ids))


async def state(db: Connection, settings: Settings, scope: Scope) -> DistilState:
    """The failure is that of the last batch that ended, so a later success clears it."""
    [(unread, failure)] = await db.fetch(
        f"""
        SELECT (SELECT count(*) FROM memories m
                WHERE m.user_id = $1 AND {UNREAD.format(user="$1")}),
               (SELECT failure FROM distil_batches WHERE user_id = $1 AND leased_until IS NULL
                ORDER BY leased_at DESC LIMIT 1)
        """,
        scope.user_id,
    )
    today = await llm.spend_on(db, scope.day_of(scope.now))
    return DistilState(
        unread=unread, failure=failure, daily_calls=settings.llm_daily_calls, today=today
    )
