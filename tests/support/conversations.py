"""Holds conversations over days, and reads the facts, notes and events that come of them."""

from datetime import timedelta

from tests.support.api import START


def day(number):
    return (START + timedelta(days=number)).isoformat().replace("+00:00", "Z")


async def say(api, number, user, assistant="", *, drain=True, **fields):
    """Stores a session of one turn, `number` days after Monday 2 March 2026, and returns its id."""
    turn = {"id": f"d{number}", "at": day(number), "user": user, "assistant": assistant}
    turn |= {name: fields.pop(name) for name in ("errors", "commands") if name in fields}
    session = f"s{number}{fields.get('project', '')}"
    await api.ingest(turn, session_id=session, **fields)
    if drain:
        await api.drain()
    return (await api.listed(session_id=session, kinds="episode"))[0]["id"]


async def facts(api, **query):
    """Returns the facts, earliest first."""
    return (await api.get("/api/facts", **query))["results"][::-1]


async def holding(api, **query):
    return [fact["text"] for fact in await facts(api, **query)]


async def notes(api, **query):
    return [note["text"] for note in await api.listed(kinds="note", **query)][::-1]


async def events(api, **body):
    return (await api.post("/api/recall/timeline", **body))["results"]
