"""Creates open loops, and fires their cues."""

from tests.support.api import ids
from tests.support.machine import context_of


async def arm(api, text, *cues, **fields):
    return (await api.post("/api/intentions", text=text, cues=cues, **fields))["id"]


async def fired(api, kind, value, session="s1", **fields):
    reply = await api.post("/api/events", type=kind, value=value, session_id=session, **fields)
    return [loop["id"] for loop in reply["fired"]]


async def received(api, session="s1", **fields):
    reply = await api.post("/api/cues/resolve", session_id=session, **fields)
    return [loop["id"] for loop in reply["fired"]]


async def listed(api, status="open"):
    return ids(await api.request("GET", "/api/intentions", params={"status": status}))


async def state(api, loop, *names):
    found = await api.get(f"/api/intentions/{loop}")
    return tuple(found[name] for name in names)


async def opened(machine, session, path, **more):
    """What Claude Code is told after it has read the file."""
    read = {"tool_name": "Read", "tool_input": {"file_path": str(path)}}
    return context_of(await machine.hook("PostToolUse", session, **read, **more))


async def failed(machine, session, error, **more):
    ran = {"tool_name": "Bash", "tool_input": {"command": "make test"}, "error": error}
    return context_of(await machine.hook("PostToolUseFailure", session, **ran, **more))
