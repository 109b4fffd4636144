import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.api import counts, ids, turn
from tests.support.conversations import holding, say
from tests.support.everything import fill, rows_of, tables, tables_in_use
from tests.support.transcripts import three_turns


@pytest.fixture
async def filled(api):
    recently = (datetime.now(UTC) - timedelta(days=1)).isoformat()
    await api.remember("old Walrus", at="2020-05-05T23:00Z", tags=["x"], memory_type="Pattern")
    await api.remember("new choice", at=recently, memory_type="Decision", project="a.example/shop")
    await api.ingest(turn(1, "said", errors=["E_77"], at=recently), project="a.example/shop")
    return api


@pytest.mark.parametrize("prefix", ["", "/api"])
@pytest.mark.parametrize(
    ("route", "selector", "expected"),
    [
        ("age", {"days": 30}, ["n:1"]),
        ("importance", {"threshold": 0.7}, ["e:3"]),
        ("pattern", {"pattern": r"(?i)walrus|^E_\d+$"}, ["n:1", "e:3"]),
        ("pattern", {"pattern": "User"}, []),
        ("tags", {"tags": ["X", "y"]}, ["n:1"]),
        ("date", {"start": "2020-05-05", "end": "2020-05-05"}, ["n:1"]),
        ("session", {"session_id": "s1"}, ["e:3"]),
        ("ids", {"ids": ["n:2", "e:2"]}, ["n:2"]),
        ("all", {"confirm": "default"}, ["n:1", "n:2", "e:3"]),
        ("all", {"confirm": "default", "project": "a.example/shop"}, ["n:2", "e:3"]),
        ("all", {"confirm": "default", "project": "shop"}, ["n:2", "e:3"]),
        ("all", {"confirm": "default", "project": "hop"}, []),
    ],
)
async def test_a_selector_takes_what_its_dry_run_said(filled, prefix, route, selector, expected):
    path = f"{prefix}/forget/{route}"
    preview = await filled.post(path, dry_run=True, **selector)
    assert (preview["ids"], preview["dry_run"], len(await filled.listed())) == (expected, True, 3)
    reply = await filled.post(path, **selector)
    assert (reply["ids"], reply["forgotten"]) == (expected, len(expected))
    assert {m["id"] for m in await filled.listed()} == {"n:1", "n:2", "e:3"} - set(expected)


@pytest.mark.parametrize(
    ("route", "selector", "field"),
    [
        ("age", {}, "days"),
        ("age", {"days": -1}, "days"),
        ("age", {"days": False}, "days"),
        ("importance", {"threshold": 2}, "threshold"),
        ("importance", {"threshold": True}, "threshold"),
        *(("pattern", {"pattern": p}, "pattern") for p in ("", " ", ".*", "a|", "(", r"(a)\1")),
        ("pattern", {"pattern": "((a{999}){999}){999}"}, "pattern"),
        ("tags", {"tags": []}, "tags"),
        ("tags", {"tags": ","}, "tags"),
        ("date", {}, "start"),
        ("session", {"session_id": ""}, "session_id"),
        ("ids", {"ids": ["n:1", "3"]}, "ids"),
        ("all", {"confirm": "yes"}, "confirm"),
        ("all", {"confirm": "default", "project": ""}, "project"),
        ("all", {"confirm": "default", "dryrun": True}, "dryrun"),
    ],
)
async def test_an_empty_or_bad_selector_forgets_nothing(filled, route, selector, field):
    assert (await filled.refused(f"/forget/{route}", **selector)).startswith(field)
    assert len(await filled.listed()) == 3


async def test_a_dry_run_in_the_url_is_a_dry_run(filled):
    await filled.post("/forget/all?dry_run=true", confirm="default")
    assert len(await filled.listed()) == 3


async def test_a_pattern_that_would_backtrack_for_ever_just_works(api):
    await api.remember("a" * 5000 + "!")
    assert (await api.post("/forget/pattern", pattern="(a+)+$"))["forgotten"] == 0


async def test_after_a_forget_a_dump_holds_no_trace(api):
    await api.remember("unrelated")
    counters = await api.sql("SELECT * FROM term_counts ORDER BY term")
    fields = {
        "files": ["walrus.py"],
        "commands": ["walrus"],
        "errors": ["walrus"],
        "branch": "walrus",
    }
    await api.ingest(turn(1, "walrus?", "walrus.", **fields), session_id="walrus", project="walrus")
    await api.remember("a walrus at first", hook="Animal", tags=["walrus"])
    await api.remember("a seal now", hook="Animal")
    old = await api.remember("walrus once more")
    await api.remember("unrelated", supersedes=old)
    await api.drain()
    assert "walrus" in await api.dump()
    assert (await api.post("/forget/pattern", pattern="walrus"))["forgotten"] == 3
    assert "walrus" not in await api.dump()
    assert await api.sql("SELECT * FROM term_counts ORDER BY term") == counters


async def test_forgetting_all_empties_every_table_but_tombstones_spend_and_tokens(make_api):
    api = make_api(api_keys="root")
    issued = await api.post("/api/tokens", headers={"X-API-Key": "root"})
    api.http.headers["X-API-Key"] = issued["token"]
    await fill(api)
    await api.recall("nothing", kinds=["web"], since="2999-01-01")
    await api.ingest(turn(20, "waits for its jobs"))
    assert await tables_in_use(api) == await tables(api), "`fill` must put a row in every table"
    await api.post("/forget/all", confirm="default")
    kept = {"alembic_version", "users", "turn_identities", "llm_spend", "tokens"}
    kept.add("distil_batches")
    assert await tables_in_use(api) == kept


