"""Closes loops: by request, or by a commit that says so."""

from typing import Annotated

from pydantic import Field

from afterword.core import limits
from afterword.core.errors import Conflict
from afterword.core.scope import Scope
from afterword.db.connection import Connection, Database
from afterword.intentions import lists, matches, rows
from afterword.intentions.rows import Stored
from afterword.intentions.views import intention_view
from afterword.schemas.intentions import Committed, Intention, Suggested
from afterword.schemas.requests import Commit, Listed, Name, ProjectRequest, UserRequest


class Close(UserRequest):
    commit: Commit | None = None


class NewCommit(ProjectRequest):
    commit: Commit
    closes: Annotated[list[Name], Field(max_length=limits.IDS), Listed] = []
    """The loops that its message names."""
    files: Annotated[list[str], Field(max_length=limits.IDS), Listed] = []
    """Those that it changed, from the project's root. They are not stored."""


async def close(database: Database, scope: Scope, intention_id: str, request: Close) -> Intention:
    async with database.connection() as db, db.transaction():
        if (own := await rows.locked(db, scope.user_id, intention_id)).name:
            raise Conflict(f"{own.id} is a script, which never closes; delete it")
        return await _close(db, scope, own, request.commit)


async def on_commit(database: Database, scope: Scope, new: NewCommit) -> Committed:
    """A loop of any project can be named. An amended commit takes the place of the first."""
    named = list(dict.fromkeys(rows.parse_id(own, "closes") for own in new.closes))
    closed = []
    async with database.connection() as db:
        for intention_id in named:
            async with db.transaction():
                await rows.lock(db, scope.user_id, intention_id)
                if (own := await rows.by_id(db, scope.user_id, intention_id)) and not own.name:
                    closed.append(await _close(db, scope, own, new.commit))
        others = await lists.here(db, scope, None) if new.files else []
    files = [matches.place_of(path[: limits.PATH_CHARS], ()) for path in new.files]
    suggested = [
        Suggested(
            **dict(intention_view(own, scope)),
            files=touched,
            command=f"afterword intent close {own.id} --commit {new.commit[:12]}",
        )
        for own in others
        if own.is_open(scope.now) and not own.name and (touched := matches.overlap(own, files))
    ]
    unknown = [own for own in named if own not in {done.id for done in closed}]
    return Committed(closed=closed, unknown=unknown, suggested=suggested)


async def _close(db: Connection, scope: Scope, loop: Stored, commit: str | None) -> Intention:
    if loop.ending != "closed":
        await rows.end(db, scope, loop.id, "closed")
    await db.execute(
        "UPDATE intentions SET commit = coalesce($3, commit) WHERE user_id = $1 AND id = $2",
        *(scope.user_id, loop.id, commit),
    )
    return intention_view(await rows.one(db, scope.user_id, loop.id), scope)
