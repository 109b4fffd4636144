"""Forgetting: the one operation that destroys, and it destroys completely."""

from dataclasses import replace
from itertools import filterfalse

from pydantic import BaseModel

from afterword.condensing import merged_wordings, summary_rows
from afterword.core.ids import MemoryId, names_a_loop
from afterword.core.replies import left_out_if
from afterword.core.requests import Skipped, UserRequest
from afterword.core.scope import Scope
from afterword.db.connection import Connection, Database, Params
from afterword.dreaming import upkeep as skills
from afterword.intentions import rows as intentions
from afterword.knowledge import upkeep
from afterword.lifecycle.selectors import ByPattern, Everything, Selector
from afterword.memory import identities, note_rows, projects, records, rows, web_pages
from afterword.memory.reach import Reach
from afterword.strength import retrievals


class ByIds(UserRequest):
    ids: records.Ids
    """Full ids, such as `e:12` or `loop-a1b2c3d4`."""
    dry_run: bool = False


class Forgotten(BaseModel):
    forgotten: int
    derived: int = 0
    """Memories that went because they came from these alone: facts, web pages and the like."""
    ids: list[str]
    dry_run: bool
    skipped: list[Skipped] = left_out_if([])
    skills: list[str] = left_out_if([])
    """Skills that were selected themselves."""
    derived_skills: list[str] = left_out_if([])
    """Skills that lost a text with its source. A later dream drafts them from what is left."""
    hint: str | None = left_out_if(None)


async def forget(database: Database, scope: Scope, selector: Selector) -> Forgotten:
    async with database.writing(scope.user_id) as db:
        project_ids, hint = await projects.for_forgetting(db, scope)
        selection = replace(selector.selection(scope, project_ids), superseded_too=True)
        param = Params()
        chosen = selection.memories(param)
        # A fact goes with its last turn. Its own date is no reason: a later turn may hold it too.
        if not (selection.kinds or isinstance(selector, ByPattern | Everything)):
            chosen += " AND NOT m.derived"
        found = await db.fetch(
            f"SELECT m.kind, m.id FROM memories m WHERE {chosen} ORDER BY m.id", *param
        )
        ids = await selector.narrow(db, scope, [MemoryId(*row) for row in found])
        # A filter is on memories, so any but the project leaves out all that is none.
        reach = None if selection.narrows else selector.reach(project_ids)
        loops = await intentions.reached(db, scope.user_id, reach) if reach else []
        reply = await _destroy(db, scope, ids, loops, reach, dry_run=selector.dry_run)
    return reply.model_copy(update={"hint": hint or reply.hint})


async def forget_ids(database: Database, scope: Scope, request: ByIds) -> Forgotten:
    named = {intentions.parse_id(text, "ids") for text in request.ids if names_a_loop(text)}
    for text in filterfalse(names_a_loop, request.ids):
        records.parse_id(text, "ids", full=True)
    async with database.writing(scope.user_id) as db:
        ids, skipped = await records.existing(db, scope.user_id, request.ids)
        found = await intentions.select(db, scope.user_id, "i.id = ANY($2)", list(named))
        loops = [own.id for own in found]
        reply = await _destroy(db, scope, ids, loops, dry_run=request.dry_run)
    skipped = [
        skip.model_copy(update={"reason": "there is no such loop"}) if names_a_loop(text) else skip
        for skip in skipped
        if (text := request.ids[skip.index]).strip().lower() not in loops
    ]
    return reply.model_copy(update={"skipped": skipped})


async def _destroy(
    db: Connection,
    scope: Scope,
    ids: list[MemoryId],
    loops: list[str],
    reach: Reach | None = None,
    *,
    dry_run: bool,
) -> Forgotten:
    user_id, numbers = scope.user_id, [memory_id.number for memory_id in ids]
    pages = set(await web_pages.read_in(db, user_id, numbers)).difference(numbers)
    loss = await upkeep.loss_of(db, user_id, numbers)
    condensed = await summary_rows.loss_of(db, user_id, numbers)
    derived, siblings = loss.orphans | condensed.summaries, await _merged_into(db, user_id, numbers)
    hints = [f"Merged into these, and so shown again: {', '.join(siblings)}."] if siblings else []
    lost = await skills.withdraw(db, user_id, numbers, reach, dry_run=dry_run)
    if (ids or loops) and not dry_run:
        await _keep_from_restores(db, user_id, numbers, loops)
    if ids and not dry_run:
        asked = await retrievals.stored_words(db, user_id)
        reworded = await merged_wordings.written_into(db, user_id, numbers)
        if not await merged_wordings.take_back(db, scope, numbers) and reworded:
            hints.append(f"{reworded[0]} was edited after a merge, and may still hold these words.")
        await summary_rows.withdraw(db, user_id, numbers, condensed)
        numbers += pages
        await identities.bury(db, user_id, [*numbers, *loss.orphans])
        await upkeep.withdraw(db, scope, numbers, loss)
        await note_rows.unlink(db, user_id, numbers)
        await projects.unlearn_folders(db, user_id, numbers)
        await rows.erase(db, user_id, numbers)
        await retrievals.withdraw(db, user_id, [*numbers, *derived], asked)
    if (ids or loops or lost.selected) and not dry_run:
        await intentions.erase(db, user_id, loops)
        await projects.drop_empty(db, user_id)
    chosen = [str(memory_id) for memory_id in ids if memory_id.number not in derived] + loops
    return Forgotten(
        forgotten=len(chosen),
        derived=len(pages | derived),
        ids=chosen,
        dry_run=dry_run,
        skills=lost.selected,
        derived_skills=lost.derived,
        hint=" ".join(hints) or None,
    )


async def _keep_from_restores(
    db: Connection, user_id: str, numbers: list[int], loops: list[str]
) -> None:
    found = await db.fetch(
        """
        SELECT uuid FROM memories WHERE user_id = $1 AND id = ANY($2)
        UNION ALL SELECT uuid FROM intentions WHERE user_id = $1 AND id = ANY($3)
        """,
        *(user_id, numbers, loops),
    )
    await identities.bury_uuids(db, user_id, [row[0] for row in found])


async def _merged_into(db: Connection, user_id: str, going: list[int]) -> list[str]:
    found = await db.fetch(
        """
        SELECT kind, id FROM memories
        WHERE user_id = $1 AND merged_into = ANY($2) AND id <> ALL($2) ORDER BY id LIMIT 20
        """,
        *(user_id, going),
    )
    return [str(MemoryId(*row)) for row in found]
