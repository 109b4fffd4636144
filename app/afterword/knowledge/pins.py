"""Pins and unpins a memory. No statement ends a memory while it is pinned."""

from afterword.core.requests import UserRequest
from afterword.core.scope import Scope
from afterword.db.connection import Connection, Database
from afterword.knowledge import ledger
from afterword.knowledge.settling import settle
from afterword.memory import records, viewing
from afterword.memory.shapes import Whole
from afterword.strength import uses


class Pin(UserRequest):
    pinned: bool = True


async def pin(database: Database, scope: Scope, memory_id: str, request: Pin) -> Whole:
    async with database.writing(scope.user_id) as db:
        number = await records.number_of(db, scope.user_id, memory_id)
        await set_pin(db, scope, number, pinned=request.pinned)
        return await viewing.get(db, scope, memory_id)


async def set_pin(db: Connection, scope: Scope, number: int, *, pinned: bool) -> bool:
    """Says whether that is a change. The caller holds the user's lock."""
    if changed := await uses.pin(db, scope, number, pinned=pinned):
        await settle(db, scope, await ledger.of_memories(db, scope.user_id, [number]))
    return changed
