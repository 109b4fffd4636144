"""Opens and closes loops, saves scripts, and changes their cues."""

import secrets
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, StringConstraints

from afterword.capture.turns import tidy
from afterword.core import limits
from afterword.core.errors import Conflict, Fault, Invalid, NotFound, blaming
from afterword.core.scope import Scope
from afterword.db.connection import Connection, Database
from afterword.intentions import cues, lists, matches, rows
from afterword.intentions.cues import Cue
from afterword.intentions.rows import StoredIntention, intention_view
from afterword.memory import projects
from afterword.schemas.intentions import Armed, Committed, Intention, Suggested
from afterword.schemas.requests import (
    Commit,
    Listed,
    Name,
    NotEmpty,
    PathText,
    ProjectRequest,
    UserRequest,
    as_items,
)
from afterword.text.redaction import redact

_Text = Annotated[str, StringConstraints(max_length=limits.INTENTION_CHARS), NotEmpty]
Cues = Annotated[list[str], Field(max_length=limits.CUES), BeforeValidator(as_items)]


def _spelled(value: Any) -> Any:
    return value.isoformat() if isinstance(value, datetime) else value


_Moment = Annotated[Name, BeforeValidator(_spelled)]


class NewIntention(ProjectRequest):
    text: _Text | None = None
    """What is left to do, or what a script is for."""
    cues: Cues = []
    """`time:<ISO>`, `cron:<5 fields>`, `event:file_open:<path>`, `event:branch_switch:<branch>`
    or `event:error_pattern:<regex>`."""
    directory: PathText | None = None
    """The only folder in which it comes up. A path from the project's root holds in every clone."""
    expires: _Moment | None = None
    """When the intention expires. A date alone includes that day."""
    name: Name | None = None
    """With `steps`, a name makes a script, and replaces the project's script of that name."""
    steps: Annotated[
        list[_Text], Field(max_length=limits.LIST_ITEMS), BeforeValidator(as_items)
    ] = []


class NewCues(UserRequest):
    intention_id: Name
    cues: Cues = []
    cue: str | None = None
    """A single cue, in place of `cues`."""


async def arm(database: Database, scope: Scope, new: NewIntention) -> Armed:
    """Opens a loop or saves a script. An open loop with the same text and place gains the cues."""
    if bool(new.name) != bool(new.steps):
        raise Invalid.field("steps" if new.name else "name", "a script needs a name and steps")
    if not (text := tidy(new.text or new.name or "")):
        raise Invalid.field("text", "say what is left to do")
    user_id, name = scope.user_id, new.name and " ".join(redact(new.name).split())
    expires, steps = _expiry(new.expires, scope), list(map(tidy, new.steps))
    wanted, directory = _parsed(new.cues, scope, expires), _directory(new.directory)
    async with database.writing(user_id) as db:
        project_id = await projects.for_writing(db, user_id, scope.project)
        existing = await rows.select(
            db,
            user_id,
            """project_id = $2 AND ending IS NULL AND (expires_at <= $6) IS NOT TRUE AND CASE
                WHEN $3::text IS NULL
                THEN name IS NULL AND text = $4 AND directory IS NOT DISTINCT FROM $5
                ELSE lower(name) = lower($3) END""",
            *(project_id, name, text, directory, scope.now),
        )
        intention_id = existing[0].id if existing else await _free_id(db, user_id)
        await db.execute(
            """
            INSERT INTO intentions AS i
                (user_id, id, project_id, name, text, steps, directory, expires_at, created_at)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
            ON CONFLICT (user_id, id) DO UPDATE
            SET (name, text, steps, directory) = ($4, $5, $6, $7),
                expires_at = CASE WHEN $4 IS NULL THEN coalesce($8, i.expires_at) ELSE $8 END
            """,
            *(user_id, intention_id, project_id, name, text, steps, directory, expires, scope.now),
        )
        stored = await rows.one(db, user_id, intention_id)
        wanted = await _from_root(db, scope, stored, wanted)
        await rows.add_cues(db, scope, stored, wanted)
        unwanted = [cue.id for cue in stored.cues if name and cue.cue not in wanted]
        await _drop(db, user_id, stored, unwanted)
        stored = await rows.one(db, user_id, intention_id)
    outcome = "created" if not existing else "unchanged" if existing[0] == stored else "updated"
    return Armed.model_validate(dict(intention_view(stored, scope)) | {"outcome": outcome})


async def add_cues(database: Database, scope: Scope, new: NewCues) -> Intention:
    if not (given := [*new.cues, *filter(None, [new.cue])]):
        raise Invalid.field("cues", "give at least one")
    async with database.writing(scope.user_id) as db:
        stored = await rows.locked(db, scope.user_id, new.intention_id, "intention_id")
        if not stored.is_open(scope.now):
            raise Conflict(f"{stored.id} is {stored.status(scope.now)}; open a new loop")
        wanted = await _from_root(db, scope, stored, _parsed(given, scope, stored.expires_at))
        await rows.add_cues(db, scope, stored, wanted)
        return intention_view(await rows.one(db, scope.user_id, stored.id), scope)


