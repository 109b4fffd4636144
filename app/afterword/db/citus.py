"""Spreads the tables over a Citus cluster by `user_id`, so that a user's rows lie on one node."""

from collections.abc import Sequence

import asyncpg

from afterword.core.errors import CannotStart
from afterword.db.connection import Connection


async def distribute(db: Connection, tables: Sequence[str]) -> bool:
    """Does nothing without the extension. Says whether any table was left to distribute.

    `tables` are in the order of their foreign keys, with `users` first.
    """
    if not await db.fetchval("SELECT true FROM pg_extension WHERE extname = 'citus'"):
        return False
    query = "SELECT logicalrelid::text FROM pg_dist_partition WHERE partmethod = 'h'"
    done = {row[0] for row in await db.fetch(query)}
    left = [table for table in tables if table not in done]
    try:
        async with db.transaction():
            # Tables that refer to each other can change in one transaction only this way.
            await db.execute("SET LOCAL citus.multi_shard_modify_mode = 'sequential'")
            for table in left:
                await db.execute(
                    "SELECT create_distributed_table($1::text, 'user_id', colocate_with => $2)",
                    *(table, "none" if table == tables[0] else tables[0]),
                )
    except asyncpg.PostgresError as error:
        raise CannotStart(f"Citus did not distribute the tables: {error.message}.") from None
    return bool(left)
