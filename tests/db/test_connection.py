import asyncio

import psutil
import pytest

from afterword.core.errors import Unavailable
from afterword.core.processes import wait_until_gone


@pytest.mark.parametrize("turns_of_the_loop", range(5))
async def test_a_backend_that_ends_between_two_statements_is_an_outage(database, turns_of_the_loop):
    """The driver fails in another way before it has read the last words, after, and at the end."""

    async def use():
        async with database.connection() as db:
            backend = psutil.Process(await db.fetchval("SELECT pg_backend_pid()"))
            backend.terminate()
            wait_until_gone([backend], 60)
            for _ in range(turns_of_the_loop):
                await asyncio.sleep(0)
            await db.fetchval("SELECT 1")

    with pytest.raises(Unavailable):
        await use()
    await database.ping()
