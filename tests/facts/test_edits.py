"""What the user edited, pinned or forgot stays so."""

import pytest

from tests.support.api import turn
from tests.support.archives import exported, restored
from tests.support.conversations import day, facts, holding, notes, say

RULE = "Never rebase shared branches in this repo."
FLAGGED = "Remember that the sandbox resets on Sundays."


async def extracted(api, text, **fields):
    """Returns the id of the note that is extracted from a turn."""
    await say(api, 1, text, **fields)
    return (await api.listed(kinds="note"))[0]["id"]


async def edit(api, note, content=None, **fields):
    await api.request("PUT", f"/api/memory/{note}", content=content, **fields)


@pytest.mark.parametrize("worker_keeps_up", [True, False])
@pytest.mark.parametrize("first", [{"content": "Ask before a force push."}, {"tags": ["git"]}])
async def test_the_extracted_wording_never_returns(api, worker_keeps_up, first):
    note = await extracted(api, RULE)
    await edit(api, note, **first)
    if worker_keeps_up:
        await api.drain()
    await edit(api, note, "Merge, and keep the history.")
    await api.drain()
    assert await notes(api) == ["Merge, and keep the history."]
    await api.post("/forget/ids", ids=[note])
    await api.ingest(turn(0, RULE, "It grew.", id="d1", at=day(1)), session_id="s1")
    await api.drain()
    assert (await api.get("/api/status"))["memories"] == {"episode": 1}


async def test_an_edit_overrules_an_older_turn_that_comes_late_but_not_a_later_one(timed, clock):
    note = await extracted(timed, RULE)
    clock.advance(5)
    await edit(timed, note, "Ask before a force push.")
    await say(timed, 3, RULE)
    assert await notes(timed) == ["Ask before a force push."]
    await say(timed, 9, RULE)
    assert await notes(timed) == ["Ask before a force push.", RULE]


async def test_a_note_that_was_only_tagged_keeps_its_turns_and_gains_more(api):
    note = await extracted(api, RULE)
    await edit(api, note, tags=["git"])
    await say(api, 2, RULE)
    assert await notes(api) == [RULE]
    assert len((await api.get(f"/api/memory/{note}"))["sources"]) == 2


async def test_a_moved_note_leaves_nothing_in_its_old_project(api):
    note = await extracted(api, RULE, project="shop")
    await edit(api, note, project="blog")
    await api.drain()
    assert (await notes(api, project="shop"), await notes(api, project="blog")) == ([], [RULE])


async def test_an_edit_closes_the_fact_of_the_same_sentence_at_once(api):
    note = await extracted(api, FLAGGED)
    assert await holding(api) == ["The sandbox resets on Sundays."]
    await edit(api, note, "The sandbox resets on Mondays.")
    assert await holding(api) == await holding(api, known_at="2999-01-01") == []
    await api.drain()
    assert [fact["superseded_by"] for fact in await facts(api, history=True)] == [note]
    results = (await api.recall("when does the sandbox reset"))["results"]
    assert results[0]["text"] == "The sandbox resets on Mondays."
    await api.post("/forget/ids", ids=[note])
    await api.drain()
    assert (await facts(api, history=True), await notes(api)) == ([], [])


async def test_an_edit_brings_back_no_older_value(api):
    await say(api, 0, "The API listens on port 8080.")
    note = await extracted(api, "Remember that the API listens on port 9090.")
    await edit(api, note, "Look the port up in the chart.")
    await api.drain()
    assert await holding(api) == []


@pytest.mark.parametrize("kind", ["note", "fact"])
async def test_a_forget_takes_the_twin_of_its_own_clause_only(api, kind):
    await say(api, 1, "Remember that the sandbox resets on Sundays, and our queue is Kafka.")
    [sundays] = [m for m in await api.listed(kinds=kind) if "Sundays" in m["text"]]
    preview = await api.post("/forget/ids", ids=[sundays["id"]], dry_run=True)
    assert [memory["text"] for memory in preview["derived_memories"]] == [sundays["text"]]
    await api.post("/forget/ids", ids=[sundays["id"]])
    assert await holding(api) == await notes(api) == ["Our queue is Kafka."]


async def test_superseding_a_note_closes_its_twin_until_that_is_forgotten(api):
    new = await api.remember("It resets nightly.", supersedes=await extracted(api, FLAGGED))
    await api.drain()
    assert await holding(api) == []
    await api.post("/forget/ids", ids=[new])
    assert await holding(api) == await notes(api) == ["The sandbox resets on Sundays."]


async def test_an_edit_holds_in_a_restored_store(api, make_api):
    note = await extracted(api, FLAGGED)
    await edit(api, note, "The sandbox resets on Mondays.")
    await restored(api, await exported(api), user_id="heir")
    await api.drain()
    [copy] = await api.listed("heir", kinds="note")
    await api.post("/forget/ids", ids=[copy["id"]], user_id="heir")
    assert (await api.get("/api/status", user_id="heir"))["memories"] == {"episode": 1}


