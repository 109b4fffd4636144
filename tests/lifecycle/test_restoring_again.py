"""Restoring into a store that has part of the file already, and restoring unusual files."""

import asyncio

import pytest

from afterword.api.routes import archive
from afterword.db import connection
from tests.support.api import turn
from tests.support.archives import exported, restored
from tests.support.conversations import say
from tests.support.loops import arm


async def notes(api, user):
    return sorted(note["text"] for note in await api.listed(user, kinds="note"))


async def test_the_latest_edit_holds_in_whatever_order_the_files_come(timed, clock):
    note, files = await timed.remember("Port 1"), []
    for port in (1, 2, 3):
        clock.advance(1)
        await timed.request("PUT", f"/api/memory/{note}", content=f"Port {port}")
        await timed.ingest(turn(1, "Count.", "Digits: " + "7" * port))
        files.append(await exported(timed))
    for file in files[:2]:
        clock.advance(1)
        await restored(timed, file, user_id="heir")
    assert (await restored(timed, await exported(timed, user_id="heir")))["updated"] == 0
    for file, updated in ((files[2], 2), (files[0], 0)):
        assert (await restored(timed, file, user_id="heir"))["updated"] == updated
    assert await notes(timed, "heir") == await notes(timed, "default") == ["Port 3"]


async def test_a_superseded_note_never_holds_again(timed, clock):
    for user in ("default", "b", "c"):
        old = await timed.remember("Deploy to Heroku", tags=["deploy"], user_id=user)
    clock.advance(1)
    fly = await timed.remember("Deploy to Fly", supersedes=old, user_id="c")
    assert b"Heroku" not in await exported(timed, tags="deploy", user_id="c")
    await restored(timed, await exported(timed), user_id="c")
    await restored(timed, await exported(timed, user_id="c"))
    assert await notes(timed, "default") == await notes(timed, "c") == ["Deploy to Fly"]

    clock.advance(1)
    await timed.remember("Deploy to Heroku", supersedes=fly, user_id="c")
    await restored(timed, await exported(timed, user_id="c"), user_id="b")
    assert await notes(timed, "b") == ["Deploy to Heroku"]


async def test_what_both_stores_got_by_themselves_is_not_doubled(api):
    for user in ("default", "b"):
        await api.post("/api/timeline", text="Shipped 2.0", at="2026-03-01", user_id=user)
        await arm(api, "Ship it", name="deploy", steps=[f"push {user}"], user_id=user)
    reply = await restored(api, await exported(api, user_id="b"))
    assert (reply["restored"], reply["present"]) == ({}, 2)


async def test_a_deleted_skill_stays_deleted(api):
    text = "---\nname: zebra\ndescription: Counts stripes.\n---\nCount them."
    await api.post("/api/skills", name="zebra", text=text)
    file = await exported(api)
    await restored(api, file, user_id="heir")
    await api.request("DELETE", "/api/skills/zebra")
    await api.post("/forget/pattern", pattern="stripes", user_id="heir")
    for user in ("default", "heir"):
        assert (await restored(api, file, user_id=user))["forgotten"] == 1
    assert (await restored(api, file, include_forgotten=True))["restored"] == {"skill": 1}


async def test_a_projects_file_has_nothing_of_another_and_opens(api):
    note = await api.remember("We use Redis for the cache.", project="old")
    await say(api, 1, "I prefer tabs over spaces.", project="new")
    await api.request("PUT", f"/api/memory/{note}", project="new")
    file = await exported(api, project="new")
    assert (await restored(api, file, user_id="b"))["restored"] == {"episode": 1, "note": 1}
    await api.post("/forget/ids", ids=[await api.remember("Drops the empty project.")])
    assert (await restored(api, await exported(api), user_id="c"))["restored"]["note"] == 2


async def test_whatever_was_accepted_can_be_restored(api):
    for project in ("**", "*/", "* *"):
        await api.remember(f"In {project}", project=project)
    await arm(api, "Look again", "error_pattern:" + "x" * 1984)
    await api.ingest(turn(1, "I moved to Paris 999 years ago.") | {"at": "1000-01-01"})
    await api.drain()
    reply = await restored(api, await exported(api), user_id="heir")
    assert (reply["restored"]["note"], reply["restored"]["loop"]) == (3, 1)
    assert b"Paris" in await exported(api, format="markdown")


async def test_exports_that_nobody_reads_make_way(api, database, monkeypatch):
    monkeypatch.setattr(connection, "_CONNECT_SECONDS", 0.01)
    monkeypatch.setattr(archive, "STALLED_SECONDS", 0.01)

    async def held():
        async with database.snapshot():
            yield b"header"
            pytest.fail("nothing more is asked for")

    async def never(*_):
        await asyncio.Event().wait()

    exports = [held() for _ in range(3)]
    replies = [archive._Lines(await anext(pieces), pieces) for pieces in exports]
    assert "exports are running" in (await api.get("/api/export", status=503))["detail"]
    await replies[0]({"type": "http"}, never, never)
    assert await exported(api)
    for pieces in exports:
        await pieces.aclose()
