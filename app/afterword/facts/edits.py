"""Applies the user's edits and pins to the ledger, where they overrule what was extracted.

After an edit, the turns' own wording becomes a derived memory that the edited note supersedes. It
never holds again, and is forgotten together with that note. No statement ends a pinned memory.
Functions that take a connection need the user's lock.
"""

from collections.abc import Collection
from datetime import datetime

from afterword.core.scope import Scope
from afterword.db.connection import Connection, Database
from afterword.facts import derived_memories, ledger, updates
from afterword.facts.derived_memories import twins_of
from afterword.facts.projection import settle
from afterword.memory import note_rows, records, views, writer, written_files
from afterword.memory.note_rows import Embedded, NoteState
from afterword.schemas.memories import AnyMemory
from afterword.schemas.requests import UserRequest
from afterword.strength import counters


async def save(
    db: Connection, scope: Scope, old: NoteState | None, new: NoteState, embedded: Embedded
) -> None:
    """Writes the state of a note that a request asked for."""
    await note_rows.save(db, scope, new, embedded, is_new=old is None)
    if old is None:
        return
    is_reworded = new.wording.body != old.wording.body
    if is_reworded or new.project_id != old.project_id:
        originals = await _detach_turns(db, scope, new.id)
        await overrule(db, scope, originals, new.id)
        await written_files.inherit(db, scope.user_id, new.id, originals)
    if is_reworded:
        await overrule_twins(db, scope, new.id)


async def supersede(db: Connection, scope: Scope, old_id: int, note_id: int, at: datetime) -> None:
    """Has a note replace a note or a fact, and its twins. All hold again if it is forgotten."""
    twins = await twins_of(db, scope.user_id, [old_id])
    await writer.supersede(db, scope.user_id, old_id, note_id, at)
    await writer.supersede_derived(db, scope, twins, note_id, overruled=False)


async def overrule(db: Connection, scope: Scope, derived: Collection[int], note_id: int) -> None:
    await writer.supersede_derived(db, scope, derived, note_id, overruled=True)


async def overrule_twins(db: Connection, scope: Scope, note_id: int) -> None:
    originals = await derived_memories.overruled_by(db, scope.user_id, [note_id])
    await overrule(db, scope, await twins_of(db, scope.user_id, originals), note_id)


async def _detach_turns(db: Connection, scope: Scope, note_id: int) -> set[int]:
    """Moves the turns' statements from this note to derived memories, and returns their ids."""
    user_id = scope.user_id
    attached = await ledger.of_memories(db, user_id, [note_id])
    from_turns = [entry for entry in attached if not entry.is_curated]
    if not from_turns:
        return set()
    await ledger.detach(db, user_id, from_turns)
    outdated = [entry for entry in attached if entry.is_curated]
    await updates.swap(db, scope, outdated, [], from_turns)
    entry_ids = [entry.id for entry in from_turns]
    moved = await ledger.select(db, user_id, "AND s.id = ANY($2)", entry_ids)
    return await derived_memories.among(db, user_id, [entry.memory_id or 0 for entry in moved])


class Pin(UserRequest):
    pinned: bool = True


async def pin(database: Database, scope: Scope, memory_id: str, request: Pin) -> AnyMemory:
    async with database.writing(scope.user_id) as db:
        row_id = await records.number_of(db, scope.user_id, memory_id)
        await set_pin(db, scope, row_id, pinned=request.pinned)
        return await views.get(db, scope, memory_id)


async def set_pin(db: Connection, scope: Scope, memory_id: int, *, pinned: bool) -> bool:
    """Pins or unpins a memory, and says whether that changed it."""
    if changed := await counters.pin(db, scope, memory_id, pinned=pinned):
        if pinned:
            # To pin a memory that was merged away or retired is to want it shown.
            await writer.end_retirement(db, scope.user_id, memory_id)
            await writer.unmerge(db, scope.user_id, [memory_id])
        await settle(db, scope, await ledger.of_memories(db, scope.user_id, [memory_id]))
    return changed
