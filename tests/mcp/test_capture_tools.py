import sys

import pytest
from mcp import Client, StdioServerParameters

from tests.support.service import repository


@pytest.fixture
def client(machine):
    shop = repository(machine.home / "shop", "git@example.com:acme/shop.git")
    arguments = ["-m", "afterword", "mcp", "--capture", "--directory", str(shop)]
    return Client(StdioServerParameters(command=sys.executable, args=arguments, env=machine.env))


async def call(client, tool, **arguments):
    result = await client.call_tool(f"memory_{tool}", arguments)
    assert not result.is_error, result.content
    return result.structured_content


async def test_a_conversation_in_fragments(client, api, machine):
    async with client:
        names = [tool.name.removeprefix("memory_") for tool in (await client.list_tools()).tools]
        assert names == ["remember", "search", "fetch", "recent", "feedback", "stats"]

        async def save(content, actor, **links):
            reply = await call(client, "remember", content=content, actor=actor, **links)
            return reply["id"], reply["outcome"]

        note = await api.remember("The port is 81.")
        asked, _ = await save("Which port? password=hunter2x", "user", reply_to=None)
        answer, _ = await save("81.", "Assistant", reply_to=asked, source_fragment_ids=note)
        assert await save(" 81.\n", "agent", reply_to=asked) == (answer, "suppressed")
        replies = [
            await save(text, "user", reply_to=answer) for text in ("yes", "yes", "yes, edited")
        ]
        assert len(set(replies)) == 3
        assert (await save("81.", "agent", reply_to=replies[0][0]))[1] == "created"

        recent = await call(client, "recent", limit=4)
        assert [(f["actor"], f["reply_to"]) for f in recent["results"]][1:] == [
            ("user", answer)
        ] * 3
        assert {f["session_id"] for f in recent["results"]} == {recent["session_id"]}
        best = (await call(client, "search", query="which port"))["results"]
        assert "example.com/acme/shop" in [result.get("project") for result in best]
        assert "diagnostics" in await call(client, "search", query="port", include_diagnostics=True)
        await call(client, "feedback", ids=[answer], outcome="Helpful")
        [whole] = (await call(client, "fetch", ids=[answer]))["results"]
        assert (whole["source_fragment_ids"], whole["feedback"]) == ([note], {"helpful": 1})

        for wrong in ({"actor": "robot"}, {"actor": "user", "reply_to": "e:999"}):
            refused = await client.call_tool("memory_remember", {"content": "x"} | wrong)
            assert list(wrong)[-1] in refused.content[0].text
        await api.post("/forget/ids", ids=[answer])
        assert await save("81.", "agent", reply_to=asked) == (None, "suppressed")
        machine.rules(ignore=["acme/shop"])
        assert await save("kept out", "user") == (None, "not captured")
        assert (await call(client, "stats"))["memories"] == {"episode": 5, "note": 1}
    assert "hunter2x" not in await api.dump()


async def test_without_an_anchor_an_answer_is_to_the_users_last_message(api):
    outcomes = []
    for actor in ("user", "agent", "agent", "user", "agent"):
        reply = await api.post("/api/fragments", content="ok", actor=actor, session_id="s")
        outcomes.append(reply["outcome"])
    assert outcomes == ["created", "created", "suppressed", "created", "created"]
