import json
import shutil

import httpx
import pytest

from afterword.client.connection import Endpoint
from afterword.client.rest import Client
from afterword.install.skill_sync import Sync, SyncOptions
from afterword.text import skill_files
from tests.support.machine import save
from tests.support.routines import NAME, released, skills

OWN = "---\nname: own\ndescription: Use when: feeding\n---\nFeed the walrus.\n"
SECRET = "ghp_" + "a1B2c3D4e5F6" * 3


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "claude config"))
    return tmp_path / "claude config" / "skills"


@pytest.fixture
def sync(api, root):
    """Gives what was done to each skill."""

    async def sync(transport=api.http._transport, user="default", **choices):
        client = Client(Endpoint("http://localhost", httpx.Headers(), transport=transport))
        results = await Sync(client, "store", user, SyncOptions(**choices)).run()
        return {result.name: result.action for result in results}

    return sync


@pytest.fixture
async def file(api, root, sync):
    """Of a skill that is on both sides."""
    await api.post("/api/skills", name="own", text=OWN)
    assert await sync() == {"own": "installed"}
    return root / "own" / "SKILL.md"


async def on_server(api):
    return (await api.get("/api/skills/own"))["accepted"]["text"]


async def edit(api, more):
    await api.request("PUT", "/api/skills/own", text=OWN + more)


def kept(root):
    return [path.read_text() for path in sorted(root.parent.glob("afterword-kept-skills/*/*"))]


async def test_from_a_dream_to_an_installed_skill_by_the_command_line(api, root, run):
    await released(api)
    assert f"Drafted {NAME}" in await run("dream")
    assert "1 draft to read" in await run("status")
    assert f"{NAME}  (draft; github.com/acme/shop)" in await run("skills", "list")
    shown = await run("skills", "show", NAME)
    assert "up to date" in await run("skills", "sync")
    assert "installs it" in await run("skills", "accept", NAME)
    assert "dry run" in await run("skills", "sync", "--dry-run")
    assert not root.exists()
    assert "installed at" in await run("skills", "accept", NAME, "--install")
    shutil.rmtree(root / NAME)
    assert "installed at" in await run("skills", "accept", NAME, "--install")
    assert (root / NAME / "SKILL.md").read_text() == shown
    await released(api, (4, 5, 6), ["fly deploy"])
    assert json.loads(await run("dream", "--json"))["revised"] == [NAME]
    assert "+   fly deploy" in await run("skills", "show", NAME)
    assert json.loads(await run("skills", "sync", "--json"))["results"][0]["action"] == "unchanged"
    assert "the revision" in await run("skills", "reject", NAME)
    assert "removes it" in await run("skills", "reject", NAME)
    assert "removed to" in await run("skills", "sync")
    assert "no skill's name" in await run("skills", "show", "../status", ok=False)
    assert "Check its name" in await run("skills", "sync", "--upload", "typo", ok=False)
    await run("skills", "delete", NAME, stdin="y\n")
    await api.post("/api/skills", name="own", text=OWN)
    assert "The skill own goes" in await run("forget", "--pattern", "walrus", stdin="y\n")
    assert await skills(api) == []


async def test_an_edit_on_either_side_reaches_the_other(api, file, sync):
    save(file, "\ufeff" + OWN.replace("\n", "\r\n"))
    assert await sync() == {"own": "unchanged"}
    save(file, f"\ufeff{OWN}Café.\n".replace("\n", "\r\n"))
    assert (await sync(), await on_server(api)) == ({"own": "uploaded"}, f"{OWN}Café.\n")
    await edit(api, "There.\n")
    assert await sync() == {"own": "updated"}
    assert file.read_bytes().endswith(b"walrus.\r\nThere.\r\n")
    assert await sync() == {"own": "unchanged"}


@pytest.mark.parametrize(("side", "wins", "loses"), [("local", "A", "B"), ("server", "B", "A")])
async def test_a_conflict_keeps_both_sides(api, root, file, sync, side, wins, loses):
    save(file, f"{OWN}A\n")
    await edit(api, "B\n")
    assert await sync() == await sync() == {"own": "conflict"}
    assert file.read_text() == f"{OWN}A\n"
    assert file.with_name("SKILL.server.md").read_text() == await on_server(api) == f"{OWN}B\n"
    await sync(prefer=side)
    assert file.read_text() == await on_server(api) == f"{OWN}{wins}\n"
    assert (kept(root), list(file.parent.iterdir())) == ([f"{OWN}{loses}\n"], [file])


