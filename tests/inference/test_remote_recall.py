"""Embedders and rerankers that run elsewhere. The stand-ins answer with the local models."""

import math

import pytest

from afterword.config.settings import load_settings
from afterword.core.errors import CannotStart
from tests.support.api import ids, turn
from tests.support.providers import Http, embeddings

DOWN = Http(503, headers={"retry-after": "3600"})
EMBED_JOBS = "SELECT memory_id, failed FROM jobs WHERE kind = 'embed'"


@pytest.fixture
def remote(start_api, provider, models):
    provider.reply = embeddings(models.embedder, 512)
    chosen = {
        "embed_provider": "openai",
        "embed_url": provider.url,
        "provider_deadline_seconds": 60,
    }
    return lambda **changes: start_api(**(chosen | changes))


def chatter(count):
    return [turn(n, f"ok {n}") for n in range(count)]


async def test_voyage_is_told_queries_from_documents_and_jobs_share_requests(
    remote, provider, monkeypatch
):
    monkeypatch.setenv("VOYAGE_API_KEY", "pa-key")
    api = await remote(embed_provider="voyage", embed_dimensions=512)
    provider.requests.clear()
    await api.ingest(*chatter(139), turn(139, "My kitten purrs."), turn(140, "👍"))
    await api.drain()
    assert (await api.best("a feline"))["text"] == "My kitten purrs."
    sent = [(len(r.body["input"]), r.body["input_type"]) for r in provider.requests]
    assert sent == [(127, "document"), (13, "document"), (1, "query")]
    last = provider.requests[-1]
    assert (last.path, last.headers["authorization"]) == ("/v1/embeddings", "Bearer pa-key")
    assert (last.body["model"], last.body["output_dimension"]) == ("voyage-4-lite", 512)


async def test_a_servers_limits_are_learned_and_one_bad_text_parks_only_its_job(remote, provider):
    embed = provider.reply

    def reply(request):
        texts = request.body["input"]
        if "encoding_format" in request.body:
            return Http(400, {"error": {"message": "encoding_format is not supported"}})
        if len(texts) > 16:
            return Http(413, {"message": "batch size 24 > maximum allowed batch size 16"})
        if max(map(len, texts)) > 400:
            return Http(413, {"message": "`inputs` must have less than 128 tokens"})
        return Http(400) if "forbidden" in texts else embed(request)

    provider.reply = reply
    api = await remote()
    await api.ingest(*chatter(30), turn(30, "forbidden"), turn(31, "long " * 100))
    await api.drain()
    assert [tuple(row) for row in await api.sql(EMBED_JOBS)] == [(31, True)]
    assert len(await api.sql("SELECT FROM passage_vectors")) == 31


async def test_an_embedder_that_is_down_costs_meaning_for_a_while_and_no_memory(remote, provider):
    api, embed = await remote(), provider.reply
    provider.replies(DOWN)
    provider.requests.clear()
    note = await api.remember("The cat sleeps.")
    await api.ingest(*chatter(3))
    await api.drain()
    for mode in ("hybrid", "semantic"):
        reply = await api.recall("cat", mode=mode)
        assert (reply["retrieval_mode"], ids(reply)) == ("lexical", [note])
    status = await api.get("/api/status")
    assert (status["retrieval_mode"], status["failed_jobs"]) == ("lexical", 0)
    assert "answered 503" in status["embedder"]["problem"]
    assert len(provider.requests) == 1

    provider.reply = embed
    await api.post("/api/retry")
    await api.drain()
    reply = await api.recall("a feline")
    assert (reply["retrieval_mode"], ids(reply)[0]) == ("hybrid", note)


async def test_an_embedder_that_hangs_is_not_waited_for(remote, provider):
    api = await remote(provider_deadline_seconds=0.05)
    await api.ingest(turn(1, "The cat sleeps."))
    provider.reply = lambda _: provider.closing.wait()
    reply = await api.recall("cat")
    assert (reply["retrieval_mode"], ids(reply)) == ("lexical", ["e:1"])


