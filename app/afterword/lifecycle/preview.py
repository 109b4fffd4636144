"""Names what a forget changes besides the memories that were selected."""

from collections.abc import Collection, Sequence

from pydantic import BaseModel

from afterword.core.scope import Scope
from afterword.db.connection import Connection
from afterword.facts import forget
from afterword.facts.shadows import shadowed
from afterword.index.selection import GLOBAL, Selection
from afterword.memory import records, writer
from afterword.schemas.replies import left_out_if

MOST_NAMED = 200
_TEXT_CHARS = 300


class Affected(BaseModel):
    id: str
    text: str | None = left_out_if(None)
    """Its first 300 characters. What has just been forgotten has none."""


async def named(
    db: Connection, user_id: str, numbers: Collection[int], *, with_texts: bool = True
) -> list[Affected]:
    """The first of these memories: facts and notes before summaries and web pages."""
    first = await db.fetch(
        """
        SELECT id FROM memories WHERE user_id = $1 AND id = ANY($2)
        ORDER BY kind IN ('summary', 'web'), id LIMIT $3
        """,
        *(user_id, list(numbers), MOST_NAMED),
    )
    return [
        Affected(id=memory.id, text=memory.text[:_TEXT_CHARS] if with_texts else None)
        for memory in await records.load(db, user_id, [row[0] for row in first])
    ]


async def current_again(
    db: Connection, scope: Scope, going: Sequence[int], loss: forget.Loss
) -> set[int]:
    """The memories that these had superseded, absorbed or hidden, and that then show again.

    It forgets their statements to see, and takes that back.
    """
    user_id, gone = scope.user_id, {*going, *loss.orphans}
    project_ids = {entry.project_id for entry in loss.statements} - {GLOBAL}
    hidden = await _hidden(db, user_id, project_ids)
    if all(number in gone for number, _ in hidden):
        return set()
    trial = db.transaction()
    await trial.start()
    await forget.withdraw(db, scope, going, loss)
    await writer.skip_as_successors(db, user_id, going)
    await writer.unmerge_from(db, user_id, going)
    freed = {number for number, _ in hidden - await _hidden(db, user_id, project_ids)} - gone
    left = await db.fetch(
        """
        SELECT id FROM memories
        WHERE user_id = $1 AND id = ANY($2) AND superseded_by IS NULL AND merged_into IS NULL
        """,
        *(user_id, list(freed)),
    )
    await trial.rollback()
    return {row[0] for row in left}


async def _hidden(db: Connection, user_id: str, project_ids: set[int]) -> set[tuple[int, int]]:
    """Each memory that does not show, with the project that hides it, or `GLOBAL` for all."""
    rows = await db.fetch(
        """
        SELECT id FROM memories WHERE user_id = $1 AND superseded_by IS NOT NULL
        UNION SELECT id FROM memories WHERE user_id = $1 AND merged_into IS NOT NULL
        """,
        user_id,
    )
    hidden = {(row[0], GLOBAL) for row in rows}
    for project_id in project_ids:
        for kind in ("fact", "note"):
            numbers = await shadowed(db, Selection(user_id, (project_id,)), kind)
            hidden |= {(number, project_id) for number in numbers}
    return hidden
