import asyncio

import pytest

from tests.support.api import ids, turn


async def remember(api, **fields):
    reply = await api.post("/api/remember", **fields)
    return reply["id"], reply["outcome"]


async def test_a_note_is_found_by_its_meaning_when_the_reply_comes(api):
    await api.remember("The office plants are watered on Mondays.")
    note = await api.remember("Deployment requires Docker 24+. Older ones lack BuildKit.")
    assert (await api.get("/api/index"))["waiting"] == 0
    assert (await api.best("which container runtime to ship with"))["id"] == note
    stored = await api.get(f"/api/memory/{note}")
    assert (stored["hook"], stored["type"]) == ("Deployment requires Docker 24+.", "project")


async def test_the_same_text_is_one_note_a_project(api):
    replies = await asyncio.gather(*(remember(api, content="a\r\nb") for _ in range(4)))
    assert sorted(replies) == [("n:1", "created")] + [("n:1", "unchanged")] * 3
    assert await remember(api, content="a\nb ", tags="New") == ("n:1", "unchanged")
    assert (await api.get("/api/memory/n:1"))["tags"] == ["new"]
    assert await remember(api, content="a\nb", project="shop") == ("n:2", "created")


async def test_an_explicit_hook_updates_its_note_and_keeps_the_revision(api):
    assert await remember(api, hook="Cache", body="It is Redis.") == ("n:1", "created")
    assert await remember(api, hook="cache", body="It is Valkey.") == ("n:1", "updated")
    note = await api.get("/api/memory/n:1")
    assert (note["body"], [r["body"] for r in note["revisions"]]) == (
        "It is Valkey.",
        ["It is Redis."],
    )
    assert ids(await api.recall("redis", mode="lexical")) == []


async def test_a_shared_first_sentence_overwrites_nothing(api):
    assert await remember(api, content="Gotcha. One thing.") == ("n:1", "created")
    assert await remember(api, content="Gotcha. Another.") == ("n:2", "created")


async def test_a_superseded_note_leaves_recall_and_still_resolves(api):
    old = await api.remember("The cache is Redis.", project="shop", at="2026-01-01")
    change = {"content": "The cache is Valkey.", "supersedes": old, "at": "2026-06-01"}
    assert await remember(api, **change) == ("n:2", "superseded")
    assert await remember(api, **change) == ("n:2", "unchanged")
    assert ids(await api.recall("cache")) == ["n:2"]
    assert ids(await api.recall("cache", as_of="2026-03-01")) == [old]
    assert (await api.get(f"/api/memory/{old}"))["superseded_by"] == "n:2"
    new = await api.get("/api/memory/n:2")
    assert (new["supersedes"], new["project"]) == ([old], "shop")
    assert "supersedes" in await api.refused("/api/remember", 404, content="x", supersedes="n:99")


async def test_a_late_resend_does_not_undo_the_correction_after_it(api):
    second = {"content": "Valkey", "supersedes": await api.remember("Redis")}
    third = await api.remember("Memcached", supersedes=await api.remember(**second))
    assert await remember(api, **second) == ("n:2", "unchanged")
    assert await api.texts() == {"Memcached"}
    assert await remember(api, content="Valkey", supersedes=third) == ("n:4", "superseded")


@pytest.mark.parametrize(
    ("memory_type", "importance"),
    [("DECISION", 0.8), ("learning", 0.75), ("Pattern", 0.7), ("task", 0.65), (None, 0.6)],
)
async def test_importance_follows_the_type(api, memory_type, importance):
    note = await api.remember("x", memory_type=memory_type)
    assert (await api.get(f"/api/memory/{note}"))["importance"] == importance


async def test_put_changes_only_what_is_given(api):
    note = await api.remember("Use port 80.", tags=["net"], memory_type="Decision")
    path = f"/api/memory/{note}"
    reply = await api.request("PUT", path, content="Use port 81.", project="shop")
    assert reply == {"id": note, "outcome": "updated"}
    assert (await api.request("PUT", path, tags=["NET"]))["outcome"] == "unchanged"
    best = await api.best("port", project="shop")
    assert (best["text"], best["tags"], best["memory_type"]) == (
        "Use port 81.",
        ["net"],
        "Decision",
    )
    assert ids(await api.recall("port", project="elsewhere")) == []
    await api.ingest(turn(1, "said"))
    assert (
        "not a note" in (await api.request("PUT", "/api/memory/2", status=422, body="x"))["detail"]
    )


async def test_a_batch_loses_only_its_bad_notes(api):
    memories = [
        {"content": "one"},
        {"content": 2},
        {"content": "three", "supersedes": "n:99"},
        {"content": "four", "user_id": "other"},
        {"content": "five", "project": "own"},
    ]
    reply = await api.post("/api/batch_remember", project="shop", memories=memories)
    assert [result["index"] for result in reply["results"]] == [0, 4]
    assert [skip["index"] for skip in reply["skipped"]] == [1, 2, 3]
    assert {(m["text"], m["project"]) for m in await api.listed()} == {
        ("one", "shop"),
        ("five", "own"),
    }


@pytest.mark.parametrize("empty", ["", " "])
async def test_an_emptied_hook_follows_the_text_again(api, empty):
    await remember(api, hook="Cache", body="It is Redis. It has 2 GB.")
    await api.request("PUT", "/api/memory/n:1", hook=empty)
    assert (await api.get("/api/memory/n:1"))["hook"] == "It is Redis."
    await api.request("PUT", "/api/memory/n:1", body="It is Valkey.")
    assert (await api.get("/api/memory/n:1"))["hook"] == "It is Valkey."
    assert await remember(api, hook="Cache", body="Pages are cached.") == ("n:2", "created")


async def test_of_two_edits_from_one_revision_only_one_is_taken(api):
    path = f"/api/memory/{await api.remember('Port 80')}"
    edits = [{"content": f"Port {port}", "if_revision": 1} for port in (81, 82)]
    replies = await asyncio.gather(*(api.http.put(path, json=edit) for edit in edits))
    statuses = [reply.status_code for reply in replies]
    assert sorted(statuses) == [200, 409]
    assert "changed since revision 1" in replies[statuses.index(409)].json()["detail"]
    note = await api.get(path)
    assert (note["body"], note["revision"]) == (edits[statuses.index(200)]["content"], 2)
