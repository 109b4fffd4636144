"""Fires cues, and hands what is due to a session.

It takes no user's lock, so that a hook does not wait for an import. It holds one intention's row
at a time, so it cannot deadlock with a writer.
"""

import hashlib
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from datetime import timedelta
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, StringConstraints

from afterword.core import limits
from afterword.core.errors import Conflict
from afterword.core.scope import Scope
from afterword.db.connection import Connection, Database
from afterword.intentions import lists, matches, rows
from afterword.intentions.cues import EVENT_KINDS
from afterword.intentions.rows import StoredCue, StoredIntention, intention_view
from afterword.memory import projects
from afterword.schemas.intentions import CueKind, Intention, Raised
from afterword.schemas.requests import (
    Listed,
    Name,
    NotEmpty,
    PathText,
    ProjectRequest,
    TimeText,
    any_case,
)

EventType = Literal["file_open", "file_edit", "branch_switch", "error", "trigger"]
_KINDS: dict[EventType, CueKind] = {
    "file_open": "file_open",
    "file_edit": "file_open",
    "branch_switch": "branch_switch",
    "error": "error_pattern",
}
# A cron cue that was last received this far in the future was stamped by a wrong clock.
_MOST_AHEAD = timedelta(hours=3)


def _usual_name(value: Any) -> Any:
    return "error" if value == "error_pattern" else value


class Event(ProjectRequest):
    type: Annotated[EventType, any_case(EventType), BeforeValidator(_usual_name)]
    value: Annotated[str, StringConstraints(max_length=limits.QUERY_CHARS), NotEmpty]
    """A path, a branch, a failed command's output or a triggered note's id. It is not stored."""
    session_id: Name | None = None
    """The session of the event. Without one, what fires stays due until a session receives it."""
    directory: PathText | None = None
    """Where the session works."""
    exclude_ids: Annotated[list[Name], Field(max_length=limits.IDS), Listed] = []
    """The fixes and notes that the session was given already."""
    as_of: TimeText | None = None
    """Gives the fixes and notes of that time, and fires no cue."""


class Resolve(ProjectRequest):
    session_id: Name | None = None
    """The session that receives the due intentions. Without one, they stay due."""
    directory: PathText | None = None
    branch: PathText | None = None
    """The session's branch. What waits for another branch stays due."""
    ids: Annotated[list[Name], Field(max_length=limits.IDS), Listed] | None = None
    """The intentions that were received. The default is all that are due."""
    dry_run: bool = False


async def on_event(database: Database, scope: Scope, event: Event) -> list[Raised]:
    kind, value = _KINDS[event.type], event.value
    async with database.connection() as db:
        project_ids, _ = await projects.for_reading(db, scope)
        found = await rows.unended(db, scope.user_id, project_ids)
        roots = await rows.roots(db, scope, project_ids) if found else []
        inner = await rows.submodule_roots(db, scope) if found else {}
    raised = []
    for known in found:
        its_roots = inner.get(known.project_id, roots)
        file = matches.place_of(value.strip()[: limits.PATH_CHARS], its_roots)
        folder = matches.place_of(event.directory, its_roots) if event.directory else None
        places = filter(None, (file, folder)) if kind == "file_open" else [folder]
        is_here = any(matches.applies_in(known, place) for place in places)
        hit = {cue.id for cue in known.cues if matches.fires(cue.cue, kind, value, file)}
        # The user has left the branch that one was waiting on.
        left = {c.id for c in known.cues if c.due_at and c.cue.kind == kind == "branch_switch"}
        if not (is_here and (hit or left)):
            continue
        async with _locked_if_open(database, scope, known.id) as (db, stored):
            await _set_due(db, scope, known.id, list(left - hit), is_due=False)
            cues = [cue for cue in stored.cues if cue.id in hit] if stored else []
            if stored and (fired := await _fire(db, scope, stored, cues, event.session_id)):
                raised.append(_raised(await rows.one(db, scope.user_id, stored.id), fired, scope))
    return raised


async def resolve(
    database: Database, scope: Scope, request: Resolve
) -> tuple[list[Raised], list[str]]:
    """Hands a session what is due. Returns those intentions, and the ids of the expired ones."""
    async with database.connection() as db:
        found = await lists.in_directory(db, scope, request.directory)
    expired = [stale.id for stale in found if not stale.is_open(scope.now)]
    wanted = None if request.ids is None else {rows.parse_id(given, "ids") for given in request.ids}
    raised = []
    for known in found:
        is_wanted = bool(known.due_since(scope)) and (wanted is None or known.id in wanted)
        if not (is_wanted or known.id in expired or _is_ahead(known, scope)):
            continue
        expires = not request.dry_run
        async with _locked_if_open(database, scope, known.id, expires=expires) as (db, stored):
            if stored and (new := await _receive(db, scope, stored, request, is_wanted=is_wanted)):
                raised.append(new)
    return raised, expired


