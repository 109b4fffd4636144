"""Forgetting: the one operation that destroys, and it destroys completely."""

from dataclasses import replace

from pydantic import BaseModel, Field

from afterword.core.ids import MemoryId
from afterword.core.requests import Skipped, UserRequest
from afterword.core.scope import Scope
from afterword.db.connection import Connection, Database, Params
from afterword.index import passages
from afterword.lifecycle.selectors import Selector
from afterword.memory import identities, note_rows, projects, records, web_pages


class ByIds(UserRequest):
    ids: records.Ids
    """Full ids, such as `e:12`."""
    dry_run: bool = False


class Forgotten(BaseModel):
    forgotten: int
    derived: int = 0
    """Memories that went because they came from these: the web pages read in a turn."""
    ids: list[str]
    dry_run: bool
    skipped: list[Skipped] = Field(default=[], exclude_if=lambda skipped: not skipped)
    hint: str | None = Field(default=None, exclude_if=lambda hint: hint is None)


async def forget(database: Database, scope: Scope, selector: Selector) -> Forgotten:
    async with database.writing(scope.user_id) as db:
        project_ids, hint = await projects.for_forgetting(db, scope)
        selection = replace(selector.selection(scope, project_ids), superseded_too=True)
        param = Params()
        rows = await db.fetch(
            f"SELECT m.kind, m.id FROM memories m WHERE {selection.memories(param)} ORDER BY m.id",
            *param,
        )
        ids = await selector.narrow(db, scope, [MemoryId(*row) for row in rows])
        reply = await _destroy(db, scope.user_id, ids, dry_run=selector.dry_run)
    return reply.model_copy(update={"hint": hint})


async def forget_ids(database: Database, scope: Scope, request: ByIds) -> Forgotten:
    for text in request.ids:
        records.parse_id(text, "ids", full=True)
    async with database.writing(scope.user_id) as db:
        ids, skipped = await records.existing(db, scope.user_id, request.ids)
        reply = await _destroy(db, scope.user_id, ids, dry_run=request.dry_run)
    return reply.model_copy(update={"skipped": skipped})


async def _destroy(
    db: Connection, user_id: str, ids: list[MemoryId], *, dry_run: bool
) -> Forgotten:
    numbers = [memory_id.number for memory_id in ids]
    derived = set(await web_pages.read_in(db, user_id, numbers)).difference(numbers)
    if ids and not dry_run:
        numbers += derived
        await identities.bury(db, user_id, numbers)
        await note_rows.unlink(db, user_id, numbers)
        await projects.unlearn_folders(db, user_id, numbers)
        await passages.remove(db, user_id, numbers)
        # All else that belongs to a memory goes with it, by a cascading key.
        await db.execute(
            "DELETE FROM memories WHERE user_id = $1 AND id = ANY($2)", user_id, numbers
        )
        await projects.drop_empty(db, user_id)
    return Forgotten(
        forgotten=len(ids), derived=len(derived), ids=list(map(str, ids)), dry_run=dry_run
    )