async def test_a_forgotten_turn_does_not_return_by_a_resend_or_a_fork(api):
    original = three_turns()
    await api.post("/ingest", records=original.records)
    await api.request("DELETE", "/api/memory/e:3")
    assert counts(await api.post("/ingest", records=original.records)) == (0, 0, 2, 1)
    fork = original.fork("b").assistant("More on cathedrals.").user("next")
    reply = await api.post("/ingest", records=fork.records)
    assert counts(reply) == (1, 0, 2, 1)
    assert "forgotten" in reply["skipped"][0]["reason"]
    assert "cathedrals" not in await api.dump()


async def test_the_same_words_said_again_another_day_are_stored(api):
    await api.ingest(turn(1, "rotate the keys"))
    await api.post("/forget/session", session_id="s1")
    again = turn(1, "rotate the keys", at="2026-03-03T09:01:00Z")
    assert counts(await api.ingest(again, session_id="s2")) == (1, 0, 0, 0)
    assert ids(await api.recall("rotate")) == ["e:2"], "a number is never reused"


async def test_forgetting_a_successor_closes_the_gap(api):
    await api.remember("cache 1")
    for number in (1, 2, 3):
        await api.remember(f"cache {number + 1}", supersedes=f"n:{number}")
    await api.post("/forget/ids", ids=["n:2", "n:3"])
    assert (await api.get("/api/memory/n:1"))["superseded_by"] == "n:4"
    await api.post("/forget/ids", ids=["n:4"])
    assert ids(await api.recall("cache")) == ["n:1"]


async def test_a_forget_while_the_worker_and_readers_run_leaves_nothing(api):
    await api.ingest(*(turn(n, f"walrus number {n}") for n in range(30)))

    async def forget_one_by_one():
        for number in range(30, 0, -1):
            await api.request("DELETE", f"/api/memory/e:{number}")

    await asyncio.gather(
        api.drain(), forget_one_by_one(), *(api.recall("walrus") for _ in range(20))
    )
    assert await api.sql("SELECT FROM passage_vectors UNION ALL SELECT FROM jobs") == []


async def test_a_delete_with_a_body_is_refused_and_not_half_obeyed(filled):
    reply = await filled.http.request("DELETE", "/api/memory/n:1", json={"dry_run": True})
    assert (reply.status_code, len(await filled.listed())) == (422, 3)
    assert "in the URL" in reply.json()["detail"]


async def test_a_folder_goes_with_the_last_turn_that_ran_in_it(api):
    await api.remember("a note keeps the project", project="p")
    for session in "ab":
        sent = turn(1, session, directory="/clients/echidna")
        await api.ingest(sent, session_id=session, project="p")
    await api.post("/forget/session", session_id="a")
    assert len(await api.listed(project="/clients/echidna")) == 2
    await api.post("/forget/session", session_id="b")
    assert "echidna" not in await api.dump()


def texts_in(reply, field):
    return [memory.get("text") for memory in reply.get(field, [])]


async def test_a_preview_names_what_goes_and_what_is_current_again(api, run):
    await say(api, 0, "We use Redis for caching.")
    switch = await say(api, 1, "We switched the cache to Valkey.")
    before = await rows_of(api, "default")
    preview = await api.post("/forget/ids", ids=[switch], dry_run=True)
    assert texts_in(preview, "derived_memories") == ["We switched the cache to Valkey."]
    assert texts_in(preview, "current_again") == ["We use Redis for caching."]
    assert await rows_of(api, "default") == before
    printed = await run("forget", switch, "--dry-run")
    assert "Goes too: f:4 We switched the cache to Valkey.\nCurrent again: f:2 We use" in printed
    reply = await api.post("/forget/ids", ids=[switch])
    assert reply["derived_memories"] == [{"id": "f:4"}]
    assert texts_in(reply, "current_again") == await holding(api)


async def test_a_preview_names_nothing_that_stays_replaced(api):
    await say(api, 0, "The API listens on port 8080.")
    middle = await say(api, 1, "The API listens on port 9090.")
    await say(api, 2, "The API listens on port 7070.")
    assert "current_again" not in await api.post("/forget/ids", ids=[middle], dry_run=True)


async def test_a_preview_names_superseded_merged_and_hidden_notes(api):
    await say(api, 0, "I prefer npm")
    await say(api, 1, "always use pnpm", project="shop")
    new = await api.remember("Port 81", supersedes=await api.remember("Port 80"), project="shop")
    await api.post(f"/api/memory/{await api.remember('Otters', project='shop')}/merge", into=new)
    preview = await api.post("/forget/pattern", pattern="pnpm|81", dry_run=True)
    assert texts_in(preview, "current_again") == ["I prefer npm.", "Port 80", "Otters"]


async def test_the_copy_from_before_a_migration_goes_with_the_first_forget(make_api, tmp_path):
    api = make_api(home=tmp_path)
    copy, mine = tmp_path / "backups/20260101T000000.0-revision-0008", tmp_path / "backups/mine"
    for folder in (copy / "base", mine):
        folder.mkdir(parents=True)
    note = await api.remember("a walrus")
    assert "hint" not in await api.post("/forget/pattern", pattern="seal")
    assert "will be deleted" in (await api.post("/forget/ids", ids=[note], dry_run=True))["hint"]
    assert copy.exists()
    assert "was deleted" in (await api.post("/forget/ids", ids=[note]))["hint"]
    assert (copy.exists(), mine.exists()) == (False, True)
