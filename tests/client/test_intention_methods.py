from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from afterword import AsyncMemory, Invalid, NotFound

SHOP = {"project": "example.com/acme/shop"}


def test_a_loop_is_opened_raised_by_an_event_and_closed(memory):
    expires = datetime.now(UTC).replace(microsecond=0) + timedelta(days=3)
    loop = memory.open_loop("Split auth", ["event:file_open:src/auth.py"], expires=expires, **SHOP)
    assert (loop.outcome, loop.status, loop.expires) == ("created", "armed", expires)
    assert not memory.report_event("file_open", "src/other.py", **SHOP).fired
    event = memory.report_event("file_open", Path("src/auth.py"), session_id="s1", **SHOP)
    assert ([raised.id for raised in event.fired], "Split auth" in event.context) == (
        [loop.id],
        True,
    )

    assert [listed.id for listed in memory.list_intentions(**SHOP)] == [loop.id]
    assert memory.close_loop(loop.id, "abc1234").commit == "abc1234"
    assert not memory.list_intentions(**SHOP)
    assert memory.list_intentions("closed", **SHOP)[0].id == loop.id
    assert memory.forget_intention(loop.id).ids == [loop.id]
    with pytest.raises(NotFound):
        memory.get_intention(loop.id)


def test_cues_are_added_listed_and_removed(memory):
    loop = memory.open_loop("Triage", "cron:0 9 * * 1,4")
    assert len(memory.add_cues(loop.id, ("time:+2d", "event:branch_switch:main")).cues) == 3
    [weekly] = memory.list_cues(loop.id, kind="cron")
    assert weekly.cue == "cron:0 9 * * 1,4"
    first = memory.list_cues(limit=2)
    assert (len(first), len(memory.list_cues(cursor=first.cursor))) == (2, 1)
    left = memory.remove_cue(loop.id, weekly.id).cues
    assert {cue.kind for cue in left} == {"time", "branch_switch"}


def test_a_commit_closes_the_loops_that_it_names_and_suggests_others(memory):
    named = memory.open_loop("Rotate the tokens", **SHOP)
    touched = memory.open_loop("Split auth", "event:file_open:src/auth.py", **SHOP)
    reply = memory.report_commit("abc1234", closes=[named.id], files=[Path("src/auth.py")], **SHOP)
    assert (reply.closed[0].id, reply.suggested[0].id) == (named.id, touched.id)


async def test_a_script_is_replaced_by_its_name_and_due_until_it_is_received(served):
    async with AsyncMemory(served.url) as memory:
        script = await memory.save_script("release", ["Bump the version"])
        again = await memory.save_script("release", ["Bump the version", "Tag, and push"])
        assert (again.id, again.outcome) == (script.id, "updated")
        [listed] = await memory.list_intentions(kind="script")
        assert listed.steps == ["Bump the version", "Tag, and push"]

        assert (await memory.fire_intention(script.id)).due_since
        for options in ({"dry_run": True}, {}):
            due = await memory.resolve_cues(session_id="s1", **options)
            assert [raised.id for raised in due.fired] == [script.id]
        assert (await memory.resolve_cues(session_id="s1")).fired == []


def test_a_bad_argument_is_named(memory):
    loop = memory.open_loop("Triage")
    for cause, call in {
        "hour field": lambda: memory.open_loop("Triage", "cron:0 99 * * *"),
        "id: 'n:1' is not an id": lambda: memory.close_loop("n:1"),
        "is not an id such as": lambda: memory.fire_intention(loop),
        "cue_id: expected the number": lambda: memory.remove_cue(loop.id, ".."),
    }.items():
        with pytest.raises(Invalid, match=cause):
            call()
