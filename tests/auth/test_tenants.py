"""A token that is bound to one user reaches no other's data."""

import json
import re

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from afterword import AsyncMemory
from afterword.api.guard import OPEN_PATHS
from tests.support.api import turn
from tests.support.everything import fill, rows_of
from tests.support.routines import NAME, PROJECT

ADMIN = {"X-API-Key": "root"}
SKILL = "---\ndescription: Mine.\n---\nSteps."
SPAN = {"start": "2000-01-01"}
THEIRS = re.compile(r"walrus|valkey|kafka|split auth|docker|octo|1\.2\.0|a\.py|srv/shop", re.I)
# Each route needs these fields to get as far as the data. Any may be prefixed with `/api`.
BODIES = {
    "/recall": {"query": "cache queue merge"},
    "/recall/prompt": {"prompt": "which cache and queue do we use?"},
    "/retrieve/tracked": {"query": "cache"},
    "/recall/tags": {"tags": ["x"]},
    "/recall/date": SPAN,
    "/fetch": {"ids": ["n:1", "e:3", "w:5"]},
    "/remember": {"content": "mine", "supersedes": "n:1"},
    "/batch_remember": {"memories": [{"content": "mine", "user_id": "first"}]},
    "/ingest": {"session_id": "s1", "turns": [turn(10, "mine")]},
    "/memory/{id}": {"content": "mine"},
    "/memory/{id}/merge": {"into": "n:2"},
    "/memory/{id}/levels": {"L1": "mine"},
    "/reinforce": {"ids": ["n:1"], "outcome": "misleading"},
    "/projects/merge": {"project": PROJECT, "into": "other"},
    "/fragments": {"content": "mine", "actor": "agent", "source_fragment_ids": ["e:3"]},
    "/timeline": {"text": "mine", "commit": "abc1234"},
    "/brief/files": {"paths": ["AGENTS.md"], "project": PROJECT},
    **{path: {"batch_id": "0" * 32} for path in ("/distil", "/distil/release")},
    "/forget/age": {"days": 0},
    "/forget/importance": {"threshold": 1},
    "/forget/pattern": {"pattern": "a"},
    "/forget/tags": {"tags": ["x"]},
    "/forget/date": SPAN,
    "/forget/session": {"session_id": "s1"},
    "/forget/all": {"confirm": "second"},
    "/forget/ids": {"ids": ["n:1", "{loop}"]},
    "/skills": {"name": "mine", "text": SKILL},
    "/skills/{name}": {"text": SKILL},
    "/intentions": {"text": "mine"},
    "/intentions/commit": {"commit": "abc1234", "closes": ["{loop}"]},
    "/cues": {"intention_id": "{loop}", "cues": ["cron:@daily"]},
    "/events": {"type": "file_open", "value": "a.py", "session_id": "s9"},
}


async def token_for(api, user, **fields):
    return await api.post("/api/tokens", user_id=user, headers=ADMIN, **fields)


@pytest.fixture
async def first(make_api):
    """The API as the user `first`, with a row in every table."""
    api = make_api(api_keys="root")
    api.http.headers["X-API-Key"] = (await token_for(api, "first", name="octo"))["token"]
    await fill(api)
    return api


async def test_every_route_refuses_a_foreign_token_and_finds_nothing_by_id(first, make_api):
    api = make_api(api_keys="root")
    api.http.headers["X-API-Key"] = (await token_for(api, "second"))["token"]
    [loop] = (await first.get("/api/intentions", kind="loop"))["results"]
    token = (await first.get("/api/whoami"))["token_id"]
    export = (await api.http.get("/api/export")).content
    before = await rows_of(first, "first")
    paths = (await api.get("/openapi.json"))["paths"]
    assert len(paths) > 70

    async def call(method, path, user):
        target_id = loop["id"] if "intentions" in path else token if "tokens" in path else "n:1"
        url = path.format(
            id=target_id, name=NAME, cue_id=loop["cues"][0]["id"], user_id=user or "second"
        )
        body = json.dumps(BODIES.get(path.removeprefix("/api"), {})).replace("{loop}", loop["id"])
        body = export if path == "/api/restore" else body if method in ("post", "put") else None
        named = {"user_id": user} if user and "{user_id}" not in path else {}
        named |= {"session_id": "s1"} if path.endswith(("replay", "outline")) else {}
        named |= {"path": "py"} if path.endswith("files/history") else {}
        return await api.http.request(method, url, content=body, params=named)

    for path in paths.keys() - OPEN_PATHS:
        for method in paths[path]:
            refusal = await call(method, path, "first")
            assert refusal.status_code == 403, (method, path, refusal.text)
            reply = await call(method, path, None)
            assert reply.status_code < 500, (method, path)
            assert not THEIRS.search(reply.text), (method, path)
    for path in OPEN_PATHS[:-2]:
        assert not re.search("first|walrus", (await api.http.get(path)).text, re.I), path
    await api.drain()
    assert await rows_of(first, "first") == before


