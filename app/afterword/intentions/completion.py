"""Closes loops: by request, or by a commit that says so."""

from typing import Annotated

from pydantic import Field

from afterword.core import limits
from afterword.core.errors import Conflict
from afterword.core.scope import Scope
from afterword.db.connection import Connection, Database
from afterword.intentions import lists, matches, rows
from afterword.intentions.rows import StoredIntention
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
                if (
                    intention := await rows.by_id(db, scope.user_id, intention_id)
                ) and not intention.name:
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
