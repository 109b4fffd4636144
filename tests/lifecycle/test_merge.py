import json

import pytest

from tests.support.api import ids, turn
from tests.support.providers import Http

KEPT = "The staging database is reset every Monday morning."
FOLDED = "Every Monday the staging database gets wiped by the janitor."


@pytest.fixture
async def pair(timed):
    for text in (KEPT, FOLDED, "Lunch is at noon in the kitchen.", "Staging has two workers."):
        await timed.remember(text)
    return timed


async def similar(api, memory_id, **options):
    return (await api.post(f"/api/memory/{memory_id}/similar", **options))["results"]


async def test_similar_finds_a_restatement_and_tells_a_look_alike(pair):
    assert [result["id"] for result in await similar(pair, "n:1")] == ["n:2"]
    everything = await similar(pair, "n:1", threshold=0)
    assert [result["id"] for result in everything] == ["n:2", "n:4", "n:3"]
    assert everything[-1]["similarity"] < 0.35
    one = await pair.remember("db-01 runs Postgres 15")
    await pair.remember("db-02 runs Postgres 16")
    await pair.remember("db-01 is running Postgres 15.")
    assert [(result["id"], result["same"]) for result in await similar(pair, one)] == [
        ("n:7", True),
        ("n:6", False),
    ]


async def test_similar_keeps_to_the_project_and_works_without_models(make_api):
    api = make_api(models=False)
    for project in "aab":
        await api.remember(f"{KEPT} {len(await api.listed())}", project=project)
    assert [result["id"] for result in await similar(api, "n:1")] == ["n:2"]
    assert (await api.refused("/api/memory/n:1/similar", threshold=2)).startswith("threshold")


async def test_a_merged_memory_leaves_the_lists_keeps_its_words_and_comes_back(pair):
    before = await pair.listed(), await pair.board()
    outcomes = [(await pair.post("/api/memory/n:2/merge", into="n:1"))["outcome"] for _ in range(2)]
    assert outcomes == ["merged", "unchanged"]
    assert FOLDED not in await pair.texts()
    assert "n:2" not in await pair.board()
    assert FOLDED in await pair.texts(max_level="L4")
    folded, kept = (await pair.post("/api/fetch", ids=["n:2", "n:1"], use=False))["results"]
    assert (folded["level"], folded["text"], folded["merged_into"]) == ("L4", FOLDED, "n:1")
    assert kept["merged"] == ["n:2"]
    assert ids(await pair.recall("staging database", limit=2)) == ["n:1", "n:4"]
    best = await pair.best("janitor")
    assert (best["id"], best["text"], best["folded"]) == (
        "n:1",
        KEPT,
        {"id": "n:2", "text": FOLDED},
    )
    assert "undo the merge of n:2" in await pair.refused("/api/memory/n:1/unmerge", 409)
    outcomes = [(await pair.post("/api/memory/n:2/unmerge"))["outcome"] for _ in range(2)]
    assert outcomes == ["unmerged", "unchanged"]
    assert (await pair.listed(), await pair.board()) == before


async def test_a_chain_leads_to_the_last_and_a_filter_that_leaves_that_out_gives_the_folded(timed):
    for number, word in enumerate(("walrus", "seal", "otter"), 1):
        await timed.ingest(turn(number, word), session_id=word)
    await timed.post("/api/memory/e:1/merge", into="e:2")
    await timed.post("/api/memory/e:2/merge", into="e:3")
    assert ids(await timed.recall("walrus", mode="lexical")) == ["e:3"]
    assert ids(await timed.recall("walrus", session_id="walrus")) == ["e:1"]
    assert "undo that first" in await timed.refused("/api/memory/e:3/merge", 409, into="e:1")


async def test_the_worker_does_not_make_a_merge_final(timed):
    await timed.remember("Deploys need Docker 24.")
    await timed.remember("deploys need docker 24")
    await timed.post("/api/memory/n:2/merge", into="n:1")
    await timed.drain()
    await timed.post("/api/memory/n:2/unmerge")
    assert len(await timed.listed()) == 2


@pytest.mark.parametrize("how", ["forget", "edit", "supersede", "pin", "move", "repeat"])
async def test_a_folded_note_is_never_left_hidden_behind_nothing(pair, how):
    await pair.post("/api/memory/n:2/merge", into="n:1")
    if how == "forget":
        [revived] = (await pair.request("DELETE", "/api/memory/n:1"))["current_again"]
        assert revived["id"] == "n:2"
    elif how == "edit":
        await pair.request("PUT", "/api/memory/n:2", content="The janitor comes on Fridays.")
    elif how == "pin":
        await pair.post("/api/memory/n:2/pin")
    elif how == "move":
        await pair.request("PUT", "/api/memory/n:1", project="elsewhere")
    elif how == "repeat":
        successor = await pair.remember("Staging is kept for good now.", supersedes="n:1")
        best = await pair.best("janitor")
        assert (best["id"], best["folded"]["id"]) == (successor, "n:2")
        await pair.remember(FOLDED)
    else:
        await pair.remember(FOLDED, supersedes="n:1")
    assert (await pair.best("janitor"))["id"] == "n:2"
    assert "n:2" in await pair.board()


