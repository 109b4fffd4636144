"""Makes one project of two."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from pydantic import BaseModel

from afterword.core.errors import Invalid
from afterword.core.scope import Scope
from afterword.db.connection import Connection, Database
from afterword.index import passages
from afterword.memory import projects
from afterword.schemas.requests import PathText, UserRequest


class MergeRequest(UserRequest):
    project: PathText
    """The project that ends. Its names become aliases of the other."""
    into: PathText
    dry_run: bool = False


class Merged(BaseModel):
    project: str
    into: str
    moved: int
    dry_run: bool


Follow = Callable[[Connection, Scope, int], Awaitable[None]]


async def merge(
    database: Database, scope: Scope, request: MergeRequest, follow: Follow | None = None
) -> Merged:
    """`follow` gets the project's id after the move, in the same transaction."""
    user_id = scope.user_id
    async with database.writing(user_id) as db:
        old, old_name = await projects.one(
            db, replace(scope, project=(request.project,)), "project"
        )
        new, new_name = await projects.one(db, replace(scope, project=(request.into,)), "into")
        if old == new:
            raise Invalid.field("into", f"both names are {new_name} already")
        moved = await db.fetchval(
            "SELECT count(*) FROM memories WHERE user_id = $1 AND project_id = $2", user_id, old
        )
        if not request.dry_run:
            await _move(db, user_id, old, new)
            if follow:
                await follow(db, scope, new)
    return Merged(project=old_name, into=new_name, moved=moved, dry_run=request.dry_run)


async def _move(db: Connection, user_id: str, old: int, new: int) -> None:
    await passages.move(db, user_id, old, new)
    for table in ("memories", "statements", "intentions", "skills", "project_aliases"):
        await db.execute(
            f"UPDATE {table} SET project_id = $3 WHERE user_id = $1 AND project_id = $2",
            *(user_id, old, new),
        )
    await db.execute("DELETE FROM projects WHERE user_id = $1 AND id = $2", user_id, old)
