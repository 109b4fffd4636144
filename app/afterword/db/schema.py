"""Checks the database's schema against this release's, and migrates it.

On a Citus cluster, migrating also distributes the tables by `user_id`, so that a user's rows lie on
one node.
"""

import logging
import re
from collections.abc import Awaitable, Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING

import asyncpg

from afterword.config.settings import Settings
from afterword.core.errors import CannotStart
from afterword.core.package_data import packaged
from afterword.db.connection import Address, Connection, locate

if TYPE_CHECKING:
    import sqlalchemy

logger = logging.getLogger(__name__)

_MIGRATIONS = packaged("db/migrations", "alembic")
# A revision's file starts with its number, so the check at each start need not load Alembic.
REVISIONS = sorted(path.name.partition("_")[0] for path in _MIGRATIONS.glob("versions/[0-9]*.py"))
_MIGRATION_LOCK = int.from_bytes(b"afterwrd")


@cache
def _migration_sources() -> str:
    """Joins the migrations' text. They are the schema's only definition, so it is read there."""
    return "".join(path.read_text() for path in sorted(_MIGRATIONS.glob("versions/[0-9]*.py")))


def tables() -> list[str]:
    """Lists the tables, each after those that its foreign keys refer to."""
    return re.findall(r"CREATE TABLE (\w+)", _migration_sources())


@cache
def indexes() -> dict[str, str]:
    """Maps each index that backs no key to what follows `ON` in its definition."""
    return dict(re.findall(r'CREATE INDEX (\w+) ON ([^;"]+)', _migration_sources()))


async def require(settings: Settings) -> None:
    """Checks the configured database's schema, unless the settings skip the check."""
    if settings.skip_schema_check:
        logger.warning("The schema is not checked (AFTERWORD_SKIP_SCHEMA_CHECK).")
    else:
        await check(locate(settings))


async def check(address: Address) -> None:
    async with address.connected() as db:
        found = await _known_revision(db)
    if found != REVISIONS[-1]:
        state = f"is at revision {found}" if found else "has no afterword schema"
        raise CannotStart(
            f"The database {state}, and this release needs {REVISIONS[-1]}. "
            "Run `afterword migrate`."
        )


async def migrate(
    address: Address, before: Callable[[str], Awaitable[object]] | None = None
) -> bool:
    """Brings the schema up to date in one transaction, and returns whether that changed it.

    `before` is called with the current revision if an existing store is about to change.
    """
    async with address.connected() as db:
        await db.execute("SELECT pg_advisory_lock($1)", _MIGRATION_LOCK)
        if is_behind := (found := await _known_revision(db)) != REVISIONS[-1]:
            await _check_pgvector(db)
            if found and before:
                await before(found)
            await _upgrade(address)
        return await _distribute(db, tables()) or is_behind


async def _known_revision(db: Connection) -> str | None:
    if not await db.fetchval("SELECT to_regclass('alembic_version')"):
        return None
    found: str | None = await db.fetchval("SELECT max(version_num) FROM alembic_version")
    if found is not None and found not in REVISIONS:
        raise CannotStart(
            f"The database is at revision {found}, from a newer release or another program, and "
            "was left untouched. Upgrade afterword, then run `afterword migrate`."
        )
    return found


async def _check_pgvector(db: Connection) -> None:
    version = await db.fetchval(
        """
        SELECT coalesce(installed_version, default_version)
        FROM pg_available_extensions WHERE name = 'vector'
        """
    )
    if version is None or [int(part) for part in version.split(".")[:2]] < [0, 8]:
        raise CannotStart(
            f"The database server needs pgvector 0.8 or later, and has {version or 'none'}."
        )


async def _upgrade(address: Address) -> None:
    from sqlalchemy.exc import DBAPIError
    from sqlalchemy.ext.asyncio import create_async_engine

    engine = create_async_engine("postgresql+asyncpg://", async_creator=address.connect)
    try:
        async with engine.begin() as connection:
            await connection.run_sync(_run_alembic)
    except DBAPIError as error:
        cause = " ".join(str(error.orig).split())
        if "permission denied to create extension" in cause:
            cause = "the role may not add pgvector. Have a superuser run `CREATE EXTENSION vector`."
        raise CannotStart(f"The migration failed, and changed nothing: {cause}") from None
    finally:
        await engine.dispose()


def _run_alembic(connection: "sqlalchemy.Connection") -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")


async def _distribute(db: Connection, tables: Sequence[str]) -> bool:
    """Distributes the tables if Citus is installed, and returns whether any still needed it.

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