async def test_a_merge_that_would_hide_something_is_refused(pair):
    await pair.ingest(turn(1, "a turn"))
    await pair.remember("another project's", project="blog")
    await pair.remember("pinned", pinned=True)
    await pair.remember("Staging has three workers.", supersedes="n:4")
    refusals = {
        ("n:1", "n:1"): (422, "both ids"),
        ("n:1", "n:99"): (404, "into: there is no"),
        ("n:1", "e:5"): (422, "different kinds"),
        ("n:1", "n:6"): (422, "another project"),
        ("n:7", "n:1"): (409, "pinned"),
        ("n:1", "n:4"): (409, "superseded by n:8"),
    }
    for (folded, into), (status, cause) in refusals.items():
        assert cause in await pair.refused(f"/api/memory/{folded}/merge", status, into=into)
    assert "AFTERWORD_LLM_PROVIDER" in await pair.refused(
        "/api/memory/n:2/merge", into="n:1", llm=True
    )
    assert len(await pair.listed()) == 7


@pytest.fixture
def writer(pair, make_llm_api, provider, clock):
    def joined(request):
        return {"text": " ".join(json.loads(request.prompt).values()), "contradict": False}

    provider.reply = joined
    return make_llm_api(clock=clock)


async def test_an_llm_writes_both_into_one_and_an_undo_restores_the_text(writer):
    assert (await writer.post("/api/memory/n:2/merge", into="n:1", llm=True))["rewritten"]
    assert (await writer.best("janitor"))["text"] == f"{KEPT} {FOLDED}"
    assert (await writer.post("/api/memory/n:2/unmerge"))["rewritten"]
    assert await writer.texts() >= {KEPT, FOLDED}


async def test_forgetting_a_note_takes_back_its_words_wherever_an_llm_wrote_them(writer, pair):
    for folded, into in (("n:2", "n:1"), ("n:3", "n:1"), ("n:1", "n:4")):
        await writer.post(f"/api/memory/{folded}/merge", into=into, llm=True)
        await pair.request("PUT", f"/api/memory/{into}", tags=[folded])
        await pair.drain()
    assert "janitor" in (await writer.get("/api/memory/n:4"))["text"]
    await writer.request("DELETE", "/api/memory/n:2")
    assert "janitor" not in await writer.dump()
    assert await writer.texts() == {KEPT, "Staging has two workers."}
    assert (await writer.best("kitchen"))["folded"]["id"] == "n:3"


async def test_an_undo_leaves_a_text_that_the_user_has_edited_since(writer):
    await writer.post("/api/memory/n:2/merge", into="n:1", llm=True)
    await writer.request("PUT", "/api/memory/n:1", content="My own words.")
    assert not (await writer.post("/api/memory/n:2/unmerge"))["rewritten"]
    assert await writer.texts() >= {"My own words.", FOLDED}


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        ({"text": "", "contradict": True}, 409),
        ({"text": " ", "contradict": False}, 503),
        (Http(500), 503),
    ],
)
async def test_nothing_is_merged_if_the_llm_objects_or_fails(writer, provider, reply, status):
    provider.replies(reply)
    await writer.refused("/api/memory/n:2/merge", status, into="n:1", llm=True)
    assert await writer.texts() >= {KEPT, FOLDED}


async def test_a_verdict_on_the_one_that_stayed_counts_where_the_folded_one_matches(pair):
    await pair.post("/api/memory/n:2/merge", into="n:1")
    before = await pair.best("janitor wipes")
    await pair.post("/api/reinforce", ids=["n:1"], outcome="misleading")
    scores = {
        result["id"]: result["score"] for result in (await pair.recall("janitor wipes"))["results"]
    }
    assert scores["n:1"] < before["score"] - 2


async def test_a_forget_says_where_an_edit_may_have_kept_the_words(writer):
    await writer.post("/api/memory/n:2/merge", into="n:1", llm=True)
    await writer.request("PUT", "/api/memory/n:1", content=f"{KEPT} {FOLDED} And mine.")
    assert "n:1 was edited" in (await writer.request("DELETE", "/api/memory/n:2"))["hint"]


async def test_similar_takes_a_turn_without_prose(timed):
    await timed.ingest(*(turn(n, "```\nx = 1\n```\n\u200b") for n in (1, 2)))
    assert [result["id"] for result in await similar(timed, "e:1")] == ["e:2"]
