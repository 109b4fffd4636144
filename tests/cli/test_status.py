import json
import sys

from tests.support.api import turn
from tests.support.machine import save
from tests.support.service import repository
from tests.support.transcripts import three_turns


async def doctor(machine, *arguments, ok=True, **options):
    reply = json.loads(await machine.run("doctor", *arguments, "--json", ok=ok, **options))
    return {check["name"]: f"{check['state']}: {check['detail']}" for check in reply["checks"]}


async def test_the_doctor_knows_each_client_and_its_last_capture(machine, api, served):
    shop = repository(machine.home / "shop", "git@example.com:acme/shop.git")
    for client in ("claude-code", "codex", "cursor"):
        await machine.run("install", client, cwd=shop)
    path = machine.home / ".cursor/hooks.json"
    save(path, path.read_text().replace(sys.executable, "/gone/python"))
    served.refuse = lambda _: True
    await machine.hook("Stop", three_turns())
    checks = await doctor(machine, ok=False, cwd=shop)
    assert checks["project"].startswith("ok: example.com/acme/shop")
    assert checks["recall"] == "ok: configured hybrid, effective hybrid"
    assert "HTTP 503" in checks["capture"]
    assert checks["claude-code"].endswith("nothing captured yet")
    assert "trust" in checks["codex"]
    assert checks["cursor"].startswith("failed: It runs /gone/python")
    assert checks["cursor"].endswith("Run `afterword install cursor`.")

    served.refuse = lambda _: False
    await machine.run("install", "cursor")
    checks = await doctor(machine, "--fix", cwd=shop)
    assert checks["capture"] == "ok: on"
    assert "last capture 2" in checks["claude-code"]
    assert len(await api.prompts()) == 3


async def test_fix_repairs_the_index(machine, api):
    await api.ingest(turn(1, "alpacas"), turn(2, "bicycles"))
    indexes = "SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' ORDER BY indexname"
    declared = await api.sql(indexes)
    await api.sql("DELETE FROM jobs WHERE memory_id = 1")
    await api.sql("UPDATE jobs SET failed = true")
    assert "without a vector: 2" in (await doctor(machine, ok=False))["index"]
    await api.sql("DROP INDEX passage_terms_by_term, passage_vectors_e5_small_v2")
    assert "--fix" in (await doctor(machine, ok=False))["index"]
    assert "2 waiting" in (await doctor(machine, "--fix"))["index"]
    await api.drain()
    assert (await api.get("/api/index"))["ready"]
    assert await api.sql(indexes) == declared


async def test_inspect_dumps_the_state_without_secrets(machine):
    await machine.hook("Stop", three_turns())
    env = {"AFTERWORD_TOKEN": "hunter2", "AFTERWORD_DATABASE_URL": "postgres://u:hunter2@h/d"}
    printed = await machine.run("inspect", "--json", env=env)
    state = json.loads(printed)
    assert state["server"]["status"]["memories"] == {"episode": 3}
    assert [(s["session"], s["behind"]) for s in state["sessions"]] == [("session-a", False)]
    assert "hunter2" not in printed + await machine.run("inspect", env=env)
    assert "alpacas" not in printed


async def test_projects_are_listed_merged_and_ignored(machine, api):
    await api.ingest(turn(1, "alpacas"), project="/old/place")
    await api.ingest(turn(2, "bicycles"), project="example.com/acme/shop")
    await api.drain()
    assert len((await api.recall("animals", project="shop"))["results"]) == 1
    assert "Nothing was merged" in await machine.run(
        "project", "merge", "/old/place", "shop", ok=False
    )
    assert "Did you mean" in await machine.run("project", "merge", "/old/place", "shpo", ok=False)
    assert "Moved 1 memory" in await machine.run("project", "merge", "/old/place", "shop", "-y")
    for mode in ("semantic", "lexical"):
        assert (await api.best("alpacas", project="shop", mode=mode))["text"] == "alpacas"
    await api.ingest(turn(3, "cathedrals"), project="/old/place")
    await machine.run("project", "ignore", "acme/shop")
    [project] = (await machine.json("project", "list"))["results"]
    assert (project["name"], project["memories"]) == ("example.com/acme/shop", 3)
    assert project["kept_out"] == "ignored"
    assert "nothing" in await machine.run("project", "ignore", "--remove", "acme/shop")
    await api.post("/forget/all", confirm="default", project="example.com/acme/shop")
    assert await api.sql("SELECT FROM passage_counts") == []
