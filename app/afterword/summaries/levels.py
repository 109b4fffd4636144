"""Shows a memory at its level. The texts are made when they are first wanted."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

import asyncpg
from pydantic import BaseModel

from afterword.core.scope import Scope
from afterword.db import jobs
from afterword.db.connection import Connection, Database
from afterword.memory import level_texts, records, views
from afterword.memory.level_texts import LevelTexts
from afterword.memory.lists import Show
from afterword.schemas.memories import AnyMemory, Level, Listed, Written
from afterword.schemas.requests import UserRequest
from afterword.strength.counters import UNWRITABLE
from afterword.summaries import summariser
from afterword.summaries.summariser import CHARS, SUMMARY_JOB

_CONDENSED = ("L1", "L2", "L3")
# Each is a paid call, and a long list must not spend the day's.
_ASKED_AT_ONCE = 10


class GivenLevels(LevelTexts, UserRequest):
    pass


class Levels(BaseModel):
    id: str
    level: Level | None
    """The level that the memory has faded to."""
    levels: dict[str, Written]


def text_at(memory: AnyMemory, level: str | None) -> str | None:
    """Returns the memory's text at a level, or None at L0. A folded memory shows its keywords."""
    if level in (None, "L0"):
        return None
    return _written(memory, min(str(level), "L3")).text


async def texts_of(memories: Sequence[AnyMemory]) -> list[str | None]:
    if all(memory.level == "L0" for memory in memories):
        return [None] * len(memories)
    return await asyncio.to_thread(lambda: [text_at(memory, memory.level) for memory in memories])


def showing(*, has_llm: bool) -> Show:
    async def show(db: Connection, scope: Scope, memories: Sequence[AnyMemory]) -> list[Listed]:
        if has_llm:
            await ask_llm(db, scope, [memory for memory in memories if memory.level in _CONDENSED])
        return [
            Listed.of(memory).model_copy(update={"shown": text})
            for memory, text in zip(memories, await texts_of(memories), strict=True)
        ]

    return show


async def ask_llm(db: Connection, scope: Scope, memories: Sequence[AnyMemory]) -> None:
    """Queues LLM jobs for the level texts that these memories lack. Extracts stand in meanwhile."""
    wanted = [
        memory.number
        for memory in memories
        if len(memory.text) > CHARS["L1"] and memory.levels.keys() != set(_CONDENSED)
    ]
    # A memory may be forgotten meanwhile.
    with suppress(*UNWRITABLE, asyncpg.ForeignKeyViolationError):
        for (memory_id,) in await db.fetch(
            """
            SELECT id FROM memories m
            WHERE user_id = $1 AND id = ANY($2) AND NOT derived AND NOT EXISTS (
                SELECT FROM jobs WHERE (user_id, memory_id, kind) = ($1, m.id, $3)
            )
            ORDER BY array_position($2, id) LIMIT $4
            """,
            *(scope.user_id, wanted, SUMMARY_JOB, _ASKED_AT_ONCE),
        ):
            # One at a time: without the user's lock, holding several could deadlock with a forget.
            await jobs.enqueue(db, scope.user_id, SUMMARY_JOB, [memory_id])


async def levels_of(db: Connection, scope: Scope, memory_id: str, *, has_llm: bool) -> Levels:
    memory = await views.get(db, scope, memory_id)
    if has_llm:
        await ask_llm(db, scope, [memory])
    texts = await asyncio.to_thread(
        lambda: {level: _written(memory, level) for level in _CONDENSED}
    )
    return Levels(id=memory.id, level=memory.level, levels=texts)


async def give(database: Database, scope: Scope, memory_id: str, given: GivenLevels) -> Levels:
    async with database.writing(scope.user_id) as db:
        row_id = await records.number_of(db, scope.user_id, memory_id)
        await level_texts.store(db, scope.user_id, row_id, given.clean(), given=True)
        return await levels_of(db, scope, memory_id, has_llm=False)


def _written(memory: AnyMemory, level: str) -> Written:
    stored = memory.levels.get(level)
    return stored or Written(text=summariser.extracted(memory, level), by="extraction")
