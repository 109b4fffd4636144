import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from afterword.core.processes import background
from afterword_worker.poller import run_jobs
from afterword_worker.schedule import sweep_due
from tests.support.api import ids, turn

CACHE = [
    turn(1, "We decided to move the cache to Valkey.", "Done.", files=["cache.py"]),
    turn(2, "Why does the walrus test fail on Kafka?", "It failed because Kafka was down."),
    turn(3, "thanks", "You are welcome."),
]


@pytest.fixture
async def old(timed, clock):
    await timed.ingest(*CACHE, project="shop")
    await timed.ingest(turn(9, "Plan the trip to Oslo."), session_id="s2", project="blog")
    await timed.drain()
    clock.advance(8)
    return timed


async def summaries(api, **chosen):
    found = [summary["id"] for summary in await api.listed(kinds="summary", limit=1000, **chosen)]
    return (await api.post("/api/fetch", ids=found, use=False))["results"] if found else []


async def swept(api):
    reply = await api.post("/api/decay")
    await api.drain()
    return reply


async def written_rows(api):
    """Each row's place and version."""
    tables = await api.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    return {
        (table, *row)
        for (table,) in tables
        for row in await api.sql(f"SELECT ctid, xmin FROM {table}")
    }


async def test_old_turns_condense_by_session_and_keep_their_entities_and_sources(old, clock):
    await old.ingest(turn(4, "a young turn", at=clock.ago(6)), project="shop")
    preview = await old.post("/api/consolidate", dry_run=True)
    assert (preview["summaries"], preview["episodes"], await summaries(old)) == (2, 4, [])
    reply = await old.post("/api/consolidate", project="shop")
    [summary] = await summaries(old)
    assert (reply["ids"], summary["project"]) == ([summary["id"]], "shop")
    assert (summary["sources"], summary["files"]) == (["e:1", "e:2", "e:3"], ["cache.py"])
    assert (summary["session_id"], summary["memory_type"]) == ("s1", "Decision")
    assert {"Valkey", "Kafka"} <= {entity["name"] for entity in summary["entities"]}
    assert all(words in summary["text"] for words in ("cache to Valkey", "Kafka was down"))
    assert (await old.get("/api/memory/e:2"))["summary_id"] == summary["id"]
    assert (await old.post("/api/consolidate", project="shop"))["summaries"] == 0
    clock.advance(2)
    assert (await old.post("/api/consolidate", session_id="s1"))["ids"] == [summary["id"]]
    assert "young" in (await summaries(old))[0]["text"]


async def test_a_summary_is_recalled_by_any_word_of_its_turns_when_it_is_asked_for(old):
    await swept(old)
    shop = (await summaries(old, project="shop"))[0]
    assert "summary" not in {result["kind"] for result in (await old.recall("walrus"))["results"]}
    best = await old.best("walrus", kinds=["summary"])
    assert (best["id"], best["text"], best["turn_id"]) == (shop["id"], shop["text"], None)
    both = ids(await old.recall("walrus", kinds=["summary", "episode"]))
    assert both[:2] == ["e:2", shop["id"]]
    assert len(both) == len(set(both))
    assert shop["id"] not in ids(await old.recall("walrus", kinds=["summary"], project="blog"))


async def test_forgetting_a_turn_takes_its_summary_which_is_made_again_without_it(old):
    await swept(old)
    reply = await old.post("/forget/pattern", pattern="walrus")
    assert (reply["ids"], reply["derived"] > 0) == (["e:2"], True)
    assert "walrus" not in await old.dump()
    await old.drain()
    [summary] = await summaries(old, project="shop")
    assert summary["sources"] == ["e:1", "e:3"]
    assert "Kafka" not in await old.dump()


async def test_a_forgotten_summary_keeps_its_turns_and_is_not_made_again(old):
    await swept(old)
    [summary] = await summaries(old, project="shop")
    await old.request("DELETE", f"/api/memory/{summary['id']}")
    assert (await swept(old))["sessions_queued"] == 0
    assert (await summaries(old, project="shop"), len(await old.episodes())) == ([], 4)


