from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from afterword.extraction.english import dates
from tests.support.conversations import events, say

THURSDAY = datetime(2026, 3, 12, 9, tzinfo=UTC)


@pytest.mark.parametrize(
    ("words", "start", "precision"),
    [
        ("yesterday", "2026-03-11", "day"),
        ("Last Tuesday", "2026-03-10", "day"),
        ("last thursday", "2026-03-05", "day"),
        ("on Tuesday of last week", "2026-03-03", "day"),
        ("the day before yesterday", "2026-03-10", "day"),
        ("this morning", "2026-03-12", "day"),
        ("three days ago", "2026-03-09", "day"),
        ("2 weeks ago", "2026-02-23", "week"),
        ("last weekend", "2026-03-07", "day"),
        ("last month", "2026-02-01", "month"),
        ("in November", "2025-11-01", "month"),
        ("last March", "2025-03-01", "month"),
        ("back in 2019", "2019-01-01", "year"),
        *(
            (words, "2026-03-03", "day")
            for words in ("on March 3rd", "3 Mar", "on 2026-03-03", "on the 3rd")
        ),
        ("on Dec 24, 2024", "2024-12-24", "day"),
    ],
)
def test_words_of_time_resolve_against_the_turns_date(words, start, precision):
    span = dates.find(f"we shipped it {words}.", THURSDAY, UTC).span
    assert (span.start.date().isoformat(), span.precision) == (start, precision)


@pytest.mark.parametrize(
    "words",
    [
        "on April 2",
        "by March 3",
        "on February 30",
        "in 2031",
        "as v2026-03-03.1",
        "in the last month",
    ],
)
def test_the_future_a_deadline_and_a_name_are_no_date(words):
    assert dates.find(f"we shipped it {words}", THURSDAY, UTC) is None


def test_a_day_with_a_clock_change_ends_at_its_own_midnight():
    span = dates.find(
        "yesterday", datetime(2026, 3, 30, 9, tzinfo=UTC), ZoneInfo("Europe/Paris")
    ).span
    assert (span.end - span.start).total_seconds() == 23 * 3600


async def test_yesterday_is_the_users_yesterday(make_api):
    api = make_api(timezone="Asia/Tokyo")
    launch = {"at": "2026-03-02T20:00:00Z", "user": "Yesterday we launched the beta."}
    await api.ingest(launch)
    await api.drain()
    [entry] = await events(api, since="2026-03-02", until="2026-03-02")
    assert (entry["at"], entry["text"]) == ("2026-03-01T15:00:00Z", "We launched the beta.")
    assert await events(api, until="2026-03-01") == []


async def test_a_retelling_joins_its_entry_and_a_look_alike_does_not(api):
    first = await say(api, 2, "Yesterday we released version 2.0 of the app.")
    second = await say(api, 4, "On Tuesday we shipped version 2.0 of the app.")
    await say(api, 5, "On Tuesday we released version 2.1 of the app.")
    await say(api, 9, "Yesterday we released version 2.0 of the app.")
    await say(api, 3, "On Tuesday we released version 2.0 of the app and lost all our customers.")
    found = await events(api)
    assert [len(entry["sources"]) for entry in found] == [2, 1, 1, 1]
    assert found[0]["sources"] == [first, second]
    await api.post("/forget/ids", ids=[first])
    kept = await api.get(f"/api/memory/{found[0]['id']}")
    assert (kept["text"], kept["sources"]) == ("We shipped version 2.0 of the app.", [second])


async def test_a_group_scopes_the_timeline_and_recall(api):
    await say(api, 3, "My sister got married last weekend.")
    await say(api, 4, "Yesterday we migrated the database to a new cluster.")
    for group, word in (("personal", "sister"), ("Technical", "database")):
        [entry] = await events(api, group_id=group)
        assert word in entry["text"]
        results = (await api.recall("what happened", group_id=group))["results"]
        assert results
        assert all(word in result["text"] for result in results)
    assert (await api.refused("/api/recall/timeline", group_id="work")).startswith("group_id")


