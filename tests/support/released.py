"""What a user did with the release a57e779, which has database revision 0008.

`tests/lifecycle/released/` holds what came of `live`, run on that release: a `pg_dump`, an export,
and what `shown` gave. They are never made again.
"""

from tests.support.api import ids, turn
from tests.support.conversations import day, say
from tests.support.everything import fill
from tests.support.loops import arm

# That release stored each of these made-up secrets.
KEY, OTHER_KEY = ("dapi" + digits * 2 for digits in ("9f3c7a1e5b2d48c6", "07be41d9c3a85f62"))
PASSWORD = "Xk29fj" + "Qp7zLm"
COMMAND = f"sqlcmd -S db -U sa -P {PASSWORD}"
# And it took this for a secret.
PLAIN = "Integration tests pass: `make integration`"
SECRETS = (KEY, OTHER_KEY, PASSWORD)
ZOO = {"project": "zoo"}

PAGE = {"url": "https://example.com/db", "text": f"Connect with {COMMAND}"}
KEPT = [
    turn(101, f"We use Databricks with {KEY} for the warehouse.", "Noted.", commands=[COMMAND]),
    turn(102, f"Is this right?\n{PLAIN}", f"Yes.\n{PLAIN}", errors=[PLAIN], pages=[PAGE]),
    turn(103, f"We use Kafka with {OTHER_KEY} for the queue."),
    turn(104, f"Run {COMMAND} for the narwhal", "Ran.") | {"id": None},
]
FORGOTTEN = [
    turn(111, f"Feed the wombat with {COMMAND}", "Fed."),
    turn(112, f"The wombat says {PLAIN}", "So it does."),
    turn(113, f"Wash the wombat with {COMMAND}", "Washed.") | {"id": None},
]
# That release stored all of these as the user's words.
WRAPPER = """<system_instruction>
You are working inside Parallax, an app that runs many agents. Your checkout is /srv/zoo.
Always keep scratch files in the attic. Never rename the branch.
</system_instruction>

"""
PLAN = "Implement the following plan:\n\n# Plan\n\nWe use Memcached for the rate cache."
QUEUED = '{"task_id":"a1b2c3d","description":"Count the okapis","task_type":"local_agent"}'
MISREAD = [
    turn(121, f"{WRAPPER}Always feed the otters first.", "Fed."),
    turn(122, PLAN, "The cache is in place."),
    turn(123, "Count them", "Nine.", parts=[{"kind": "aside", "text": QUEUED}]),
    turn(124, "Operation stopped by hook: another session is active."),
]
FORGOTTEN.append(turn(114, f"{WRAPPER}Weigh the wombat", "Heavy."))
NOTE = {"content": f"Migrate with {COMMAND}", **ZOO}
MIRRORED = {"content": f"From a file: {COMMAND}", "origin": "/zoo/MEMORY.md", **ZOO}
ENTRY = {"text": f"Rotated {KEY}", "at": "2026-03-02T10:00:00Z", **ZOO}


async def live(api):
    await fill(api)
    await api.ingest(*KEPT, session_id="kept", **ZOO)
    await api.ingest(*FORGOTTEN, session_id="forgotten", **ZOO)
    await api.ingest(*MISREAD, session_id="misread", **ZOO)
    await api.post("/forget/session", session_id="forgotten")
    note = await api.post("/api/remember", **NOTE | {"content": f"At first: {KEY}"}, hook="Migrate")
    await api.request("PUT", f"/api/memory/{note['id']}", content=NOTE["content"], hook="")
    mirrored = await api.post("/api/remember", **MIRRORED)
    await api.request("PUT", f"/api/memory/{mirrored['id']}", content="Corrected by hand.")
    await api.post("/api/timeline", **ENTRY)
    await arm(api, f"Try {COMMAND}", "event:file_open:db.py", **ZOO)
    await api.post("/api/skills", name="db", text=f"---\ndescription: Connects\n---\n{COMMAND}\n")
    await say(api, 1, "Remember that the sandbox resets on Sundays.", **ZOO)
    await api.remember("The flaky test is test_login.", at=day(1), pinned=True, **ZOO)
    await api.remember("The flaky test is test_cart.", at=day(2), **ZOO)
    await api.drain()
    sundays = await holding(api, "note", "Sundays")
    await api.request("PUT", f"/api/memory/{sundays}", content="Ask when the sandbox is wiped.")
    await api.post(f"/api/memory/{await holding(api, 'fact', 'Databricks')}/pin")
    await api.post("/forget/ids", ids=[await holding(api, "fact", OTHER_KEY)])
    await api.drain()
    await api.post("/api/consolidate", days=0)
    await api.drain()


async def holding(api, kind, words):
    """The id of the one memory of the zoo that has these words."""
    [found] = [m for m in await api.listed(kinds=kind, **ZOO) if words in m["text"]]
    return found["id"]


async def shown(api):
    """All that the API shows, but for the zoo, which an upgrade must change."""
    kinds = "episode,note,web,fact,timeline,summary"
    every = ids(await api.get("/api/list/default", kinds=kinds, max_level=4, limit=1000))
    found = {"memories": (await api.post("/api/fetch", ids=every, use=False))["results"]}
    for path in ("facts?history=true", "intentions?status=all", "skills"):
        found[path] = (await api.http.get(f"/api/{path}")).raise_for_status().json()["results"]
    for intention in found["intentions?status=all"]:
        intention["cues"] = [cue | {"id": None} for cue in intention["cues"]]
    return {
        name: [item for item in items if item["project"] != "zoo" and item.get("name") != "db"]
        for name, items in found.items()
    }
