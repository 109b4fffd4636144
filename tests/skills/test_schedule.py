import asyncio
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from afterword.config.settings import load_settings
from afterword.core.errors import CannotStart
from afterword.core.processes import background
from afterword.skills.schedule import last_due
from afterword_worker.poller import run_jobs
from afterword_worker.schedule import dream_due
from tests.support.routines import released, skills


async def test_a_user_dreams_once_a_night_and_once_after_downtime(make_api):
    api = make_api(timezone="Asia/Tokyo", dream_hour=2)
    await released(api)
    await api.sql("UPDATE users SET created_at = '2026-03-02T12:00Z'")
    night = datetime(2026, 3, 2, 17, tzinfo=UTC)

    async def by_two_workers(now, resources=api.resources):
        return sum(
            await asyncio.gather(
                *(dream_due(resources.database, resources.models, now) for _ in "ab")
            )
        )

    assert await by_two_workers(night - timedelta(minutes=1)) == 0
    assert await by_two_workers(night, make_api(dream_hour="OFF").resources) == 0
    hours = (0, 1, 23, 24, 200, 201)
    assert [await by_two_workers(night + timedelta(hours=n)) for n in hours] == [1, 0, 0, 1, 1, 0]
    assert len(await skills(api)) == 1


async def test_the_worker_makes_up_for_a_night_that_it_missed(api):
    await released(api)
    await api.sql("UPDATE users SET created_at = now() - interval '2 days'")
    async with background(run_jobs(api.resources.database, api.resources.models)):
        await api.until("SELECT FROM skill_texts")


async def test_a_user_who_is_writing_dreams_when_the_write_ends(api):
    await released(api)
    await api.sql("UPDATE users SET created_at = now() - interval '2 days'")
    database, models = api.resources.database, api.resources.models
    async with database.writing("default"):
        dreaming = asyncio.create_task(dream_due(database, models, datetime.now(UTC)))
        await api.until(
            "SELECT FROM pg_stat_activity"
            " WHERE datname = current_database() AND wait_event_type = 'Lock'"
        )
    assert await dreaming == 1


@pytest.mark.parametrize("start", ["2026-03-27T12:00Z", "2026-10-23T12:00Z"])
def test_a_clock_change_neither_skips_nor_doubles_a_night(start):
    times = (datetime.fromisoformat(start) + timedelta(minutes=30 * n) for n in range(4 * 48))
    assert len({last_due(now, 2, ZoneInfo("Europe/Paris")) for now in times}) == 5


@pytest.mark.parametrize("hour", ["24", "-1", "3am"])
def test_a_bad_hour_is_refused(hour):
    with pytest.raises(CannotStart, match="AFTERWORD_DREAM_HOUR: expected an hour from 0 to 23"):
        load_settings(dream_hour=hour)
