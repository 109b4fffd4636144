import asyncio

import pytest
from alembic import command

from afterword.core.errors import CannotStart
from afterword.db import schema
from afterword.db.connection import Database
from tests.support.api import turn


async def test_migrations_at_once_run_once(new_database):
    address = await new_database("template0")
    with pytest.raises(CannotStart, match="afterword migrate"):
        await schema.check(address)
    assert sorted(await asyncio.gather(*(schema.migrate(address) for _ in range(3)))) == [0, 0, 1]
    await schema.check(address)


async def test_every_key_starts_with_the_user_and_no_trigger_is_needed(api):
    first_columns = await api.sql(
        """
        SELECT DISTINCT attname FROM pg_constraint
        JOIN pg_attribute ON (attrelid, attnum) = (conrelid, conkey[1])
        WHERE contype IN ('p', 'u', 'f') AND connamespace = 'public'::regnamespace
          AND conrelid <> 'alembic_version'::regclass
        """
    )
    assert [row[0] for row in first_columns] == ["user_id"]
    assert await api.sql("SELECT FROM pg_trigger WHERE NOT tgisinternal") == []


async def test_a_store_of_the_first_release_opens_whole(new_database, make_api, monkeypatch):
    address = await new_database("template0")
    upgrade = command.upgrade
    with monkeypatch.context() as patch:
        patch.setattr(command, "upgrade", lambda config, _: upgrade(config, "0001"))
        await schema.migrate(address)
    async with Database(address) as database:
        api = make_api(database)
        await api.ingest(turn(1, "alpacas", "Shorn in spring."), project="shop")
        await api.remember("bicycles")
        assert await schema.migrate(address)
        assert await api.said() == [("alpacas", "Shorn in spring.")]
        assert (await api.best("bicycles"))["id"] == "n:2"
