"""The routes that the dashboard reads."""

import re

import pytest

from tests.support.api import turn
from tests.support.conversations import day, say


@pytest.mark.parametrize("effort", ["fast", "deep"])
async def test_a_results_reasons_are_the_parts_of_its_score(api, effort):
    await api.ingest(turn(1, "Why does ERR_POOL_77 come?"), turn(2, "Bicycles."), turn(3, "Hats."))
    await api.drain()
    reply = await api.recall("ERR_POOL_77 again", include_diagnostics=True, effort=effort)
    best, beside = (result["why"] for result in reply["results"][:2])
    assert (max(best, key=best.get), max(beside, key=beside.get)) == ("words", "context")
    assert (best["rerank"] > 0, abs(best["other"]) < 0.1) == (effort == "deep", True)
    assert sum(best.values()) == pytest.approx(reply["results"][0]["score"], abs=0.001)
    assert "why" not in await api.best("ERR_POOL_77")


async def test_sessions_are_listed_and_replayed_in_pages(api):
    turns = [turn(n, f"Turn {n}.", branch=f"b{n}") for n in range(5)]
    await api.ingest(*turns[::-1], session_id="a/b", project="shop", source="codex")
    said = await say(api, 3, "Our cache is Redis.", project="other")
    first = await api.get("/api/sessions", limit=1)
    [older] = (await api.get("/api/sessions", cursor=first["cursor"]))["results"]
    names = ("session_id", "turns", "title", "branch", "project", "source")
    assert [older[name] for name in names] == ["a/b", 5, "Turn 0.", "b4", "shop", "codex"]
    assert (await api.get("/api/sessions", project="shop"))["results"] == [older]

    async def replayed(**query):
        reply = await api.get("/api/sessions/replay", session_id="a/b", limit=2, **query)
        return reply, [step["turn"]["turn_id"] for step in reply["results"]]

    middle, shown = await replayed(around="e:2")
    assert (shown, middle["start"], middle["total"]) == (["t2", "t3"], 2, 5)
    assert (middle["around"], (await replayed(around=said))[0]["around"]) == ("e:2", None)
    assert (await replayed(cursor=middle["previous_cursor"]))[1] == ["t0", "t1"]
    assert (await replayed(cursor=middle["cursor"]))[1] == ["t4"]
    [step] = (await api.get("/api/sessions/replay", session_id="s3other"))["results"]
    assert (step["turn"]["id"], [memory["kind"] for memory in step["derived"]]) == (said, ["fact"])
    assert await api.get("/api/facts/span") == {"since": day(3)}
    assert await api.get("/api/facts/span", project="shop") == {"since": None}
    await api.get("/api/sessions/replay", session_id="none", status=404)


async def test_sessions_are_found_by_period_branch_and_file_and_say_what_was_asked(timed, clock):
    plan = [{"kind": "plan", "text": "# Plan: Rotate the tokens\n\n## Context\nThey leak."}]
    done = "Tokens rotate now. " + "Details follow. " * 40 + "\n\n**Shall I deploy it?**"
    await timed.ingest(
        turn(1, "hi", "Hello.", at=clock.ago(40)),
        turn(2, "", done, at=clock.ago(39), parts=plan, changed_files=["a.py"], files=["a.py"]),
        turn(3, "cheers", "Welcome.", at=clock.ago(1), branch="feat/auth-tokens"),
        session_id="auth",
    )
    await timed.ingest(turn(4, "Why is the build slow?", at=clock.ago(0), branch="main"))

    async def titles(**query):
        return [found["title"] for found in (await timed.get("/api/sessions", **query))["results"]]

    both = ["Why is the build slow?", "Rotate the tokens"]
    assert await titles(since="last week") == await titles(since="yesterday") == both
    for query in ({"until": "yesterday"}, {"branch": "Auth"}, {"files": "a.py"}):
        assert await titles(**query) == both[1:]
    assert await titles(branch="nowhere") == await titles(until="3 months ago") == []
    [auth] = (await timed.get("/api/sessions", until="3 weeks ago"))["results"]
    assert auth["turns"] == 3
    assert re.fullmatch(r"Tokens rotate now\..* … Shall I deploy it\?", auth["outcome"])
    assert (await timed.get("/api/sessions", limit=1))["total"] == 2
    assert "since: 'soon'" in (await timed.get("/api/sessions", since="soon", status=422))["detail"]
    # Everywhere else, a forget included, the name has to be exact.
    for branch, count in (("feat/auth-tokens", 1), ("auth", 0)):
        assert len((await timed.post("/api/search/advanced", branch=branch))["results"]) == count


async def test_the_curve_is_what_the_memory_will_be(timed, clock):
    note = await timed.remember("Use tabs.", at=clock.ago(3))
    curve = await timed.get(f"/api/memory/{note}/curve")
    for point in (curve["now"], *curve["points"][5::30]):
        clock.now = clock.now.fromisoformat(point["at"])
        then = await timed.get(f"/api/memory/{note}")
        assert (then["salience"], then["level"]) == (
            pytest.approx(point["salience"], abs=0.6),
            point["level"],
        )
    assert then["salience"] < curve["now"]["salience"] / 5


@pytest.mark.parametrize("with_models", [True, False])
async def test_near_duplicates_are_pairs_that_can_be_merged(make_api, with_models):
    api = make_api(models=with_models)
    assert (await api.get("/api/duplicates"))["results"] == []
    for project, text in (
        ("a", "Staging is reset every Monday."),
        ("a", "Staging is reset every Tuesday."),
        ("b", "Staging is reset every Monday."),
        ("a", "Wombats dig burrows."),
    ):
        await api.remember(text, project=project)
    [pair] = (await api.get("/api/duplicates"))["results"]
    assert (pair["one"]["id"], pair["other"]["id"], pair["same"]) == ("n:2", "n:1", False)
    [similar] = [
        s for s in (await api.post("/api/memory/n:1/similar"))["results"] if s["id"] == "n:2"
    ]
    assert pair["similarity"] == pytest.approx(similar["similarity"], abs=0.01)
    await api.post("/api/memory/n:2/merge", into="n:1")
    assert (await api.get("/api/duplicates"))["results"] == []
    [merged] = (await api.get("/api/merges", project="a"))["results"]
    assert (merged["one"]["id"], merged["other"]["id"]) == ("n:2", "n:1")


async def test_recall_says_so_if_no_turn_is_on_the_branch(api, run):
    await api.ingest(turn(1, "Serve the markdown", branch="ada/serve-markdown"), turn(2, "Hats"))
    reply = await api.recall("markdown", branch="serve-markdown")
    assert (reply["results"], reply["hint"][-20:]) == ([], " ada/serve-markdown.")
    assert "hint" not in await api.recall("markdown", branch="ada/serve-markdown", tags=["x"])
    for command in (["recall", "markdown"], ["list"]):
        printed = await run(*command, "--branch", "ada/serve-markdown", "-p", "*")
        assert ("Serve the markdown" in printed, "Hats" in printed) == (True, False)


async def test_an_event_with_every_word_of_the_query_is_a_match(api):
    for number in range(30):
        text = f"Fix the release step number {number}" + " and some more" * (number % 7)
        await api.post("/api/timeline", text=text, at=day(number))
    await api.drain()
    reply = await api.post("/api/recall/timeline", query="release", limit=100)
    assert (len(reply["results"]), reply["unmatched"]) == (30, 0)
