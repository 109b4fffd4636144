from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pytest

from afterword import (
    AsyncMemory,
    Conflict,
    FlushTimeout,
    Invalid,
    JobsParked,
    Memory,
    NotFound,
)
from afterword.service.demo import TRANSCRIPT
from tests.support.machine import listening
from tests.support.service import repository

TURNS = [
    {"user": "Why do the alpacas hum?", "assistant": "They hum when they are curious."},
    {"user": "Which tyres fit the bicycle?", "assistant": "It takes 28 mm tyres."},
    {"user": "How tall is the cathedral?", "assistant": "The spire reaches 123 metres."},
]


@pytest.fixture
async def unworked(served):
    """Yields a client of a server that has no worker."""
    async with AsyncMemory(served.url) as memory:
        yield memory


def test_replies_are_objects_and_results_act_as_lists(memory):
    note = memory.remember("Deploys need Docker 24 🎉", "Learning", ("Deploy", "ops"))
    memory.remember(hook="Staging", body="It is reset on Mondays", at=date(2026, 3, 2))
    found = memory.recall("what do deploys need?", 2)
    assert (len(found), found.confident, found[0].id) == (2, True, note.id)
    assert list(found) == found[:] == found.results
    assert memory.recall("docker", mode="lexical").retrieval_mode == "lexical"
    assert not memory.recall("docker", tags={"nothing"})

    whole = memory.get_memory(note.id)
    assert (whole.text, whole.tags) == ("Deploys need Docker 24 🎉", ["deploy", "ops"])
    assert (whole.memory_type, whole.at.utcoffset()) == ("Learning", timedelta(0))
    fetched = memory.fetch((id for id in (note.id, "n:999999")), use=False)
    assert ([m.uses for m in fetched], fetched.skipped[0].id) == ([0], "n:999999")

    first = memory.list_memories(1)
    rest = memory.list_memories(cursor=first.cursor)
    assert (len(first), len(rest), rest.cursor, first[0].id != rest[0].id) == (1, 1, None, True)
    assert "Docker 24" in memory.board(max_items=5)
    assert memory.context_summary().by_type["Learning"][0].id == note.id
    assert memory.get_stats().by_kind == memory.status().memories == {"note": 2}
    assert note.id in {m.id for m in memory.brain_state(5).working}


def test_the_clients_user_and_project_hold_unless_a_call_names_its_own(
    server, tmp_path, monkeypatch
):
    shop = repository(tmp_path / "shop", "git@example.com:acme/shop.git")
    monkeypatch.chdir(shop)
    with Memory(server.url, user_id="a/ü?#%2F", project=".") as memory:
        here, there = memory.remember("alpacas"), memory.remember("bicycles", project="other")
        memory.remember("cathedrals", user_id="..")
        assert memory.get_memory(here.id).project == "example.com/acme/shop"
        assert [m.id for m in memory.list_memories()] == [here.id]
        assert [m.id for m in memory.list_memories(project=Path())] == [here.id]
        assert (memory.get_stats().total, memory.get_stats(project="*").total) == (1, 2)
        assert memory.brain_state(user_id="..").stats.user_id == ".."
        assert memory.forget_all().ids == [here.id]
        assert memory.forget_all(project="*").ids == [there.id]


def test_each_forget_selects_its_own(memory):
    at = datetime(2020, 3, 2, 12, tzinfo=UTC)
    old = memory.remember("alpacas", "Decision", ["zoo"], at=at).id
    new = memory.remember("bicycles").id
    memory.ingest([{"user": "cathedrals", "files": (Path("src/a.py"),)}], session_id="s1")
    [turn] = (m.id for m in memory.list_memories(files=Path("a.py")))
    dry = {"dry_run": True}
    assert memory.forget_by_age(30, **dry).ids == [old]
    assert memory.forget_by_importance(0.7, kinds="note", **dry).ids == [new]
    assert memory.forget_by_pattern("(?i)BICY", **dry).ids == [new]
    assert memory.forget_by_tags(("zoo",), **dry).ids == [old]
    assert memory.forget_by_date(date(2020, 3, 1), date(2020, 3, 3), **dry).ids == [old]
    assert memory.forget(old, **dry).ids == [old]
    assert memory.forget_all(**dry).forgotten == 3
    assert memory.forget_session("s1").ids == [turn]
    assert memory.forget(old).ids == [old]
    gone = memory.forget([old, new])
    assert (gone.ids, [skip.id for skip in gone.skipped]) == ([new], [old])
    assert len(memory.list_memories()) == 0