async def test_entries_come_in_order_by_a_query_or_page_by_page(api):
    texts = ["Payments outage began", "Hired a designer", "Office move", "Payments outage ended"]
    entries = [{"text": text, "at": f"2026-03-0{n + 1}"} for n, text in enumerate(texts)]
    reply = await api.post("/api/timeline", entries=[*entries[::-1], {"at": "2026-03-09"}])
    assert (len(reply["results"]), reply["skipped"][0]["index"]) == (4, 4)
    await api.drain()
    assert [entry["text"] for entry in await events(api, query="payments outage")] == texts[::3]
    latest = await api.post("/api/recall/timeline", limit=3)
    earlier = await events(api, limit=3, cursor=latest["cursor"])
    assert [entry["text"] for entry in earlier + latest["results"]] == texts


async def test_an_entry_can_be_sent_again_or_retold_and_holds_no_secret(api):
    body = {"text": "Rotated the key, DB_PASSWORD=hunter2hunter2", "at": "2026-03-02"}
    first, second = [await api.post("/api/timeline", **body) for _ in range(2)]
    assert (second["id"], first["outcome"], second["outcome"]) == (
        first["id"],
        "created",
        "unchanged",
    )
    told = ("We launched the public beta.", "The public beta was launched.")
    ids = [(await api.post("/api/timeline", text=text, at="2026-03-03"))["id"] for text in told]
    await api.drain()
    entry = await api.get(f"/api/memory/{ids[1]}")
    assert (entry["id"], entry["retellings"], entry["precision"]) == (ids[0], [told[1]], "day")
    assert "hunter2" not in await api.dump()
    assert "text" in await api.refused("/api/timeline", at="2026-03-03")


async def test_no_field_of_an_entry_is_dropped(api):
    entries = [{"text": "Hired a designer"}, {"text": "Moved", "at": "2026-03-05", "tags": "home"}]
    reply = await api.post("/api/timeline", entries=entries, at="2026-03-01", tags="office")
    stored = [await api.get(f"/api/memory/{entry['id']}") for entry in reply["results"]]
    assert [(entry["at"][:10], entry["tags"]) for entry in stored] == [
        ("2026-03-01", ["office"]),
        ("2026-03-05", ["home"]),
    ]
    assert "not both" in await api.refused("/api/timeline", text="Moved", content="Stayed")
    assert "one entry" in await api.refused("/api/timeline", entries=entries, commit="abc1234")


async def test_events_that_differ_in_time_word_or_project_stay_apart(api):
    entries = [{"text": "Restarted the API server", "at": f"2026-03-02T{h}:00Z"} for h in (10, 14)]
    entries += [
        {"text": f"Fixed the {word} bug", "at": "2026-03-03"} for word in ("login", "logout")
    ]
    await api.post("/api/timeline", entries=entries)
    for project in "ab":
        same = {"text": "Bump deps", "at": "2026-03-04T09:00Z"}
        await api.post("/api/timeline", project=project, commit=project * 40, **same)
    await api.drain()
    assert len(await events(api)) == 6


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Pacific/Pago_Pago"])
async def test_a_question_about_yesterday_means_the_users_yesterday(make_api, zone):
    """At any hour, one of these zones is on another date than UTC."""
    api, today = make_api(timezone=zone), datetime.now(ZoneInfo(zone)).date()
    days = [str(today - timedelta(days=back)) for back in (2, 1, 0)]
    await api.post("/api/timeline", entries=[{"text": f"Outage {day}", "at": day} for day in days])
    for asked, expected in (
        ({"since": "Yesterday", "until": "yesterday"}, days[1:2]),
        ({"query": "what happened yesterday?"}, days[1:2]),
        ({"query": "yesterday outage"}, days[1:2]),
        ({"query": "since yesterday"}, days[1:]),
    ):
        assert [entry["text"][7:] for entry in await events(api, **asked)] == expected
