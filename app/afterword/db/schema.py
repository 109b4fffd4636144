"""Compares the database's schema with this release's, and migrates it."""

from pathlib import Path
from typing import TYPE_CHECKING

from afterword.core.errors import CannotStart
from afterword.db.connection import Address, Connection

if TYPE_CHECKING:
    import sqlalchemy

_PACKAGED = Path(__file__).parent / "migrations"
_MIGRATIONS = _PACKAGED if _PACKAGED.exists() else Path(__file__).parents[3] / "alembic"
# A revision's file starts with its number, so the check at each start need not load Alembic.
REVISIONS = sorted(path.name.partition("_")[0] for path in _MIGRATIONS.glob("versions/[0-9]*.py"))
_MIGRATION_LOCK = int.from_bytes(b"afterwrd")


async def check(address: Address) -> None:
    async with address.connected() as db:
        found = await _known_revision(db)
    if found != REVISIONS[-1]:
        state = f"is at revision {found}" if found else "has no afterword schema"
        raise CannotStart(
            f"The database {state}, and this release needs {REVISIONS[-1]}. "
            "Run `afterword migrate`."
        )


async def migrate(address: Address) -> bool:
    """Brings the schema up to date in one transaction, and says whether that changed it."""
    async with address.connected() as db:
        await db.execute("SELECT pg_advisory_lock($1)", _MIGRATION_LOCK)
        if await _known_revision(db) == REVISIONS[-1]:
            return False
        await _check_pgvector(db)
        await _upgrade(address)
    return True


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
        raise CannotStart(f"The migration failed, and changed nothing: {cause}") from None
    finally:
        await engine.dispose()


def _run_alembic(connection: "sqlalchemy.Connection") -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")
