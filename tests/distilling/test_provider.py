"""The server's own provider as a reader."""

import asyncio
import re
from datetime import UTC, datetime

from afterword.core.processes import background
from afterword.extraction.jobs import extract_step
from afterword.memory.writer import EXTRACT_JOB
from afterword_worker.jobs import run_step
from afterword_worker.poller import run_jobs
from tests.support.api import turn
from tests.support.conversations import holding, notes, say
from tests.support.distilling import item
from tests.support.providers import Http

NOTHING = {"items": []}


def read(request):
    return re.findall(r"^User: (say \d+)", request.prompt, re.MULTILINE)


def long_turns(count):
    return [turn(n, f"say {n}", f"Step {n} is done. " * 30) for n in range(count)]


async def test_each_turn_is_read_once_and_in_order(make_llm_api, provider):
    api = make_llm_api(llm_batch_chars=2_500)
    provider.replies(NOTHING)
    for _ in range(2):
        await api.ingest(*long_turns(9))
        await api.drain()
    assert [said for r in provider.requests for said in read(r)] == [f"say {n}" for n in range(9)]
    assert 1 < len(provider.requests) < 9
    assert all(len(request.prompt) <= 2_500 for request in provider.requests)


async def test_a_short_batch_waits_for_a_lull_but_local_facts_do_not(make_llm_api, provider):
    api = make_llm_api(llm_idle_seconds=600)
    await api.ingest(turn(1, "Our cache is Redis.", at=datetime.now(UTC).isoformat()))
    await api.drain()
    assert (await holding(api), provider.requests) == (["Our cache is Redis."], [])


async def test_a_bad_item_costs_no_other(llm_api, provider):
    good = item("rule", "Immer pnpm benutzen.", ("e:1", "immer pnpm"))
    provider.replies(
        {"items": [{"kind": "wish"}, item("fact", "Oracle.", ("e:1", "Oracle")), good]}
    )
    await say(llm_api, 0, "Bitte immer pnpm nehmen")
    status = await llm_api.get("/api/status")
    assert (await notes(llm_api), len(provider.requests)) == (["Immer pnpm benutzen."], 1)
    assert (status["pending_jobs"], status["distil"]["unread"]) == (0, 0)


async def test_a_turn_is_read_again_without_one_that_lent_it_words(llm_api, provider):
    evidence = ("e:1", "Walrusq, I think"), ("e:2", "yes, take that")
    provider.replies({"items": [item("decision", "Jobs go through Walrusq.", *evidence)]}, NOTHING)
    await llm_api.ingest(turn(1, "which queue?", "Walrusq, I think."), turn(2, "yes, take that"))
    await llm_api.drain()
    assert await notes(llm_api) == ["Jobs go through Walrusq."]
    await llm_api.post("/forget/ids", ids=["e:1"])
    assert "walrusq" not in (await llm_api.dump()).lower()
    await llm_api.drain()
    assert (len(provider.requests), "take that" in provider.requests[-1].prompt) == (2, True)


async def test_a_turn_forgotten_during_the_call_leaves_nothing(llm_api, provider):
    loop = asyncio.get_running_loop()

    def forget_first(_):
        asyncio.run_coroutine_threadsafe(llm_api.post("/forget/ids", ids=["e:1"]), loop).result()
        return {"items": [item("fact", "There is a walrus.", ("e:1", "walrus"))]}

    provider.reply = forget_first
    await llm_api.ingest(turn(1, "walrus"))
    await llm_api.drain()
    assert (len(provider.requests), "walrus" in await llm_api.dump()) == (1, False)


async def test_the_cap_bounds_the_calls_and_status_shows_the_backlog(make_llm_api, provider):
    api = make_llm_api(llm_daily_calls=2, llm_batch_chars=2_000)
    provider.replies(NOTHING)
    await api.ingest(*long_turns(12))
    await api.drain()
    status, left = await api.get("/api/status"), 12 - sum(len(read(r)) for r in provider.requests)
    assert (len(provider.requests), status["llm"]["today"]["calls"]) == (2, 2)
    assert (status["pending_jobs"], status["distil"]["unread"]) == (left, left) != (0, 0)


async def test_an_outage_delays_the_llm_alone_and_holds_no_lease(llm_api, provider):
    provider.replies(Http(503))
    await say(llm_api, 0, "Our cache is Redis.")
    status = await llm_api.get("/api/status")
    assert (status["pending_jobs"], status["failed_jobs"]) == (1, 0)
    assert await holding(llm_api) == ["Our cache is Redis."]
    assert (await llm_api.post("/api/distil/next"))["turns"] == 1


async def test_a_batch_with_no_usable_reply_is_parked_whole(llm_api, provider):
    provider.replies("not JSON")
    await llm_api.ingest(*(turn(n, f"say {n}") for n in range(4)))
    await llm_api.drain()
    status = await llm_api.get("/api/status")
    assert (len(provider.requests), status["failed_jobs"]) == (3, 4)
    assert "was not JSON" in status["distil"]["failure"]


async def test_earlier_turns_are_read_only_on_request(api, llm_api, provider):
    provider.replies(NOTHING)
    await api.ingest(*(turn(n, f"say {n}") for n in range(7)))
    await api.drain()
    await llm_api.ingest(turn(7, "say 7"))
    await llm_api.drain()
    assert "No LLM" in await api.refused("/api/extract", status=409)
    preview = await llm_api.post("/api/extract", dry_run=True)
    await llm_api.drain()
    assert (preview["turns"], preview["calls"]) == (7, 1)
    assert list(map(read, provider.requests)) == [["say 7"]]
    await llm_api.post("/api/extract")
    await llm_api.drain()
    assert (len(provider.requests), (await llm_api.post("/api/extract"))["turns"]) == (2, 0)


async def test_without_the_llm_its_jobs_end_and_can_be_asked_for_again(llm_api, api, provider):
    database = api.resources.database
    await llm_api.ingest(turn(1, "Our cache is Redis."))
    assert await run_step(database, llm_api.resources.models, EXTRACT_JOB, extract_step)
    assert "read" in [job["kind"] for job in (await api.get("/api/status"))["jobs"]]
    async with background(run_jobs(database, api.resources.models)):
        await api.until("SELECT FROM jobs HAVING count(*) = 0")
    assert (await holding(api), provider.requests) == (["Our cache is Redis."], [])
    assert (await llm_api.post("/api/extract"))["turns"] == 1