async def test_an_embedder_that_is_down_at_the_start_is_picked_up(remote, provider):
    embed = provider.reply
    provider.replies(DOWN)
    api = await remote()
    note = await api.remember("The cat sleeps.")
    assert (await api.get("/health"))["retrieval_mode"] == "lexical"
    provider.reply = embed
    await api.post("/api/retry")
    await api.resources.models.wait_for_embedder()
    await api.drain()
    assert (await api.best("a feline"))["id"] == note


async def test_vectors_too_wide_to_store_are_refused_or_shortened(remote, provider, models):
    provider.reply = embeddings(models.embedder, 4096)
    status = await (await remote()).get("/api/status")
    assert "AFTERWORD_EMBED_DIMENSIONS" in status["embedder"]["problem"]
    api = await remote(embed_dimensions=3840)
    note = await api.remember("The cat sleeps.", user_id=(user := "u" * 100))
    assert (await api.best("a feline", user_id=user))["id"] == note


@pytest.mark.parametrize(
    ("shape", "path", "texts", "wrapper", "score"),
    [
        ("voyage", "/v1/rerank", "documents", "data", "relevance_score"),
        ("cohere", "/v2/rerank", "documents", "results", "relevance_score"),
        ("infinity", "/rerank", "documents", "results", "relevance_score"),
        ("tei", "/rerank", "texts", None, "score"),
    ],
)
async def test_each_shape_of_reranker_adds_its_score_or_is_done_without(
    start_api, provider, models, shape, path, texts, wrapper, score
):
    def reply(request):
        logits = reranker.score(request.body["query"], request.body[texts])
        ranks = [{"index": n, score: 1 / (1 + math.exp(-x))} for n, x in enumerate(logits)]
        ranks.sort(key=lambda rank: rank[score])
        return Http(200, {wrapper: ranks} if wrapper else ranks)

    async def gains():
        found = await api.recall(
            "How many live in Berlin?", effort="deep", include_diagnostics=True
        )
        assert "logit" not in found["diagnostics"]["signs"]
        return {r["id"]: r["diagnostics"].get("rerank") for r in found["results"]}

    provider.reply, reranker = reply, await models.reranker()
    api = await start_api(
        rerank_provider=shape, rerank_url=provider.url, rerank_key="k", provider_deadline_seconds=60
    )
    museums = await api.remember("Berlin is well known for its museums.")
    people = await api.remember("Berlin had a population of 3,520,031 inhabitants.")
    found = await gains()
    assert found[people] > 8 > found[museums]
    assert [(r.path, r.headers["authorization"]) for r in provider.requests] == [(path, "Bearer k")]
    provider.replies(DOWN)
    assert await gains() == {people: None, museums: None}
    assert "503" in (await api.get("/api/status"))["reranker"]["problem"]


async def test_a_query_is_redacted_before_it_leaves(remote, provider):
    api = await remote(rerank_provider="tei", rerank_url=provider.url)
    await api.remember("The cat sleeps.")
    embed, provider.requests[:] = provider.reply, []
    provider.reply = lambda request: embed(request) if "input" in request.body else DOWN
    await api.recall("cat postgres://me:swordfish@db/x <private>walrus</private>", effort="deep")
    assert [request.path for request in provider.requests] == ["/v1/embeddings", "/rerank"]
    assert not any(word in str(provider.requests) for word in ("swordfish", "walrus"))


async def test_without_a_reranker_deep_is_fast(start_api):
    api = await start_api(rerank_provider="none")
    note = await api.remember("The cat sleeps.")
    reply = await api.recall("a feline", effort="deep", include_diagnostics=True)
    assert (ids(reply), reply["diagnostics"]["reranked"]) == ([note], 0)


def test_a_reranker_of_ones_own_needs_its_address():
    with pytest.raises(CannotStart, match=r"^AFTERWORD_RERANK_URL: say where tei runs"):
        load_settings(rerank_provider="TEI")