async def test_no_tool_reaches_another_user(first, hub):
    [loop] = (await first.get("/api/intentions", kind="loop"))["results"]
    before = await rows_of(first, "first")
    key = {"Authorization": f"Bearer {(await token_for(hub, 'second'))['token']}"}
    http = httpx2.AsyncClient(headers=key, trust_env=False)
    calls = {
        "recall": {"query": "cache", "project": "*"},
        "fetch": {"ids": ["n:1", "e:3", "s1"]},
        "sessions": {"project": "*"},
        "remember": {"content": "mine", "supersedes": "n:1"},
        "recall_timeline": {},
        "recall_episodes": {"query": "cache"},
        "feedback": {"ids": ["n:1"], "outcome": "misleading"},
        "intend": {"close": loop["id"]},
        "forget": {"ids": ["n:1", loop["id"]]},
        "distil": {"project": "*"},
    }
    async with Client(streamable_http_client(f"{hub.url}/mcp", http_client=http)) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == list(calls)
        for name, arguments in calls.items():
            for more in ({}, {"user_id": "first"}):
                assert not THEIRS.search(str(await client.call_tool(name, arguments | more))), name
    assert await rows_of(first, "first") == before


async def test_a_token_ends_when_it_is_revoked_or_expires(make_api, clock):
    api = make_api(api_keys="root", clock=clock)
    lasting = await token_for(api, "Zoë / team")
    brief = await token_for(api, "Zoë / team", expires_in_days=1)

    async def status(token, **headers):
        headers["Authorization"] = f"Bearer {token}"
        return (await api.http.get("/api/status?user_id=Zoë / team", headers=headers)).status_code

    assert [await status(issued["token"]) for issued in (lasting, brief)] == [200, 200]
    other = (await token_for(api, "other"))["token"]
    assert await status(other, **ADMIN) == 403, "the narrower of two wins"
    assert await status(lasting["token"][:-43] + other[-43:]) == 401
    assert await status(f"awt_AA.{other[-43:]}") == 401
    await api.post("/api/tokens", status=403, headers={"X-API-Key": lasting["token"]})
    clock.advance(1)
    await api.request(
        "DELETE", f"/api/tokens/{lasting['id']}", headers={"X-API-Key": other}, status=403
    )
    await api.request("DELETE", f"/api/tokens/{lasting['id']}", headers=ADMIN, status=404)
    assert [await status(issued["token"]) for issued in (lasting, brief)] == [200, 401]
    await api.request("DELETE", f"/api/tokens/{lasting['id']}?user_id=Zoë / team", headers=ADMIN)
    assert await status(lasting["token"]) == 401


async def test_the_command_line_and_python_take_their_user_from_the_token(hub, run, monkeypatch):
    monkeypatch.setenv("AFTERWORD_URL", hub.url)
    monkeypatch.setenv("AFTERWORD_TOKEN", "root")
    token = (await run("token", "create", "laptop", "--user", "first")).strip()
    async with AsyncMemory(url=hub.url, api_key=token) as memory:
        await memory.remember("bicycles")
        assert (await memory.get_stats()).user_id == "first"
    monkeypatch.setenv("AFTERWORD_TOKEN", token)
    assert "bicycles" in await run("list")
    assert "reaches only" in await run("list", "--user", "default", ok=False)
    assert "1 memory" in await run("forget", "--all", "--yes")
    token_id, kind, name = (await run("token", "list")).split()[:3]
    assert (kind, name) == ("machine", "laptop")
    assert "revokes no other" in await run("token", "revoke", "token-0123", ok=False)
    await run("token", "revoke", token_id)
    assert "revoked" in await run("status", ok=False)