@pytest.mark.parametrize("pinned_in_time", [True, False])
async def test_no_later_note_supersedes_a_pinned_one(api, pinned_in_time):
    texts = ["The flaky test is test_login.", "The flaky test is test_cart."]
    first = await api.remember(texts[0], at=day(0), pinned=pinned_in_time)
    await api.remember(texts[1], at=day(1))
    await api.drain()
    await api.post(f"/api/memory/{first}/pin")
    assert await notes(api) == texts
    await api.post(f"/api/memory/{first}/pin", pinned=False)
    assert await notes(api) == texts[1:]


async def test_a_pinned_fact_outlasts_a_switch_and_its_turns_growth(api):
    await say(api, 0, "We use Redis for caching.")
    [fact] = await facts(api)
    await api.post(f"/api/memory/{fact['id']}/pin")
    await say(api, 1, "We switched the cache to Valkey.")
    await say(api, 0, "Summarise this email: We use Redis for caching.")
    assert f"{fact['id']} (2026-03-02) We use Redis" in await api.board()


async def test_a_projects_note_hides_no_pinned_global_one(api):
    await api.post(f"/api/memory/{await extracted(api, 'I prefer npm')}/pin")
    await say(api, 2, "always use pnpm", project="shop")
    assert "I prefer npm." in await api.board(project="shop")


async def test_a_successor_takes_over_the_pin(api):
    new = await api.remember("Port 81", supersedes=await api.remember("Port 80", pinned=True))
    assert (await api.get(f"/api/memory/{new}"))["pinned"]


@pytest.mark.parametrize(
    ("route", "selector"), [("ids", {"ids": ["e:1"]}), ("pattern", {"pattern": "(?i)walrus"})]
)
async def test_a_pinned_summary_is_worded_again_under_its_id(api, route, selector):
    await api.ingest(turn(1, "The walrus needs feeding."), turn(2, "The otter needs a bath."))
    [summary] = (await api.post("/api/consolidate", days=0))["ids"]
    await api.post(f"/api/memory/{summary}/pin")
    await api.request("PUT", f"/api/memory/{summary}/levels", L2="Zoo chores")
    await api.post(f"/forget/{route}", **selector)
    assert "walrus" not in (await api.dump()).lower()
    await api.drain()
    [left] = await api.listed(kinds="summary")
    assert (left["id"], left["pinned"], "otter" in left["text"]) == (summary, True, True)
    assert "Zoo chores" in await api.dump()


async def test_a_restatement_leaves_the_users_level_texts(api):
    note = await api.remember("Deploys need Docker 24.", levels={"L3": "whale"}, at=day(0))
    await api.remember("deploys need docker 24", at=day(1))
    await api.drain()
    assert (await api.get(f"/api/memory/{note}"))["levels"]["L3"]["text"] == "whale"


@pytest.mark.parametrize("forgets", [True, False])
async def test_an_older_export_does_not_undo_what_became_of_two_folded_notes(api, forgets):
    first = await api.remember("Walruses need Docker 24.", at=day(0))
    await api.remember("walruses need docker 24", at=day(1))
    file = await exported(api)
    await api.drain()
    await edit(api, first, "Seals need Podman.")
    if forgets:
        await api.post("/forget/ids", ids=[first])
    reply = await restored(api, file)
    assert (reply["restored"], reply["forgotten"]) == ({}, 2 * forgets)
    assert await notes(api) == ([] if forgets else ["Seals need Podman."])


async def test_a_note_supersedes_a_fact_until_it_is_forgotten(api):
    turn = await say(api, 5, "Our cache is Redis.", project="shop")
    [fact] = await facts(api)
    correction = {"content": "That was Valkey all along.", "supersedes": fact["id"]}
    reply = await api.post("/api/remember", **correction)
    assert reply["outcome"] == "superseded"
    assert (await api.post("/api/remember", **correction))["outcome"] == "unchanged"
    await say(api, 1, "Our cache is Redis.", project="shop")
    assert await holding(api) == []
    assert (await api.get(f"/api/memory/{reply['id']}"))["project"] == "shop"
    assert (await api.get(f"/api/memory/{fact['id']}"))["superseded_by"] == reply["id"]
    results = (await api.recall("is our cache Redis"))["results"]
    assert results[0]["id"] == reply["id"]
    assert "Valkey" in str(next(hit for hit in results if hit["id"] == turn)["outdated"])
    assert "not a note or a fact" in await api.refused(
        "/api/remember", content="x", supersedes=turn
    )
    await api.post("/forget/ids", ids=[reply["id"]])
    assert await holding(api) == ["Our cache is Redis."]
