"""Which provider is called, with which key, and what its failures do."""

import json

import pytest

from afterword.config.settings import load_settings
from afterword.core.errors import CannotStart
from afterword.core.processes import background
from afterword.inference.providers.endpoint import route_url
from afterword.inference.providers.factory import chosen_llm
from afterword_worker.poller import run_jobs
from tests.support.api import turn
from tests.support.providers import CutOff, Http
from tests.support.sightings import GOOD, Sighting, queue, the_job
from tests.support.transcripts import Transcript, three_turns

KEYS = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "VOYAGE_API_KEY")


def error(kind, message="walrus, sk-swordfish"):
    return {"type": "error", "error": {"type": kind, "message": message}}


@pytest.fixture
def keys(monkeypatch):
    for name in KEYS:
        monkeypatch.setenv(name, f"sk-swordfish-{name}")


async def test_a_key_in_the_environment_chooses_no_provider(start_api, provider, keys):
    api = await start_api(llm_url=provider.url, embed_url=provider.url, rerank_url=provider.url)
    await api.ingest(turn(1, "We use Postgres."))
    await api.remember("I prefer pnpm.")
    await api.drain()
    assert (await api.recall("database", effort="deep"))["retrieval_mode"] == "hybrid"
    status = await api.get("/api/status")
    assert (provider.requests, status["llm"], status["pending_jobs"]) == ([], None, 0)


async def test_openais_key_goes_to_no_other_host_and_loopback_to_no_proxy(
    make_llm_api, provider, heard, keys, monkeypatch
):
    monkeypatch.setenv("http_proxy", provider.url)
    monkeypatch.setenv("no_proxy", "")
    provider.replies(GOOD)
    await queue(api := make_llm_api())
    await api.drain()
    [request] = provider.requests
    assert request.path == "/v1/chat/completions"
    assert "swordfish" not in str(request)


async def test_anthropic_gets_its_key_and_a_schema(make_llm_api, provider, heard, keys):
    provider.replies(CutOff("{"), GOOD)
    await queue(api := make_llm_api(llm_provider="anthropic"))
    await api.drain()
    first, second = provider.requests
    assert heard == [Sighting(**GOOD)]
    assert (first.path, first.prompt, second.body["max_tokens"]) == (
        "/v1/messages",
        "walrus 1",
        8192,
    )
    assert first.headers["x-api-key"] == "sk-swordfish-ANTHROPIC_API_KEY"
    assert first.headers["anthropic-version"] == "2023-06-01"
    assert first.schema["properties"]["animal"] == {"type": "string"}
    today = (await api.get("/api/status"))["llm"]["today"]
    assert today == {"calls": 2, "input_tokens": 200, "output_tokens": 20}


@pytest.mark.parametrize(
    ("message", "left"),
    [
        ("It does not support output format.", ["effort"]),
        ("output_config.effort: This model does not support the effort parameter.", ["format"]),
        ("output_config: Extra inputs are not permitted", []),
    ],
)
async def test_a_claude_without_an_option_is_asked_without_it(
    make_llm_api, provider, heard, message, left
):
    refusal = Http(400, error("invalid_request_error", message))
    provider.reply = lambda sent: GOOD if [*sent.body.get("output_config", [])] == left else refusal
    await queue(api := make_llm_api(llm_provider="anthropic"), 2)
    await api.drain()
    assert provider.requests[0].body["output_config"]["effort"] == "low"
    assert (len(heard), len(provider.requests)) == (2, 4 - len(left))


@pytest.mark.parametrize(
    ("reply", "parked", "cause"),
    [
        (Http(529, error("overloaded_error")), False, "answered 529 (overloaded_error)."),
        (Http(502, "<html>walrus</html>"), False, "answered 502."),
        (Http(401, error("authentication_error")), False, "AFTERWORD_LLM_KEY"),
        (Http(404, error("not_found_error")), False, "AFTERWORD_LLM_MODEL"),
        (Http(400, error("x", "Your credit balance is too low")), False, "no credit"),
        (Http(200, "<html>walrus</html>"), False, "another API's shape"),
        (Http(413, error("request_too_large")), True, "answered 413 (request_too_large)."),
        (Http(200, {"content": [], "stop_reason": "refusal"}), True, "declined"),
    ],
)
async def test_only_a_requests_own_fault_parks_it_and_no_cause_holds_a_secret(
    make_llm_api, provider, heard, keys, caplog, reply, parked, cause
):
    provider.replies(reply)
    await queue(api := make_llm_api(llm_provider="anthropic"))
    await api.drain()
    [group] = (status := await api.get("/api/status"))["jobs"]
    assert (group["parked"], group["next_try"] is None) == (parked, parked)
    assert cause in group["cause"]
    assert not any(word in json.dumps(status) + caplog.text for word in ("walrus", "swordfish"))

    provider.replies(GOOD)
    assert await api.post("/api/retry") == {"parked": parked, "waiting": not parked}
    await api.drain()
    assert heard == [Sighting(**GOOD)]


