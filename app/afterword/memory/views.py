"""Reads memories with their present strength and links, and counts a fetch as a use."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TypeVar

from afterword.core.scope import Scope
from afterword.db.connection import Connection, Database
from afterword.memory import records
from afterword.schemas.memories import AnyMemory, Fetched, Linked, Memory
from afterword.strength import counters, links
from afterword.strength.scores import of_memories

Viewed = TypeVar("Viewed", bound=Memory)


async def with_strength(db: Connection, scope: Scope, memories: Sequence[Viewed]) -> list[Viewed]:
    """Adds strength and links to the memories, and leaves out any that was forgotten meanwhile."""
    by_id = {memory.number: memory for memory in memories}
    if not by_id:
        return []
    found = await of_memories(db, scope, by_id)
    linked = defaultdict(list)
    for near in await links.neighbours(db, scope, by_id):
        linked[near.of].append(link_view(near))
    return [
        memory.model_copy(update=found[memory_id]._asdict() | {"links": linked[memory_id]})
        for memory_id, memory in by_id.items()
        if memory_id in found
    ]


async def view(db: Connection, scope: Scope, memory_ids: Sequence[int]) -> list[AnyMemory]:
    return await with_strength(db, scope, await records.load(db, scope.user_id, memory_ids))


async def get(db: Connection, scope: Scope, memory_id: str) -> AnyMemory:
    """Returns one memory, and counts no use of it."""
    memory = await records.get(db, scope.user_id, memory_id)
    return next(iter(await with_strength(db, scope, [memory])), memory)


async def fetch(database: Database, scope: Scope, request: records.FetchRequest) -> Fetched:
    async with database.connection() as db:
        fetched = await records.fetch(db, scope.user_id, request)
    if request.use:
        memory_ids = [memory.number for memory in fetched.results]
        await counters.count_read(database, scope, memory_ids)
    async with database.connection() as db:
        results = await with_strength(db, scope, fetched.results)
    return Fetched(results=results, skipped=fetched.skipped)


async def use(database: Database, scope: Scope, memory_id: str) -> AnyMemory:
    async with database.writing(scope.user_id) as db:
        await counters.count_uses(
            db, scope, [await records.number_of(db, scope.user_id, memory_id)]
        )
        return await get(db, scope, memory_id)


def link_view(neighbour: links.Neighbour) -> Linked:
    return Linked(
        id=str(neighbour.id),
        weight=round(neighbour.weight, 3),
        uses=round(neighbour.link.uses, 2),
        permanent=neighbour.link.is_permanent,
    )