async def test_memories_are_reinforced_pinned_merged_and_summarised(unworked, api):
    memory, long_ago = unworked, datetime.now(UTC) - timedelta(days=40)
    turns = [turn | {"at": long_ago + timedelta(minutes=n)} for n, turn in enumerate(TURNS)]
    assert (await memory.ingest(turns, session_id="s1")).stored == 3
    one = (await memory.remember("The staging database is reset every Monday")).id
    other = (await memory.remember("Staging's data is wiped weekly, by a cron job")).id

    found = await memory.recall("when is staging reset?", kinds=["note"])
    assert (await memory.reinforce([one, other], tracking_id=found.tracking_id)).links == 1
    assert (await memory.reinforce(outcome="neutral", tracking_id=found.tracking_id)).recorded == 2
    assert [link.id for link in (await memory.get_memory(one)).links] == [other]
    assert (await memory.pin(one)).pinned
    assert not (await memory.pin(one, False)).pinned

    assert [m.id for m in await memory.similar(one, 0, 1)] == [other]
    assert (await memory.merge(other, one)).into == one
    assert (await memory.get_memory(one)).merged == [other]
    await memory.unmerge(other)
    assert (await memory.get_memory(one)).merged == []

    assert (await memory.decay(dry_run=True)).dry_run
    assert (await memory.consolidate(60)).summaries == 0
    [summary] = (await memory.consolidate(30)).ids
    assert len((await memory.get_memory(summary)).sources) == 3


def test_an_error_has_its_type_and_the_servers_message(memory, tmp_path):
    with pytest.raises(NotFound, match="there is no memory n:999999"):
        memory.forget("n:999999")
    with pytest.raises(Invalid, match="did you mean 'tags'") as raised:
        memory.recall("alpacas", tag="zoo")
    assert [fault.field for fault in raised.value.faults] == ["tag"]
    note = memory.remember("alpacas", origin=Path("notes.md"))
    memory.forget(note.id)
    with pytest.raises(Conflict):
        memory.remember("alpacas", origin=Path("notes.md"))
    for cause, call in {
        "content: must not be empty": lambda: memory.remember(" "),
        "content: a value of type bytes": lambda: memory.remember(b"alpacas"),
        "ids: give the id of a memory": lambda: memory.fetch([note]),
        "id: 'n:1/pin' is not a full id": lambda: memory.get_memory("n:1/pin"),
        "project: must not be empty": lambda: memory.forget_all(project=""),
        "confirm: must be the user_id": lambda: memory.forget_all("someone else"),
        "records: .* cannot be read": lambda: memory.ingest(records=tmp_path / "gone.jsonl"),
        "timeout: give seconds": lambda: memory.flush(-1),
    }.items():
        with pytest.raises(Invalid, match=cause):
            call()


def test_after_a_flush_a_transcript_is_found_by_its_meaning(memory):
    assert memory.ingest(records=TRANSCRIPT).stored > 1
    assert memory.flush().pending_jobs == 0
    assert "charged twice" in memory.recall("billed double", mode="semantic")[0].text


async def test_a_flush_says_why_the_work_is_not_done(unworked, api):
    await unworked.ingest(TURNS, session_id="s1")
    with pytest.raises(TimeoutError, match=r"3 embed.*no worker runs"):
        await unworked.flush(0.1)
    await api.sql("UPDATE jobs SET run_at = now() + '1 day', error = 'The cap is reached.'")
    with pytest.raises(FlushTimeout, match=r"put off.*The cap is reached"):
        await unworked.flush(3600)
    await api.sql("UPDATE jobs SET failed = true, error = 'The key was refused.'")
    with pytest.raises(JobsParked, match=r"3 embed \(The key was refused\).*afterword retry"):
        await unworked.flush()


async def test_a_flush_waits_for_no_vectors_where_there_are_no_models(make_api):
    api = make_api(models=False)
    async with listening(api.resources) as served, AsyncMemory(served.url) as memory:
        await memory.ingest(TURNS, session_id="s1")
        await api.sql("DELETE FROM jobs WHERE kind <> 'embed'")
        assert (await memory.flush(0)).pending_jobs == 3


def test_an_edit_of_a_note_that_has_changed_is_a_conflict(memory):
    note = memory.get_memory(memory.remember("Port 80").id)
    assert memory.edit(note.id, "Port 81", if_revision=note.revision).outcome == "updated"
    with pytest.raises(Conflict, match="has changed"):
        memory.edit(note.id, "Port 82", if_revision=note.revision)
    assert memory.get_memory(note.id).body == "Port 81"