async def test_a_request_that_alone_breaks_the_server_is_parked_in_the_end(
    llm_api, provider, heard
):
    await queue(llm_api, 3)
    for answered in ("walrus 2", "walrus 1", None):
        provider.reply = lambda request, ok=answered: GOOD if request.prompt == ok else Http(500)
        for number in ("3", (answered or "")[-1:]):
            llm_api.resources.models.release_providers()
            await llm_api.sql(
                "UPDATE jobs SET run_at = now() + (memory_id::text <> $1)::int * interval '1h'",
                number,
            )
            await llm_api.drain()
    job = await the_job(llm_api)
    assert (job["memory_id"], job["failed"], len(heard)) == (3, True, 2)


@pytest.mark.parametrize("name", ["anthropic", "openai"])
def test_a_hosted_provider_without_a_key_is_known_to_be_unusable(name):
    assert "needs a key" in chosen_llm(load_settings(llm_provider=name)).provider.problem


@pytest.mark.parametrize(
    "given", [{"llm_provider": "claude-agent-sdk"}, {"llm_key": "sk-ant-oat01-swordfish"}]
)
def test_a_subscriptions_token_is_refused_with_what_to_do_instead(given):
    with pytest.raises(CannotStart, match="claude-code") as refused:
        load_settings(**given)
    assert "swordfish" not in str(refused.value)


@pytest.mark.parametrize(
    ("given", "path"),
    [
        ("", "/v1/embeddings"),
        ("/v1/", "/v1/embeddings"),
        ("/v1/embeddings", "/v1/embeddings"),
        ("/openai/deployments/a?api-version=1", "/openai/deployments/a/embeddings?api-version=1"),
    ],
)
def test_a_url_may_be_the_host_the_root_or_the_route(given, path):
    assert route_url(f"http://a.example{given}", "v1", "embeddings") == f"http://a.example{path}"


async def test_retry_reaches_a_worker_that_was_told_to_wait(api, llm_api, provider, heard):
    provider.replies(Http(429, headers={"retry-after": "3600"}), GOOD)
    await queue(api)
    async with background(run_jobs(llm_api.resources.database, llm_api.resources.models)):
        await api.until("SELECT FROM jobs WHERE error IS NOT NULL")
        assert await api.post("/api/retry") == {"parked": 0, "waiting": 1}
        await api.until("SELECT WHERE NOT EXISTS (SELECT FROM jobs)")
    assert heard == [Sighting(**GOOD)]


class TestCommands:
    @pytest.fixture
    def api(self, make_llm_api):
        return make_llm_api(llm_daily_calls=4)

    async def test_status_shows_spend_backlog_and_causes(self, machine, api, provider, heard):
        provider.replies("no", "no", "no", GOOD)
        await queue(api, 5)
        await api.drain()
        status_text = await machine.run("status")
        assert "4 of 4 calls today, with 400 tokens in and 40 out" in status_text
        assert "Jobs:     3 pending, 1 failed" in status_text
        assert "sight: 3 waiting for " in status_text
        assert "The day's 4 LLM calls are used up" in status_text
        assert (
            "sight: 1 parked. The LLM was asked 3 times, and its last reply was not JSON"
            in status_text
        )
        assert "Run `afterword retry`" in await machine.run("doctor", ok=False)
        assert "1 parked job and 3 waiting" in await machine.run("retry")
        await api.drain()
        assert (len(provider.requests), (await api.get("/api/status"))["pending_jobs"]) == (4, 4)

    async def test_an_import_says_how_many_calls_it_will_cost(self, machine):
        long = Transcript("long")
        for number in range(11):
            long.user(f"question {number}").assistant("answer")
        machine.transcript(long)
        machine.transcript(three_turns())
        small = {"AFTERWORD_LLM_BATCH_CHARS": "3500"}
        asked = await machine.run("import", ok=False, stdin="n\n", env=small)
        assert "about 5 calls to the LLM (openai)" in asked
        assert "At 4 a day, that takes 2 days." in asked
        assert "Import 14 turns, for about 5 LLM calls?" in asked
