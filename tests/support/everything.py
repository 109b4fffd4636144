"""Fills a store so that every table has a row."""

from tests.support.api import turn
from tests.support.loops import arm, fired
from tests.support.routines import PROJECT, released, session


async def tables(api):
    rows = await api.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    return {row[0] for row in rows}


async def tables_in_use(api):
    return {name for name in await tables(api) if await api.sql(f"SELECT FROM {name} LIMIT 1")}


async def rows_of(api, user):
    """Returns the user's rows in each table, as text."""
    query = "SELECT r::text FROM {} r WHERE user_id = $1 ORDER BY 1"
    names = await tables(api) - {"alembic_version"}
    return {name: [row[0] for row in await api.sql(query.format(name), user)] for name in names}


async def fill(api):
    """Fills the store of the user that `api` stands for. The first ids are n:1, n:2 and e:3."""
    await api.remember("old Walrus", at="2020-05-05T23:00Z", tags=["x"], memory_type="Pattern")
    await api.remember("Walrus: squash each merge.", memory_type="Decision", project=PROJECT)
    page = {"url": "https://example.com", "text": "walruses read"}
    lookup = turn(10, "Look the walrus up", errors=["E_77"], pages=[page], directory="/srv/shop")
    await api.ingest(lookup, turn(11, "the doomed turn"), project=PROJECT)
    await api.request("PUT", "/api/memory/n:1", content="revised walrus")
    await api.post("/api/fragments", content="an answer", actor="agent", reply_to="e:3")
    tracked = await api.post("/api/retrieve/tracked", query="squash walrus")
    judged = {"ids": ["e:3", "n:2"], "tracking_id": tracked["tracking_id"]}
    await api.post("/api/reinforce", **judged, outcome="helpful")
    await api.request("PUT", "/api/memory/e:3/levels", L1="in short")
    await api.post("/api/memory/n:2/pin")
    await api.post("/forget/ids", ids=["e:4"])
    await session(api, 20, "Our cache is Redis. I prefer pnpm.", "")
    await session(api, 30, "We switched the cache to Valkey.", "")
    await session(api, 35, "Yesterday we released version 2.0.", "")
    await session(api, 40, "Our queue is Kafka.", "", project="other")
    await api.post("/api/timeline", text="Fix login", commit="abc1234", project=PROJECT)
    await api.remember("Deploys need Docker 24.")
    await api.remember("deploys need docker 24")
    await api.remember("Port 81", hook="port", supersedes=await api.remember("Port 80"))
    twin = await api.remember("Otters hold hands")
    await api.post(f"/api/memory/{twin}/merge", into="n:1")
    await released(api)
    await api.drain()
    await api.post("/api/consolidate", days=0)
    await api.post("/api/dream")
    await arm(api, "Split auth", "event:file_open:a.py", "cron:0 9 * * 1", project=PROJECT)
    await fired(api, "file_open", "a.py", project=PROJECT)
    await api.post("/api/intentions", name="ship", steps=["test", "tag"], cues=["cron:@daily"])
    await api.drain()
    user = (await api.get("/api/whoami"))["user_id"]
    await api.sql("INSERT INTO merged_wordings VALUES ($1, 1, 2, '', '')", user)
    await api.post("/api/distil/next")
    await api.sql("INSERT INTO llm_spend VALUES ($1, '2026-03-02', 1)", user)