async def test_the_users_other_skills_stay_here_and_are_never_replaced(api, root, sync):
    file = save(root / "own" / "SKILL.md", f"{OWN}Mine.\n")
    assert (await sync(), await skills(api)) == ({"own": "local_only"}, [])
    await api.post("/api/skills", name="own", text=OWN)
    assert (await sync(), file.read_text()) == ({"own": "conflict"}, f"{OWN}Mine.\n")


async def test_a_secret_stays_in_the_file_and_out_of_the_store(api, root, sync):
    file = save(root / "own" / "SKILL.md", f"{OWN}Use {SECRET}\n")
    assert await sync(upload=["own"]) == {"own": "uploaded"}
    assert (await sync(), await on_server(api)) == ({"own": "unchanged"}, f"{OWN}Use [redacted]\n")
    await edit(api, f"Use {SECRET} twice\n")
    assert (await sync(), SECRET in await on_server(api)) == ({"own": "conflict"}, False)
    assert SECRET in file.read_text()


async def test_a_deletion_here_rejects_and_a_wiped_folder_does_not(api, root, file, sync):
    shutil.rmtree(root)
    assert await sync() == {"own": "installed"}
    shutil.rmtree(file.parent)
    assert (await sync(), await sync()) == ({"own": "rejected"}, {})
    await api.post("/api/skills/own/accept")
    assert (await sync(), file.read_text()) == ({"own": "installed"}, OWN)


async def test_a_deletion_on_the_server_moves_the_folder_aside(api, root, file, sync):
    save(file.with_name("feed.sh"), "fish")
    assert await sync(user="other") == {"own": "local_only"}
    await api.request("DELETE", "/api/skills/own")
    assert await sync() == {"own": "removed"}
    assert (file.parent.exists(), kept(root)) == (False, [OWN, "fish"])


async def test_an_edit_outweighs_a_deletion_but_does_not_undo_a_forget(api, file, sync):
    file.unlink()
    await edit(api, "Newer.\n")
    assert await sync() == {"own": "installed"}
    save(file, f"{OWN}Mine.\n")
    await api.post("/forget/pattern", pattern="walrus")
    assert (await sync(), await sync()) == ({"own": "released"}, {"own": "local_only"})
    assert (file.read_text(), await skills(api)) == (f"{OWN}Mine.\n", [])


async def test_no_name_in_a_reply_writes_outside_the_folder(root, sync, tmp_path):
    outside = save(tmp_path / "outside" / "SKILL.md", "untouched")
    cased = save(root / "Cased" / "SKILL.md", "untouched")
    (root / "linked").symlink_to(outside.parent)
    (root / "dangling").symlink_to(tmp_path / "nowhere")
    (root / "inner").mkdir()
    (root / "inner" / "SKILL.md").symlink_to(outside)
    names = ["..", "../up", str(tmp_path / "absolute"), "..\\up", "a/b", "", "a\0", "nul", "Cased"]
    names += ["cased", "linked", "dangling", "inner"]
    results = [{"name": name, "accepted": {"text": OWN}} for name in names]
    reply = httpx.Response(200, json={"service": "afterword", "results": results})
    before = set(tmp_path.rglob("*"))
    done = await sync(httpx.MockTransport(lambda _: reply), prefer="server")
    assert done == dict.fromkeys(names, "skipped")
    assert {path.name for path in set(tmp_path.rglob("*")) - before} == {".afterword-skills.lock"}
    assert outside.read_text() == cased.read_text() == "untouched"


async def test_a_text_that_can_run_code_is_installed_only_on_request(api, file, sync):
    await edit(api, "Today: !`date`\n")
    assert (await sync(), file.read_text()) == ({"own": "skipped"}, OWN)
    assert await sync(allow_code=True) == {"own": "updated"}


@pytest.mark.parametrize(
    "fields", ["allowed-tools: Bash", '"hoo\\x6bs": {}', "a: b: c\n'hooks': x", "context: fork"]
)
def test_frontmatter_that_does_more_than_describe_counts_as_code(fields):
    assert skill_files.may_run_code(f"---\ndescription: x\n{fields}\n---\n")
    assert not skill_files.may_run_code("---\nname: git-hooks\ndescription: On hooks\n---\n")


async def test_a_skill_that_is_accepted_under_a_new_name_is_installed_once(api, root, run):
    await released(api)
    await api.post("/api/dream")
    await run("skills", "accept", NAME, "--install")
    await run("skills", "accept", NAME, "--as", "ship", "--install")
    assert [path.parent.name for path in root.glob("*/SKILL.md")] == ["ship"]
