"""Locks the data folder, and opens and migrates its database."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import partial

from filelock import FileLock, Timeout

from afterword.client.launch import make_home
from afterword.config.settings import Settings
from afterword.core.errors import CannotStart
from afterword.core.runfile import running_server
from afterword.db import schema
from afterword.db.backups import back_up
from afterword.db.connection import data_folder, locate
from afterword.db.embedded import EmbeddedPostgres


class InUse(CannotStart):
    """Another process owns the data folder."""


@contextmanager
def owning_home(settings: Settings) -> Iterator[None]:
    """Holds the data folder's lock. The system frees it if the process is killed."""
    make_home(settings)
    lock = FileLock(settings.home / "server.lock")
    try:
        # The wait lets an owner that has only just started announce itself.
        lock.acquire(timeout=0.5)
    except Timeout:
        running = running_server(settings.home)
        where = f" at {running.url}" if running and running.url else ""
        raise InUse(
            f"A server is already running{where} on {settings.home}. End it with "
            "`afterword stop`, or give this one its own AFTERWORD_HOME."
        ) from None
    except OSError as error:
        raise CannotStart(
            f"The data folder {settings.home} cannot be written ({error.strerror})."
        ) from None
    try:
        yield
    finally:
        lock.release()


@asynccontextmanager
async def open_store(settings: Settings) -> AsyncIterator[EmbeddedPostgres | None]:
    """Starts and migrates the embedded database, or checks the one that the settings name."""
    if settings.database_url:
        await schema.require(settings)
        yield None
    else:
        is_new = not data_folder(settings).exists()
        async with EmbeddedPostgres(settings) as postgres:
            if settings.skip_schema_check and not is_new:
                await schema.require(settings)
            else:
                await _migrate(settings)
            yield postgres


async def migrate(settings: Settings) -> bool:
    """Migrates, and returns whether the schema changed. It starts embedded Postgres if needed."""
    if settings.database_url or running_server(settings.home):
        return await _migrate(settings)
    with owning_home(settings):
        async with EmbeddedPostgres(settings):
            return await _migrate(settings)


async def _migrate(settings: Settings) -> bool:
    backs_up = settings.backup_before_migration and not settings.database_url
    return await schema.migrate(locate(settings), partial(back_up, settings) if backs_up else None)
