import asyncio
import io

import pytest
from alembic import command

from afterword.core.errors import CannotStart
from afterword.db import schema
from afterword.db.connection import Database
from tests.support.api import turn
from tests.support.knowing import holding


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


async def copy_what_it_has_columns_for(source, target):
    """Tables are created in the order of their foreign keys."""
    tables = await target.fetch(
        """
        SELECT relname, array_agg(attname::text)
        FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
        WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace AND attnum > 0
          AND relname NOT IN ('alembic_version', 'jobs')
        GROUP BY c.oid, relname ORDER BY c.oid
        """
    )
    for table, columns in tables:
        rows = io.BytesIO()
        await source.copy_from_table(table, columns=columns, output=rows)
        await target.copy_to_table(table, columns=columns, source=io.BytesIO(rows.getvalue()))
    await target.execute("SELECT setval('memories_id_seq', 100)")


async def test_a_store_of_the_first_release_opens_whole_and_gains_its_facts(
    api, new_database, make_llm_api, provider, monkeypatch
):
    said = ("Our cache is Redis.", "Shorn in spring.")
    await api.ingest(turn(1, *said), project="shop")
    await api.remember("bicycles")
    address = await new_database("template0")
    upgrade = command.upgrade
    with monkeypatch.context() as patch:
        patch.setattr(command, "upgrade", lambda config, _: upgrade(config, "0001"))
        await schema.migrate(address)
    async with api.resources.database.address.connected() as source, address.connected() as target:
        await copy_what_it_has_columns_for(source, target)
    assert await schema.migrate(address)
    async with Database(address) as database:
        upgraded = make_llm_api(database=database)
        assert await upgraded.episodes() == await api.episodes()
        assert (await upgraded.best("bicycles"))["id"] == "n:2"
        await upgraded.drain()
        assert await holding(upgraded, project="shop") == [said[0]]
    assert provider.requests == [], "an upgrade spends nothing"