async def fire_by_hand(database: Database, scope: Scope, intention_id: str) -> Intention:
    """Fires an intention, which is then due until a session has received it."""
    async with database.connection() as db, db.transaction():
        intention = await rows.locked(db, scope.user_id, intention_id)
        if not intention.is_open(scope.now):
            raise Conflict(f"{intention.id} is {intention.status(scope.now)}, and cannot fire")
        await db.execute(
            """
            UPDATE intentions SET fired_at = $3, raised_at = coalesce(raised_at, $3)
            WHERE user_id = $1 AND id = $2
            """,
            *(scope.user_id, intention.id, scope.now),
        )
        return intention_view(await rows.one(db, scope.user_id, intention.id), scope)


@asynccontextmanager
async def _locked_if_open(
    database: Database, scope: Scope, intention_id: str, *, expires: bool = False
) -> AsyncIterator[tuple[Connection, StoredIntention | None]]:
    """Locks an intention for a transaction, and yields it, or None if it is not open."""
    async with database.connection() as db, db.transaction():
        await rows.lock(db, scope.user_id, intention_id)
        intention = await rows.by_id(db, scope.user_id, intention_id)
        is_open = intention and intention.is_open(scope.now)
        if intention and expires and not (is_open or intention.ending):
            await rows.end(db, scope, intention_id, "expired")
        yield db, intention if is_open else None


async def _receive(
    db: Connection, scope: Scope, intention: StoredIntention, request: Resolve, *, is_wanted: bool
) -> Raised | None:
    if _is_ahead(intention, scope):
        await db.execute(
            "UPDATE cues SET since = $3 WHERE user_id = $1 AND intention_id = $2 AND since > $3",
            *(scope.user_id, intention.id, scope.now),
        )
    due = [cue for cue in intention.due_cues(scope) if matches.holds_on(cue.cue, request.branch)]
    due = await _not_yet_fired(db, scope, intention, due, request.session_id)
    if not (is_wanted and (due or intention.raised_at)):
        return None
    if request.dry_run:
        return _raised(intention, due, scope)
    await _fire(db, scope, intention, due, request.session_id)
    if request.session_id:
        await db.execute(
            "UPDATE intentions SET raised_at = NULL, fired_at = $3 WHERE user_id = $1 AND id = $2",
            *(scope.user_id, intention.id, scope.now),
        )
    after = _raised(await rows.one(db, scope.user_id, intention.id), due, scope)
    return after.model_copy(update={"due_since": intention.due_since(scope)})


async def _fire(
    db: Connection,
    scope: Scope,
    intention: StoredIntention,
    cues: Sequence[StoredCue],
    session_id: str | None,
) -> list[StoredCue]:
    """Fires the cues that have not yet fired in this session, and returns them."""
    if not (new := await _not_yet_fired(db, scope, intention, cues, session_id)):
        return []
    arguments = (scope.user_id, intention.id, [cue.id for cue in new], scope.now)
    chosen = "user_id = $1 AND intention_id = $2 AND id = ANY($3)"
    await db.execute(
        f"""
        WITH fired AS (UPDATE intentions SET fired_at = $4 WHERE user_id = $1 AND id = $2)
        UPDATE cues SET fired_at = $4 WHERE {chosen}
        """,
        *arguments,
    )
    events = [cue.id for cue in new if cue.cue.kind in EVENT_KINDS]
    await _set_due(db, scope, intention.id, events, is_due=not session_id)
    if session_id:
        await db.execute(
            f"""
            WITH told AS (INSERT INTO firings SELECT $1, $2, unnest($5::bigint[]), $6)
            UPDATE cues SET since = $4, live = kind <> 'time'
            WHERE {chosen} AND kind IN ('time', 'cron')
            """,
            *(*arguments, events, _hash(session_id)),
        )
    return new


async def _not_yet_fired(
    db: Connection,
    scope: Scope,
    intention: StoredIntention,
    cues: Sequence[StoredCue],
    session_id: str | None,
) -> list[StoredCue]:
    if not (cues and session_id):
        return list(cues)
    told = await db.fetch(
        "SELECT cue_id FROM firings WHERE (user_id, intention_id, session) = ($1, $2, $3)",
        *(scope.user_id, intention.id, _hash(session_id)),
    )
    return [cue for cue in cues if cue.id not in {row[0] for row in told}]


async def _set_due(
    db: Connection, scope: Scope, intention_id: str, cue_ids: Sequence[int], *, is_due: bool
) -> None:
    if cue_ids:
        await db.execute(
            "UPDATE cues SET due_at = $4 WHERE user_id = $1 AND intention_id = $2 AND id = ANY($3)",
            *(scope.user_id, intention_id, cue_ids, scope.now if is_due else None),
        )


def _is_ahead(intention: StoredIntention, scope: Scope) -> bool:
    return any(
        cue.cue.kind == "cron" and cue.since > scope.now + _MOST_AHEAD for cue in intention.cues
    )


def _raised(intention: StoredIntention, cues: Sequence[StoredCue], scope: Scope) -> Raised:
    return Raised(**dict(intention_view(intention, scope)), cue=str(cues[0].cue) if cues else None)


def _hash(session_id: str) -> bytes:
    return hashlib.sha256(session_id.encode()).digest()[:16]
