"""A project whose sessions have been distilled into a briefing."""

from tests.support.conversations import say
from tests.support.distilling import distil, item

PROJECT = "git.example/acme/shop"
RULE = "Use only patch bumps during the beta."
DECISION = "Migrations are plain SQL files."
TRAP = "The sandbox drops idle sockets after a minute."
FACT = "The staging host is called walrus."
TRIGGER = {"on": "edit", "all": [".changeset/", "<minor>"], "none": ["beta"]}


async def briefed(api):
    """Returns the ids of the items by kind, and of the turns by day. The rule is said twice."""
    said = [
        "dont bump minors while were in beta",
        "lets go with plain sql files for migrations",
        "again, only patch bumps in the beta",
        "turns out the sandbox drops idle sockets after a minute",
        "deploy it to walrus, our staging host",
    ]
    turns = [await say(api, day, text, "Done.", project=PROJECT) for day, text in enumerate(said)]
    quotes = list(zip(turns, said, strict=True))
    await distil(
        api,
        item("rule", RULE, quotes[0], quotes[2], triggers=[TRIGGER]),
        item("decision", DECISION, quotes[1]),
        item("pitfall", TRAP, quotes[3]),
        item("fact", FACT, quotes[4]),
        project=PROJECT,
    )
    return {found["kind"]: found["id"] for found in await items(api)}, turns


async def items(api, **query):
    return (await api.get("/api/brief/items", **{"project": PROJECT} | query))["results"]


async def brief(api, project=PROJECT):
    return (await api.http.get("/api/brief", params={"project": project})).raise_for_status().text
