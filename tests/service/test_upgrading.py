import asyncio
import shutil
from datetime import UTC, datetime

import pytest
from alembic import command

from afterword.config.settings import load_settings
from afterword.core.errors import CannotStart
from afterword.db import schema
from afterword.db.backups import expire
from afterword.db.connection import locate
from afterword.db.embedded import EmbeddedPostgres
from afterword.service.store import migrate, open_store
from tests.support.service import eventually


async def state(settings):
    async with EmbeddedPostgres(settings), locate(settings).connected() as db:
        return tuple(await db.fetchrow("SELECT version_num, user_id FROM alembic_version, users"))


async def test_a_store_is_copied_before_it_is_migrated_and_the_copy_runs(tmp_path, monkeypatch):
    (home := tmp_path / "a home, with a comma").mkdir()
    settings, backups, upgrade = load_settings(home=home), home / "backups", command.upgrade
    with monkeypatch.context() as patch:
        patch.setattr(command, "upgrade", lambda config, _: upgrade(config, "0007"))
        async with open_store(settings), locate(settings).connected() as db:
            await db.execute("INSERT INTO users (user_id) VALUES ('kept')")
    assert not backups.exists(), "a new store needs none"

    async with open_store(load_settings(home=home, skip_schema_check=True)):
        pass
    backups.write_text("in the way")
    with pytest.raises(CannotStart, match="was not migrated"):
        await migrate(settings)
    backups.unlink()
    for older in ("20200101T000000.0-revision-0001", "20210101T000000.0-revision-0002", "mine"):
        (backups / older).mkdir(parents=True)
    assert await migrate(settings)
    assert await state(settings) == (schema.REVISIONS[-1], "kept")
    older, copy, mine = sorted(backups.iterdir())
    assert (older.name[-4:], copy.name[-4:], mine.name) == ("0002", "0007", "mine")

    await asyncio.to_thread(shutil.rmtree, home / "postgres")
    copy.rename(home / "postgres")
    assert await state(settings) == ("0007", "kept")


async def test_the_schema_check_can_be_skipped(new_database, external):
    address = await new_database()
    async with address.connected() as db:
        await db.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(CannotStart, match="newer release"):
        await schema.require(load_settings(database_url=external(address)))
    await schema.require(load_settings(database_url=external(address), skip_schema_check=True))


def test_a_copy_goes_after_seven_days(tmp_path):
    names = ["20260301T120000.5-revision-0007", "20260302T120000.5-revision-0008", "mine"]
    for name in names:
        (tmp_path / "backups" / name).mkdir(parents=True)
    expire(tmp_path, datetime(2026, 3, 9, tzinfo=UTC))
    assert sorted(path.name for path in (tmp_path / "backups").iterdir()) == names[1:]


def test_a_running_service_deletes_an_old_copy(service):
    (copy := service.home / "backups" / "20200101T000000.0-revision-0007").mkdir(parents=True)
    service.start(AFTERWORD_MODELS="false", AFTERWORD_WORKER="false")
    eventually(lambda: not copy.exists())