async def remove_cue(database: Database, scope: Scope, intention_id: str, cue_id: int) -> Intention:
    async with database.writing(scope.user_id) as db:
        stored = await rows.locked(db, scope.user_id, intention_id)
        if cue_id not in (cue.id for cue in stored.cues):
            raise NotFound(f"cue_id: {stored.id} has no cue {cue_id}")
        await _drop(db, scope.user_id, stored, [cue_id])
        return intention_view(await rows.one(db, scope.user_id, stored.id), scope)


def _parsed(given: Sequence[str], scope: Scope, expires: datetime | None) -> list[Cue]:
    parsed, faults = [], []
    for place, text in enumerate(given):
        try:
            parsed.append(cue := cues.parse(text, scope))
            if expires and cue.kind == "time" and datetime.fromisoformat(cue.value) >= expires:
                raise ValueError("that time is after the expiry")
        except ValueError as error:
            faults.append(Fault(f"cues[{place}]", str(error)))
    if faults:
        raise Invalid(faults[:10])
    return parsed


def _expiry(text: str | None, scope: Scope) -> datetime | None:
    with blaming("expires"):
        expires = cues.parse_time(text, scope, end_of_day=True) if text else None
        if expires and expires <= scope.now:
            raise ValueError("that time has passed")
        return expires


def _directory(text: str | None) -> str | None:
    with blaming("directory"):
        folder = cues.path_of(redact(text or "."))
    return None if folder == "**" else folder


async def _from_root(
    db: Connection, scope: Scope, stored: StoredIntention, given: list[Cue]
) -> list[Cue]:
    """Makes file cues relative to the root, since an absolute path matches in one clone only."""
    roots = await rows.roots(db, scope, [stored.project_id]) if stored.project_id else []
    return [
        cue._replace(value=relative or "**")
        if cue.kind == "file_open"
        and (relative := matches.place_of(cue.value, roots).relative) is not None
        else cue
        for cue in given
    ]


async def _free_id(db: Connection, user_id: str) -> str:
    while await rows.by_id(db, user_id, drawn := f"loop-{secrets.token_hex(4)}"):
        pass
    return drawn


async def _drop(
    db: Connection, user_id: str, stored: StoredIntention, cue_ids: Sequence[int]
) -> None:
    await db.execute(
        "DELETE FROM cues WHERE user_id = $1 AND intention_id = $2 AND id = ANY($3)",
        *(user_id, stored.id, cue_ids),
    )


class Close(UserRequest):
    commit: Commit | None = None


class NewCommit(ProjectRequest):
    commit: Commit
    closes: Annotated[list[Name], Field(max_length=limits.IDS), Listed] = []
    """The loops that the commit's message names."""
    files: Annotated[list[str], Field(max_length=limits.IDS), Listed] = []
    """The files that the commit changed, from the project's root. They are not stored."""


async def close(database: Database, scope: Scope, intention_id: str, request: Close) -> Intention:
    async with database.connection() as db, db.transaction():
        if (intention := await rows.locked(db, scope.user_id, intention_id)).name:
            raise Conflict(f"{intention.id} is a script, which never closes; delete it")
        return await _close(db, scope, intention, request.commit)


async def on_commit(database: Database, scope: Scope, new: NewCommit) -> Committed:
    """Closes the loops that a commit names, in any project, and suggests others by their files.

    An amended commit takes the place of the first.
    """
    named = list(dict.fromkeys(rows.parse_id(given, "closes") for given in new.closes))
    closed = []
    async with database.connection() as db:
        for intention_id in named:
            async with db.transaction():
                await rows.lock(db, scope.user_id, intention_id)
                intention = await rows.by_id(db, scope.user_id, intention_id)
                if intention and not intention.name:
                    closed.append(await _close(db, scope, intention, new.commit))
        others = await lists.in_directory(db, scope, None) if new.files else []
    files = [matches.place_of(path[: limits.PATH_CHARS], ()) for path in new.files]
    suggested = [
        Suggested(
            **dict(intention_view(loop, scope)),
            files=touched,
            command=f"afterword intent close {loop.id} --commit {new.commit[:12]}",
        )
        for loop in others
        if loop.is_open(scope.now)
        and not loop.name
        and (touched := matches.related_files(loop, files))
    ]
    unknown = [loop_id for loop_id in named if loop_id not in {done.id for done in closed}]
    return Committed(closed=closed, unknown=unknown, suggested=suggested)


async def _close(
    db: Connection, scope: Scope, loop: StoredIntention, commit: str | None
) -> Intention:
    if loop.ending != "closed":
        await rows.end(db, scope, loop.id, "closed")
    await db.execute(
        "UPDATE intentions SET commit = coalesce($3, commit) WHERE user_id = $1 AND id = $2",
        *(scope.user_id, loop.id, commit),
    )
    return intention_view(await rows.one(db, scope.user_id, loop.id), scope)
