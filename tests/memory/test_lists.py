import pytest

from tests.support.api import ids, turn


@pytest.fixture
async def filled(api):
    await api.remember("word a", tags=["db", "ops"], memory_type="Decision", at="2026-01-10T23:30Z")
    await api.remember("word b", tags=["ui"], at="2026-02-01")
    await api.ingest(turn(1, "word c", files=["/home/dev/shop/src/auth.py"]))
    await api.ingest(turn(2, "word d", files=["src/oauth.py"]), session_id="s2")
    await api.drain()
    return api


@pytest.mark.parametrize(
    ("chosen", "expected"),
    [
        ({"kinds": "NOTE"}, "n:1 n:2"),
        ({"tags": "OPS,ui"}, "n:1 n:2"),
        ({"memory_type": "decision"}, "n:1"),
        ({"files": "./src/auth.py"}, "e:3"),
        ({"files": "auth.py"}, "e:3"),
        ({"files": "/elsewhere/src/oauth.py"}, "e:4"),
        ({"files": "%"}, ""),
        ({"session_id": "s2"}, "e:4"),
        ({"exclude_session": "s2"}, "n:1 n:2 e:3"),
        ({"since": "2026-02-01"}, "n:2 e:3 e:4"),
        ({"until": "2026-01-10"}, "n:1"),
        ({"min_importance": 0.8}, "n:1"),
    ],
)
async def test_one_filter_serves_list_recall_search_and_forget(filled, chosen, expected):
    api, expected = filled, set(expected.split())
    assert {memory["id"] for memory in await api.listed(**chosen)} == expected
    assert set(ids(await api.recall("word", **chosen))) == expected
    assert set(ids(await api.post("/api/search/advanced", **chosen))) == expected
    assert set(ids(await api.post("/api/search/advanced", query="word", **chosen))) == expected
    forgotten = await api.post("/forget/all", confirm="default", **chosen)
    assert set(forgotten["ids"]) == expected


async def test_tags_and_dates_have_routes_of_their_own(filled, make_api):
    assert ids(await filled.post("/api/recall/tags", tags=["db", "none"])) == ["n:1"]
    day = {"start": "2026-01-11", "end": "2026-01-11"}
    assert ids(await filled.post("/api/recall/date", **day)) == []
    assert ids(await make_api(timezone="Asia/Tokyo").post("/api/recall/date", **day)) == ["n:1"]
    assert "ends before" in await filled.refused(
        "/api/recall/date", start="2027-01-01", end=day["end"]
    )


@pytest.mark.parametrize("query", [{}, {"query": "word"}])
async def test_pages_hold_each_memory_once(api, query):
    await api.ingest(*(turn(n, f"word {n}", at="1960-01-01") for n in range(7)))
    pages = [await api.post("/api/search/advanced", limit=3, **query)]
    while cursor := pages[-1]["cursor"]:
        pages.append(await api.post("/api/search/advanced", limit=3, cursor=cursor, **query))
    assert [len(ids(page)) for page in pages] == [3, 3, 1]
    assert len({memory_id for page in pages for memory_id in ids(page)}) == 7


async def test_fetch_gives_neighbours_and_skips_what_is_unknown(api):
    await api.ingest(turn(3, "last"), turn(1, "first"), turn(2, "middle"))
    reply = await api.post("/api/fetch", ids=[3, "E:3", "n:3", "e:99", "what"])
    [middle] = reply["results"]
    assert (middle["user"], middle["previous_id"], middle["next_id"]) == ("middle", "e:2", "e:1")
    assert [skip["id"] for skip in reply["skipped"]] == ["n:3", "e:99", "what"]


async def test_nothing_crosses_users(filled):
    api, other = filled, {"user_id": "team/other"}
    assert await api.listed("team/other") == []
    assert ids(await api.recall("word", **other)) == []
    assert ids(await api.post("/api/fetch", ids=["n:1"], **other)) == []
    assert (await api.get("/api/status", **other))["memories"] == {}
    await api.get("/api/memory/n:1", status=404, **other)
    await api.request("PUT", "/api/memory/n:1", status=404, content="mine", **other)
    await api.request("DELETE", "/api/memory/n:1", status=404, params=other)
    await api.post("/api/remember", status=404, content="mine", supersedes="n:1", **other)
    assert (await api.post("/forget/all", confirm="team/other", **other))["forgotten"] == 0
    assert (await api.get("/api/status"))["memories"] == {"episode": 2, "note": 2}
