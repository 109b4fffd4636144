"""The MCP tools, called through the official SDK's client against a real server."""

import json
import re
import sys
from uuid import uuid4

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from tests.support.api import turn
from tests.support.service import repository


def over_http(service, headers=None, **options):
    http = httpx2.AsyncClient(headers=headers, trust_env=False)
    return Client(streamable_http_client(f"{service.url}/mcp", http_client=http), **options)


def over_stdio(service, cwd):
    arguments = ["-m", "afterword", "mcp"]
    return Client(
        StdioServerParameters(command=sys.executable, args=arguments, env=service.env, cwd=cwd)
    )


@pytest.fixture
def project():
    return f"example.com/acme/{uuid4().hex}"


@pytest.fixture(params=["http", "http with the older handshake", "stdio"])
def client(request, server, project, tmp_path):
    if request.param == "stdio":
        return over_stdio(server, repository(tmp_path / "shop", f"https://{project}.git"))
    mode = "auto" if request.param == "http" else "legacy"
    return over_http(server, {"X-Afterword-Project": project}, mode=mode)


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    assert json.loads(result.content[0].text) == result.structured_content
    return result.structured_content


async def test_the_tools_work_in_the_connections_project(client, server, project):
    captured = turn(1, f"Why does {project} time out?", "A lock is held.")
    server.post("/ingest", session_id=project, project=project, turns=[captured])
    server.post("/api/remember", content="The lock of another project", project="other")
    async with client:
        tools = (await client.list_tools()).tools
        assert [
            (t.name, t.annotations.read_only_hint, t.annotations.destructive_hint) for t in tools
        ] == [
            ("recall", True, False),
            ("fetch", True, False),
            ("sessions", True, False),
            ("remember", False, False),
            ("recall_timeline", True, False),
            ("recall_episodes", True, False),
            ("feedback", False, False),
            ("intend", False, False),
            ("forget", False, True),
            ("distil", False, False),
        ]
        for tool in tools:
            assert tool.input_schema["type"] == tool.output_schema["type"] == "object"
            assert not any(word in json.dumps(tool.input_schema) for word in ("anyOf", "$ref"))

        note = (await call(client, "remember", content="Release the lock early.", hook=None))["id"]
        found = await call(client, "recall", query="lock")
        assert (found["project"], len(found["results"])) == (project, 2)
        assert len((await call(client, "recall", query="lock", limit=1))["results"]) == 1
        [episode] = (await call(client, "recall_episodes", query="lock", limit=None))["results"]
        fetched = await call(client, "fetch", ids=[int(episode["id"][2:]), "n:999999"], offset=None)
        assert fetched["results"][0]["text"].endswith("Assistant: A lock is held.")
        assert fetched["skipped"][0]["id"] == "n:999999"

        for tool, arguments, cause in (
            ("forget", {"ids": [note[2:]]}, "not a full id"),
            ("fetch", {"ids": ["e:1"] * 21}, "at most 20"),
            ("recall", {"query": ""}, "query: must not be empty"),
            ("recall", {"query": "x", "since": "soon"}, "since"),
        ):
            refusal = await client.call_tool(tool, arguments)
            assert refusal.is_error
            assert cause in refusal.content[0].text
        assert (await call(client, "forget", ids=note))["ids"] == [note]
        assert len((await call(client, "recall", query="lock"))["results"]) == 1


async def test_tags_come_in_three_forms_and_a_note_like_json_stays_text(server, project):
    async with over_http(server, {"X-Afterword-Project": project}) as client:
        for number, tags in enumerate((["db", "ops"], '["db", "ops"]', "db,ops")):
            content = f'{{"port":  {number}}}'
            note = (await call(client, "remember", content=content, tags=tags))["id"]
            [stored] = (await call(client, "fetch", ids=[note]))["results"]
            assert (stored["text"], stored["tags"]) == (content, ["db", "ops"])


