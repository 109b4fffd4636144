import asyncio

import pytest

from tests.support.conversations import events, say
from tests.support.repository import Repository


@pytest.fixture
def repository(machine):
    return Repository(machine)


async def subjects(api, count):
    """Once the detached hook has sent that many."""
    async with asyncio.timeout(60):
        while len(found := await events(api)) < count:
            await asyncio.sleep(0.1)
    return [entry["text"].partition("\n")[0] for entry in found]


async def test_the_log_is_backfilled_and_each_commit_follows(repository, api):
    await repository.commit(
        "Add the cart $(touch x) 🎉\n\nTOKEN=abcd1234efgh5678ijkl", "src/café.py"
    )
    assert "Added 1 commit" in await repository.run("install", "git")
    [entry] = await events(api, files="café.py")
    assert (entry["project"], entry["at"]) == ("git.example/acme/shop", "2026-03-02T09:00:00Z")
    assert (entry["author"], entry["group_id"], len(entry["commit"])) == ("Ada", "technical", 40)
    assert "abcd1234" not in await api.dump()
    await repository.commit("Missed while it was down", day=3, AFTERWORD_HOOKS="false")
    await repository.commit("Fix the checkout", day=4)
    assert (await subjects(api, 3))[1:] == ["Missed while it was down", "Fix the checkout"]
    shown = await repository.run("timeline", "checkout")
    assert ("2026-03-04 09:00" in shown, "cart" in shown) == (True, False)


async def test_a_rewritten_or_forgotten_commit_is_not_added_again(repository, api):
    await repository.commit("Add the walrus")
    await repository.commit("Add the cart", day=3)
    await repository.run("install", "git")
    await api.post("/forget/pattern", pattern="walrus")
    repository.git("-c", "core.hooksPath=none", "commit", "--amend", "-m", "Add the cart\n\nWhy.")
    again = await repository.run("install", "git")
    assert ("Nothing changed" in again, "Added 0 commits" in again) == (True, True)
    assert await subjects(api, 1) == ["Add the cart"]


async def test_a_turn_that_retells_a_commit_joins_it(repository, api):
    await repository.commit("Migrate the orders table to Postgres")
    await repository.run("install", "git")
    await api.drain()
    statement = "Yesterday I migrated the orders table to Postgres."
    source = await say(api, 1, statement, project="git.example/acme/shop")
    assert [entry["sources"] for entry in await events(api)] == [[source]]


@pytest.mark.parametrize(
    "script",
    ["#!/bin/bash -e\ntouch ran\nexit 0\n", "#!/usr/bin/env python3\nopen('ran', 'w')\n"],
)
@pytest.mark.parametrize("folder", [".git/hooks", ".githooks"])
async def test_an_existing_hook_still_runs_and_is_given_back(repository, api, script, folder):
    repository.git("config", "core.hooksPath", folder)
    hook = repository.folder / folder / "post-commit"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(script)
    hook.chmod(0o755)
    await repository.run("install", "git", "--backfill", "0")
    assert str(repository.machine.home) not in hook.read_text()
    await repository.commit("First")
    assert ((repository.folder / "ran").exists(), await subjects(api, 1)) == (True, ["First"])
    await repository.run("uninstall", "git")
    assert (hook.read_text(), list(hook.parent.glob("post-[cm]*"))) == (script, [hook])


async def test_the_users_rules_bind_commits_too(repository, api, tmp_path):
    await repository.commit("Private work", "clients/a.txt")
    await repository.commit("In a pause", day=5)
    await repository.commit("Public work", day=7)
    repository.machine.rules(ignore=["shop"])
    assert "ignored" in await repository.run("install", "git", ok=False)
    pause = ["2026-03-05T00:00:00Z", "2026-03-06T00:00:00Z"]
    repository.machine.rules(ignore=["clients"], pauses=[pause])
    await repository.run("install", "git")
    assert await subjects(api, 1) == ["Public work"]
    assert "no git repository" in await repository.machine.run("install", "git", ok=False)


async def test_no_providers_key_is_copied_from_the_shell(repository):
    keys = {"AFTERWORD_LLM_KEY": "s3cret", "AFTERWORD_LLM_URL": "http://me:s3cret@localhost:1"}
    assert "AFTERWORD_LLM_KEY" in await repository.run("install", "git", env=keys)
    assert "s3cret" not in (repository.folder / ".git" / "config").read_text()


async def test_the_facts_command_prints_when_each_held(repository, api):
    await say(api, 0, "We use Redis for caching.")
    await say(api, 3, "We switched the cache to Valkey.")
    old = await repository.run("facts", "--as-of", "March 3 2026")
    assert "2026-03-02 to 2026-03-05  We use Redis for caching.  (e:1)" in old
    assert "Redis" not in await repository.run("facts")
    assert "replaced f:2" in await repository.run("recall", "which cache do we use")
