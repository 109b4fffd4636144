"""The forget operation, with its dry run. It alone destroys memories, and does so completely."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import filterfalse
from pathlib import Path
from typing import Annotated, NamedTuple, Self

from pydantic import Field, model_validator

from afterword.core import limits
from afterword.core.ids import MemoryId, names_a_loop
from afterword.core.scope import Scope
from afterword.db import backups
from afterword.db.connection import Connection, Database, Params
from afterword.facts import derived_memories, ledger
from afterword.facts import forget as facts_forget
from afterword.facts.shadows import shadowed
from afterword.index.selection import GLOBAL, Selection
from afterword.intentions import rows as intentions
from afterword.lifecycle import merge
from afterword.lifecycle.selectors import ByPattern, Everything, Selector
from afterword.memory import identities, projects, records, web_pages, writer, written_files
from afterword.memory.filters import Reach
from afterword.schemas.requests import Listed, Name, UserRequest
from afterword.schemas.writes import Affected, Forgotten
from afterword.skills import forget as skills
from afterword.skills.library import SkillName
from afterword.strength import retrievals
from afterword.summaries import consolidation, summary_rows

_MOST_NAMED = 200
_TEXT_CHARS = 300
_BACKUP_GOES = "The copy of the database from before the upgrade {} deleted too, as it holds these."
_STILL_WRITTEN = (
    "A copy is in {}, which a forget does not change. Run `afterword brief --write` there "
    "afterwards. If it was committed, git's history keeps it."
)


class ByIds(UserRequest):
    ids: Annotated[list[Name], Field(max_length=limits.IDS), Listed] = []
    """Full ids, such as `e:12` or `loop-a1b2c3d4`."""
    skills: Annotated[list[SkillName], Field(max_length=limits.IDS), Listed] = []
    """The names of skills."""
    dry_run: bool = False

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if not (self.ids or self.skills):
            raise ValueError("give at least one of `ids`")
        return self


class _Selected(NamedTuple):
    memories: list[MemoryId]
    loops: list[str]
    skills: Reach | None


async def forget(database: Database, scope: Scope, selector: Selector, home: Path) -> Forgotten:
    """Forgets what the selector selects. `home` is the data folder, whose backups go too."""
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
        # A filter is on memories, so any but the project leaves out loops and skills.
        reach = None if selection.narrows else selector.reach(project_ids)
        loops = await intentions.reached(db, scope.user_id, reach) if reach else []
        reply = await _forget(db, scope, _Selected(ids, loops, reach), home, selector.dry_run)
    return reply.model_copy(update={"hint": " ".join(filter(None, (hint, reply.hint))) or None})


async def forget_ids(database: Database, scope: Scope, request: ByIds, home: Path) -> Forgotten:
    named = {intentions.parse_id(text, "ids") for text in request.ids if names_a_loop(text)}
    for text in filterfalse(names_a_loop, request.ids):
        records.parse_id(text, "ids", full=True)
    async with database.writing(scope.user_id) as db:
        ids, skipped = await records.existing(db, scope.user_id, request.ids)
        found = await intentions.select(db, scope.user_id, "i.id = ANY($2)", list(named))
        loops = [loop.id for loop in found]
        reach = Reach(None, request.skills.__contains__) if request.skills else None
        reply = await _forget(db, scope, _Selected(ids, loops, reach), home, request.dry_run)
    skipped = [
        skip.model_copy(update={"reason": "there is no such loop"}) if names_a_loop(text) else skip
        for skip in skipped
        if (text := request.ids[skip.index]).strip().lower() not in loops
    ]
    return reply.model_copy(update={"skipped": skipped})


async def _forget(
    db: Connection, scope: Scope, chosen: _Selected, home: Path, dry_run: bool
) -> Forgotten:
    user_id, selected = scope.user_id, {memory_id.number for memory_id in chosen.memories}
    dependents = await facts_forget.dependents_of(db, user_id, selected)
    going = sorted(selected | dependents)
    pages = set(await web_pages.read_in(db, user_id, going)) - selected
    loss = await facts_forget.loss_of(db, user_id, going)
    summaries = await summary_rows.loss_of(db, user_id, going)
    derived = loss.orphans | summaries.erased | dependents | pages
    revived = await _current_again(db, scope, going, loss) if going else set()
    lost = await skills.withdraw(db, user_id, going, chosen.skills, dry_run=dry_run)
    ids = [str(memory) for memory in chosen.memories if memory.number not in derived] + chosen.loops
    reply = Forgotten(
        forgotten=len(ids),
        derived=len(derived),
        ids=ids,
        dry_run=dry_run,
        derived_memories=await _affected(db, user_id, derived, with_texts=dry_run),
        skills=lost.selected,
        derived_skills=lost.derived,
        written_to=await _files_holding(db, user_id, {*going, *derived}, loss),
    )
    hints = [_STILL_WRITTEN.format(" and ".join(reply.written_to))] if reply.written_to else []
    if (ids or going or lost.selected) and backups.copies_in(home):
        hints.append(_BACKUP_GOES.format("will be" if dry_run else "was"))
    if (ids or going or lost.selected) and not dry_run:
        await _leave_tombstones(db, user_id, going, chosen.loops)
        if going:
            hints += await _destroy(db, scope, going, pages, loss, summaries)
        await intentions.erase(db, user_id, chosen.loops)
        await projects.drop_empty(db, user_id)
        # This precedes the commit, so that no crash leaves a copy of what was forgotten.
        await asyncio.to_thread(backups.discard, home)
    reply.current_again = await _affected(db, user_id, revived)
    reply.hint = " ".join(hints) or None
    return reply


async def _files_holding(
    db: Connection, user_id: str, gone: set[int], loss: facts_forget.Loss
) -> list[str]:
    """Returns the files that hold one of these memories, or a wording that goes with its turn."""
    touched = {entry.memory_id for entry in loss.statements if entry.memory_id} - gone
    staying = await derived_memories.among(db, user_id, touched)
    lost_ids = {entry.id for entry in loss.statements}
    kept = {
        (entry.memory_id, entry.statement.text)
        for entry in await ledger.of_memories(db, user_id, staying)
        if entry.id not in lost_ids
    }
    shown = await records.load(db, user_id, list(staying))
    reworded = {memory.number for memory in shown if (memory.number, memory.text) not in kept}
    return await written_files.holding(db, user_id, gone | reworded)


async def discard(db: Connection, scope: Scope, turn_ids: list[int]) -> None:
    """Deletes turns that should not have been stored. They leave no tombstone, and may return."""
    user_id = scope.user_id
    await identities.drop_names(db, user_id, turn_ids)
    pages = set(await web_pages.read_in(db, user_id, turn_ids))
    loss = await facts_forget.loss_of(db, user_id, turn_ids)
    summaries = await summary_rows.loss_of(db, user_id, turn_ids)
    await _destroy(db, scope, turn_ids, pages, loss, summaries)


async def _destroy(
    db: Connection,
    scope: Scope,
    going: list[int],
    pages: set[int],
    loss: facts_forget.Loss,
    summaries: summary_rows.Loss,
) -> list[str]:
    """Deletes the memories with all that came of them, and gives hints for the user."""
    user_id, hints = scope.user_id, []
    query_words = await retrievals.indexed_query_terms(db, user_id)
    reworded = await merge.written_into(db, user_id, going)
    if not await merge.take_back(db, scope, going) and reworded:
        hints.append(f"{reworded[0]} was edited after a merge, and may still hold these words.")
    await summary_rows.withdraw(db, user_id, going, summaries)
    memory_ids = [*going, *pages]
    await identities.tombstone_names(db, user_id, [*memory_ids, *loss.orphans])
    await facts_forget.withdraw(db, scope, memory_ids, loss)
    await writer.skip_as_successors(db, user_id, memory_ids)
    await projects.unlearn_folders(db, user_id, memory_ids)
    await writer.erase(db, user_id, memory_ids)
    await consolidation.rewrite(db, scope, summaries.rewritten)
    changed = [*memory_ids, *loss.orphans, *summaries.erased, *summaries.rewritten]
    await retrievals.withdraw(db, user_id, changed, query_words)
    return hints


async def _leave_tombstones(
    db: Connection, user_id: str, memory_ids: list[int], loops: list[str]
) -> None:
    found = await db.fetch(
        """
        SELECT uuid FROM memories WHERE user_id = $1 AND id = ANY($2)
        UNION ALL SELECT uuid FROM intentions WHERE user_id = $1 AND id = ANY($3)
        """,
        *(user_id, memory_ids, loops),
    )
    await identities.tombstone_uuids(db, user_id, [row[0] for row in found])
    await identities.tombstone_wordings(db, user_id, memory_ids)


async def _affected(
    db: Connection, user_id: str, memory_ids: Collection[int], *, with_texts: bool = True
) -> list[Affected]:
    """Names the first of these memories: facts and notes before summaries and web pages."""
    first = await db.fetch(
        """
        SELECT id FROM memories WHERE user_id = $1 AND id = ANY($2)
        ORDER BY kind IN ('summary', 'web'), id LIMIT $3
        """,
        *(user_id, list(memory_ids), _MOST_NAMED),
    )
    return [
        Affected(id=memory.id, text=memory.text[:_TEXT_CHARS] if with_texts else None)
        for memory in await records.load(db, user_id, [row[0] for row in first])
    ]


async def _current_again(
    db: Connection, scope: Scope, going: Sequence[int], loss: facts_forget.Loss
) -> set[int]:
    """Returns the memories that show again once these are gone.

    To find them it forgets the statements in a savepoint, and rolls that back.
    """
    user_id, gone = scope.user_id, {*going, *loss.orphans}
    project_ids = {entry.project_id for entry in loss.statements} - {GLOBAL}
    hidden = await _hidden(db, user_id, project_ids)
    if all(memory_id in gone for memory_id, _ in hidden):
        return set()
    trial = db.transaction()
    await trial.start()
    await facts_forget.withdraw(db, scope, going, loss)
    await writer.skip_as_successors(db, user_id, going)
    await writer.unmerge_from(db, user_id, going)
    freed = {memory_id for memory_id, _ in hidden - await _hidden(db, user_id, project_ids)} - gone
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
    """Returns each memory that does not show, with the project that hides it or `GLOBAL`."""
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
            memory_ids = await shadowed(db, Selection(user_id, (project_id,)), kind)
            hidden |= {(memory_id, project_id) for memory_id in memory_ids}
    return hidden