async def test_a_sweep_changes_no_result_and_the_next_writes_no_row(old, clock):
    await old.post("/api/reinforce", ids=["e:1", "e:2"], outcome="helpful")
    clock.advance(357)

    async def results():
        recalled = [(await old.recall(query))["results"] for query in ("cache", "a failing test")]
        brain = await old.get("/api/brain/default")
        del brain["stats"]["by_kind"]
        return recalled, await old.listed(), await old.board(), brain

    before = await results()
    rows = await written_rows(old)
    assert (await swept(old))["sessions_queued"] == 2
    after = await written_rows(old)
    assert {row[0] for row in rows - after} == {"links"}
    assert {row[0] for row in after - rows} == {"memories", "summaries", "summary_sources"}
    await swept(old)
    assert await written_rows(old) == after
    assert await results() == before


async def test_one_late_sweep_gives_the_summaries_that_daily_ones_do(timed, clock):
    said = [turn(n * 90, f"Step {n} changed module m{n}.") for n in range(130)]
    for user in ("daily", "late"):
        await timed.ingest(*said, user_id=user)
    await timed.drain()
    for _ in range(17):
        clock.advance(1)
        await timed.post("/api/decay", user_id="daily")
        await timed.drain()
    await timed.post("/api/decay", user_id="late")
    await timed.drain()
    daily, late = [
        [(summary["text"], summary["at"]) for summary in await timed.listed(user, kinds="summary")]
        for user in ("daily", "late")
    ]
    assert (daily, len(daily)) == (late, 2)


async def test_two_workers_sweep_each_user_once_an_interval(old):
    await old.remember("theirs", user_id="other")
    database, settings = old.resources.database, old.resources.settings

    async def at(hours):
        now = datetime.now(UTC) + timedelta(hours=hours)
        return sum(await asyncio.gather(*(sweep_due(database, settings, now) for _ in range(2))))

    assert [await at(hours) for hours in (0, 1.1, 1.2, 500, 1.3)] == [0, 2, 0, 2, 2]


async def test_the_worker_sweeps_by_itself(make_api):
    api = make_api(sweep_interval_seconds=0.2)
    await api.ingest(*CACHE)
    async with background(run_jobs(api.resources.database, api.resources.models)):
        await api.until("SELECT FROM summaries")
    assert len(await summaries(api)) == 1


async def test_an_llm_rewrites_a_summary_when_asked_and_not_for_old_history(
    old, make_llm_api, provider, clock
):
    provider.replies({"summary": "Moved to Valkey.", "essentials": "Valkey.", "keywords": []})
    api = make_llm_api(clock=clock)
    await api.post("/api/consolidate", project="shop")
    await swept(api)
    assert [(summary["written_by"], summary["text"]) for summary in await summaries(api)] == [
        ("extraction", "User: Plan the trip to Oslo."),
        ("llm", "Moved to Valkey."),
    ]
    assert len(provider.requests) == 1


async def test_a_turn_that_is_forgotten_while_the_llm_writes_leaves_no_word(
    old, make_llm_api, provider, clock
):
    api, loop = make_llm_api(clock=clock), asyncio.get_running_loop()

    def reply(request):
        forget = api.post("/forget/ids", ids=["e:2"])
        asyncio.run_coroutine_threadsafe(forget, loop).result()
        return {"summary": request.prompt, "essentials": request.prompt, "keywords": []}

    provider.reply = reply
    await api.post("/api/consolidate", project="shop")
    await api.drain()
    assert "walrus" in provider.requests[0].prompt
    assert "walrus" not in await api.dump()


async def test_the_filter_is_on_the_summary_and_not_on_its_turns(old):
    await swept(old)
    [shop] = await summaries(old, project="shop")
    await old.post(f"/api/memory/{shop['id']}/pin")
    filters = ({"pinned": True}, {"min_salience": 80}, {"pinned": False}, {"as_of": CACHE[1]["at"]})
    found = [
        shop["id"] in ids(await old.recall("Valkey", kinds="summary", **chosen))
        for chosen in filters
    ]
    assert found == [True, True, False, False]
