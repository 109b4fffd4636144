"""What earlier rules extracted, and today's would not, leaves the present and stays in history."""

from datetime import UTC, datetime

import pytest

from afterword.core.ids import number_in
from afterword.core.scope import Scope
from afterword.db import jobs
from afterword.extraction.deduplication import entry_for
from afterword.extraction.english import preferences
from afterword.facts import updates
from afterword.facts.statements import Statement
from afterword.lifecycle.upgrade_job import UPGRADE_JOB
from tests.support.archives import exported, restored
from tests.support.conversations import facts, holding, notes, say

REDIS, MEMCACHED = "We use Redis for caching.", "We switched the cache to Memcached."
ORDER = "Rename the walrus everywhere."


async def misread(api, database, number, text, kind="fact"):
    """Stores a memory that only earlier rules found in its turn, and returns its id."""
    said = ("tidy up", text) if kind == "fact" else (text, "Done.")
    source = await say(api, number, *said)
    [row] = await api.sql("SELECT * FROM memories WHERE id = $1", number_in(source))
    scope = Scope(row["user_id"], datetime.now(UTC), UTC)
    statement = Statement(
        *(kind, text, text, row["id"], True, preferences.of_note(text)),
        note_type="user",
        by_assistant=kind == "fact",
    )
    async with database.writing(scope.user_id) as db:
        await updates.swap(
            db, scope, [], [entry_for(scope, statement, row["at"], row["project_id"])]
        )
    await api.drain()
    return (await api.get(f"/api/memory/{source}"))["derived_ids"][0]


async def upgrade(api, database):
    turns = await api.sql("SELECT user_id, id FROM memories WHERE NOT derived")
    async with database.writing(turns[0]["user_id"]) as db:
        await jobs.enqueue(db, turns[0]["user_id"], UPGRADE_JOB, [row["id"] for row in turns])
    await api.drain()


async def test_a_retired_fact_is_history_and_ends_nothing(api, database):
    await say(api, 0, REDIS)
    fact_id = await misread(api, database, 1, MEMCACHED)
    before = datetime.now(UTC).isoformat()
    assert await holding(api) == [MEMCACHED]
    for _ in range(2):
        await upgrade(api, database)
        assert await holding(api) == [REDIS]
        held, retired = await facts(api, history=True)
        assert (held["valid_to"], retired["id"], retired["retired"]) == (None, fact_id, True)
        assert (retired["superseded_by"], retired["supersedes"]) == (None, [])
    now = datetime.now(UTC).isoformat()
    assert await holding(api, known_at=before) == [MEMCACHED]
    assert await holding(api, known_at=now) == [REDIS]
    assert await facts(api, known_at=now, history=True) == [held, retired]
    found = (await api.post("/recall", query="Memcached cache"))["results"]
    assert [hit for hit in found if hit["id"] == fact_id or hit.get("outdated")] == []


async def test_a_retired_note_leaves_the_board_until_it_is_pinned(api, database):
    note_id = await misread(api, database, 0, ORDER, "note")
    assert note_id in await api.board()
    await upgrade(api, database)
    assert (note_id in await api.board(), await notes(api)) == (False, [])
    found = (await api.post("/recall", query="rename the walrus"))["results"]
    assert [hit["kind"] for hit in found] == ["episode"]
    assert (await api.get(f"/api/memory/{note_id}"))["text"] == ORDER
    await api.request("PUT", f"/api/memory/{note_id}", status=409, content="Leave it.")
    await api.post(f"/api/memory/{note_id}/pin")
    assert await notes(api) == [ORDER]


@pytest.mark.parametrize("how", ["pinned", "used", "edited"])
async def test_what_the_user_cared_for_stays(api, database, how):
    note_id = await misread(api, database, 0, ORDER, "note")
    if how == "pinned":
        await api.post(f"/api/memory/{note_id}/pin")
    elif how == "used":
        await api.post("/api/fetch", ids=[note_id])
    else:
        await api.request("PUT", f"/api/memory/{note_id}", content="Call it the seal.")
    await upgrade(api, database)
    assert [note["id"] for note in await api.listed(kinds="note")] == [note_id]


async def test_a_retired_fact_that_the_user_then_states_holds_anew(api, database):
    fact_id = await misread(api, database, 0, MEMCACHED)
    await upgrade(api, database)
    await say(api, 1, MEMCACHED)
    [fact] = await facts(api)
    assert (fact["text"], fact["id"] == fact_id) == (MEMCACHED, False)


async def test_it_stays_retired_in_an_export_and_goes_with_its_turn(api, database):
    await say(api, 0, REDIS)
    await misread(api, database, 1, MEMCACHED)
    await upgrade(api, database)
    await restored(api, await exported(api), user_id="copy")
    await api.drain()
    assert await holding(api, user_id="copy") == [REDIS]
    assert await holding(api, user_id="copy", history=True) == [REDIS, MEMCACHED]
    for user in ({}, {"user_id": "copy"}):
        await api.post("/forget/session", session_id="s1", **user)
    assert "memcached" not in (await api.dump()).lower()
