"""The worker asks a language model, in a kind of job that these tests bring."""

import asyncio
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from afterword.core.processes import background
from afterword.db import jobs
from afterword.inference.llm import TRIES, ask
from afterword_worker.poller import run_jobs
from tests.support.api import turn
from tests.support.providers import CutOff, Http
from tests.support.sightings import GOOD, Sighting, queue, the_job


@pytest.mark.parametrize(
    "wrapping",
    ["%s", "```json\n%s\n```", "Sure {user}! Here:\n```\n%s\n```\nDone {}", "<think>{}</think>%s"],
)
async def test_a_wrapped_reply_is_read_in_one_call(llm_api, provider, heard, wrapping):
    provider.replies(wrapping % Sighting(**GOOD).model_dump_json())
    await queue(llm_api)
    await llm_api.drain()
    [request] = provider.requests
    assert heard == [Sighting(**GOOD)]
    assert (request.path, request.prompt) == ("/v1/chat/completions", "walrus 1")
    assert request.schema["$defs"]["Legs"] == {
        "type": "object",
        "properties": {"count": {"type": "integer"}},
        "required": ["count"],
        "additionalProperties": False,
    }


async def test_a_cut_off_or_invalid_reply_is_asked_for_again(llm_api, provider, heard):
    provider.replies(CutOff('{"animal": "wal'), {"animal": "walrus"}, GOOD)
    await queue(llm_api)
    await llm_api.drain()
    assert heard == [Sighting(**GOOD)]
    assert [request.body["max_tokens"] for request in provider.requests] == [4096, 8192, 8192]
    assert "legs: missing" in provider.requests[-1].system


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (CutOff('{"legs": [{"count": 1}], "animal": "walrus'), "was cut off"),
        ("I saw a walrus.", "was not JSON"),
        ("", "was empty"),
        ({"animal": "walrus " * 9, "legs": []}, "(animal: string_too_long)"),
    ],
)
async def test_a_reply_that_stays_bad_parks_the_job(llm_api, provider, heard, reply, cause):
    provider.replies(reply)
    await queue(llm_api)
    await llm_api.drain()
    job = await the_job(llm_api)
    assert (job["failed"], len(provider.requests)) == (True, TRIES)
    assert cause in job["error"]
    assert "walrus" not in job["error"]


async def test_the_cap_is_exact_and_the_rest_waits_for_midnight(make_llm_api, provider, heard):
    provider.replies(GOOD)
    workers = [make_llm_api(llm_daily_calls=10, timezone="Asia/Tokyo") for _ in range(3)]
    await queue(api := workers[0], 200)
    await asyncio.gather(*(worker.drain() for worker in workers))
    assert len(provider.requests) == len(heard) == 10
    [(until, attempts)] = await api.sql("SELECT DISTINCT run_at, attempts FROM jobs")
    assert (until.hour, until.minute, attempts) == (15, 0, 0)
    status = await api.get("/api/status")
    assert (status["pending_jobs"], status["failed_jobs"]) == (190, 0)


@pytest.mark.parametrize("header", ["seconds", "milliseconds", "date"])
async def test_retry_after_is_obeyed_and_costs_nothing(llm_api, provider, heard, header):
    headers = {
        "seconds": {"retry-after": "3600"},
        "milliseconds": {"retry-after-ms": "3600000"},
        "date": {"retry-after": format_datetime(datetime.now(UTC) + timedelta(hours=1), True)},
    }
    provider.replies(Http(429, {"error": {"code": "rate_limit_exceeded"}}, headers[header]))
    await queue(llm_api, 5)
    await llm_api.drain()
    rows = await llm_api.sql("SELECT run_at - now(), attempts, failed FROM jobs")
    assert {(round(wait / timedelta(hours=1), 1), *rest) for wait, *rest in rows} == {(1, 0, False)}
    assert len(provider.requests) == 1
    assert (await llm_api.sql("SELECT calls FROM llm_spend"))[0][0] == 0


async def test_a_server_without_an_option_is_asked_without_it(llm_api, provider, heard):
    def reply(request):
        if "max_tokens" in request.body:
            return Http(400, {"error": {"message": "Use 'max_completion_tokens' instead."}})
        if request.body["response_format"]["type"] == "json_schema":
            return Http(400, {"error": {"message": "This response_format type is unavailable"}})
        if request.body.get("reasoning_effort") == "low":
            return Http(400, {"error": {"message": '"llama3" does not support thinking'}})
        return GOOD

    provider.reply = reply
    await queue(llm_api, 2)
    await llm_api.drain()
    assert (len(heard), len(provider.requests)) == (2, 5)


@pytest.mark.parametrize(
    ("read", "wrote", "end", "fits"),
    [(4096, 20, "stop", False), (8000, 192, "length", False), (8000, 20, "stop", True)],
)
async def test_a_context_that_is_too_small_is_a_failure(llm_api, provider, read, wrote, end, fits):
    choice = {"message": {"content": Sighting(**GOOD).model_dump_json()}, "finish_reason": end}
    usage = {"prompt_tokens": read, "completion_tokens": wrote}
    provider.replies(Http(200, {"choices": [choice], "usage": usage}))
    prompt, resources = "A walrus was seen on the ice. " * 1000 + " " * 50_000, llm_api.resources
    asking = ask(resources.database, resources.models.llm, "default", "Read.", prompt, Sighting)
    if fits:
        assert await asking == Sighting(**GOOD)
    else:
        with pytest.raises(jobs.PermanentError, match=r"OLLAMA_CONTEXT_LENGTH.*LLM_BATCH_CHARS"):
            await asking
    assert len(provider.requests) == 1


async def test_a_slow_call_keeps_its_lease_and_holds_up_no_other_job(
    llm_api, provider, heard, monkeypatch
):
    monkeypatch.setattr(jobs, "LEASE", timedelta(seconds=0.4))
    provider.reply = lambda _: provider.closing.wait() and GOOD
    await queue(llm_api)
    async with background(run_jobs(llm_api.resources.database, llm_api.resources.models)):
        await llm_api.until("SELECT FROM jobs WHERE lease IS NOT NULL")
        leased_until = (await the_job(llm_api))["run_at"]
        await llm_api.ingest(turn(5, "meanwhile"))
        await llm_api.until("SELECT FROM passage_vectors")
        await llm_api.until(f"SELECT FROM jobs WHERE kind = 'sight' AND run_at > '{leased_until}'")
        provider.closing.set()
        await llm_api.until("SELECT WHERE NOT EXISTS (SELECT FROM jobs WHERE kind = 'sight')")
    assert (len(heard), len(provider.requests)) == (1, 1)
