"""Runs a read on a second connection, where one can be had without starving the pool."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import TypeVar

from afterword.db.connection import Connection, Database

Result = TypeVar("Result")


@asynccontextmanager
async def alongside(
    db: Connection, read: Callable[[Connection], Awaitable[Result]], database: Database | None
) -> AsyncIterator[Callable[[], Awaitable[Result]]]:
    """Gives a function for the result. Without a second connection, that reads on `db`."""
    if database is None or database.doubling.locked():
        yield lambda: read(db)
        return

    async def on_its_own() -> Result:
        async with database.connection() as second:
            return await read(second)

    async with database.doubling:
        task = asyncio.create_task(on_its_own())
        try:
            yield lambda: task
        finally:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)