async def test_an_agent_opens_lists_fetches_and_closes_a_loop(server, project):
    async with over_http(server, {"X-Afterword-Project": project}) as client:
        made = await call(client, "intend", text="Triage", cues="cron:0 9 * * 1,4", close=None)
        loop = made["id"]
        assert (made["project"], made["cues"]) == (project, ["cron:0 9 * * 1,4"])
        refusal = await client.call_tool("intend", {"text": "x", "cues": '["cron:0 99 * * *"]'})
        assert (refusal.is_error, "hour field" in refusal.content[0].text) == (True, True)
        assert [item["id"] for item in (await call(client, "intend"))["results"]] == [loop]
        await call(client, "intend", close=loop)
        assert (await call(client, "intend"))["results"] == []
        assert (await call(client, "fetch", ids=loop))["results"][0]["status"] == "closed"
        assert (await call(client, "forget", ids=loop))["ids"] == [loop]


async def test_sessions_are_listed_and_fetched_and_no_list_is_cut_in_silence(server, project):
    turns = [turn(n, f"Move table {n}", "Moved.", branch="feat/auth") for n in range(45)]
    server.post("/ingest", session_id=project, project=project, turns=turns)
    other = turn(50, "Tidy the docs", files=["docs/a,b.md"])
    server.post("/ingest", session_id=f"{project}-2", project=project, turns=[other])
    for number, text in enumerate(("Shipped the walrus", "Shipped a walrus fix", "Paid rent")):
        server.post("/api/timeline", text=text, at=f"2026-03-0{number + 1}", project=project)
    async with over_http(server, {"X-Afterword-Project": project}) as client:
        [found] = (await call(client, "sessions", branch="auth", until="yesterday"))["results"]
        assert (found["asked"], found["outcome"], found["turns"]) == ("Move table 0", "Moved.", 45)
        assert (await call(client, "sessions", file="a,b.md"))["total"] == 1
        cursor = (await call(client, "sessions", limit=1))["left_out"].split()[-1]
        assert (await call(client, "sessions", cursor=cursor))["results"] == [found]
        [first] = (await call(client, "fetch", ids=[found["id"]]))["results"]
        more = {"ids": [found["id"], "nothing"], "offset": first["next_offset"]}
        rest = await call(client, "fetch", **more)
        outline = first["outline"] + rest["results"][0]["outline"]
        assert [step["asked"] for step in outline] == [sent["user"] for sent in turns]
        assert [skip["id"] for skip in rest["skipped"]] == ["nothing"]

        left_out = (await call(client, "recall_timeline", limit=1))["left_out"]
        assert left_out.startswith("2 earlier")
        earlier = await call(client, "recall_timeline", cursor=left_out.split()[-1])
        assert (len(earlier["results"]), "left_out" in earlier) == (2, False)
        left_out = (await call(client, "recall_timeline", query="walrus", limit=1))["left_out"]
        assert re.fullmatch(r"1 more that match: .* 1 that match poorly: .*", left_out)


async def test_a_long_memory_is_fetched_in_pages(server, project):
    text = "word " * 5000 + "end"
    note = server.post("/api/remember", content=text, project=project)["id"]
    async with over_http(server) as client:
        [first] = (await call(client, "fetch", ids=[note]))["results"]
        [rest] = (await call(client, "fetch", ids=[note], offset=first["next_offset"]))["results"]
    assert (first["text"] + rest["text"], "next_offset" in rest) == (text, False)


async def test_stdio_starts_the_service_and_both_clients_outlast_a_restart(service, tmp_path):
    service.env["AFTERWORD_API_KEYS"] = "sesame"
    async with over_stdio(service, tmp_path) as stdio:
        await call(stdio, "remember", content="before the restart")
        async with over_http(service, {"Authorization": "Bearer sesame"}, mode="legacy") as http:
            assert (await call(http, "recall", query="restart"))["confident"]
            service.run("stop")
            assert (await call(stdio, "recall", query="restart"))["confident"]
            assert (await call(http, "recall", query="restart"))["confident"]
