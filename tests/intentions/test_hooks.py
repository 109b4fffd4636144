"""The real hook scripts, in real repositories."""

import asyncio
import json

import pytest

from afterword.install import git_hooks
from afterword_hooks.cue_filter import paths_of
from tests.support.conversations import say
from tests.support.distilling import distil, item
from tests.support.loops import arm, failed, opened, state
from tests.support.machine import context_of, save, stranger
from tests.support.repository import Repository
from tests.support.service import free_port
from tests.support.transcripts import Transcript

AUTH = "event:file_open:src/auth.py"
SHOP = "git.example/acme/shop"


@pytest.fixture
async def shop(machine):
    shop = Repository(machine)
    await shop.commit("Add auth", "src/auth.py")
    return shop


def session_in(folder, name="session-a"):
    session = Transcript(name, str(folder))
    session.user("Hello")
    return session


async def test_a_loop_is_on_the_board_comes_with_its_file_and_goes_with_its_commit(
    machine, shop, api
):
    added = await shop.run("intent", "add", "Finish the token refactor", "--cue", AUTH, "--json")
    loop = json.loads(added)["id"]
    board = context_of(await machine.hook("SessionStart", session_in(shop.folder)))
    assert f"\n- {loop} (open since " in board

    clone = Repository(machine, "another clone", clone_of=shop)
    await clone.run("install", "git")
    session = session_in(clone.folder / "src", "session-b")
    assert await opened(machine, session, clone.folder / "README.md") == ""
    told = await opened(machine, session, clone.folder / "src/auth.py")
    assert (loop in told, "Finish the token refactor" in told) == (True, True)
    assert await opened(machine, session, clone.folder / "src/auth.py") == ""

    said = await clone.commit("Start on the tokens", "src/auth.py")
    assert f"afterword intent close {loop} --commit " in said
    assert await state(api, loop, "status") == ("fired",)
    said = await clone.commit(f"Finish the tokens\n\nCloses {loop}", "src/auth.py")
    assert f"afterword: closed {loop}" in said
    head = clone.git("rev-parse", "HEAD").stdout.decode().strip()
    status, commit, [cue] = await state(api, loop, "status", "commit", "cues")
    assert (status, commit, cue["status"]) == ("closed", head, "cancelled")

    later = session_in(shop.folder, "session-c")
    assert loop not in context_of(await machine.hook("SessionStart", later))
    assert await opened(machine, later, shop.folder / "src/auth.py") == ""


async def test_a_cue_armed_during_a_session_fires_at_once_for_each_agent(machine, shop, api):
    session, file = session_in(shop.folder), shop.folder / "src/auth.py"
    assert await opened(machine, session, file) == ""
    loop = await arm(api, "Split auth", AUTH, project=SHOP)
    assert loop in await opened(machine, session, file, agent_id="helper")
    shell = {"tool_name": "Bash", "tool_input": {"command": "cd src && sed -n 1,9p 'auth.py'"}}
    assert loop in context_of(await machine.hook("PostToolUse", session, **shell))


async def test_a_worktree_and_a_link_are_the_same_project(machine, shop, api):
    loop = await arm(api, "Split auth", AUTH, project=SHOP)
    tree, link = shop.folder / ".claude/worktrees/tokens", machine.home / "link"
    shop.git("worktree", "add", tree)
    link.symlink_to(shop.folder)
    for folder in (tree, link):
        session = session_in(folder, folder.name)
        assert loop in await opened(machine, session, folder / "src/auth.py")


async def test_a_call_that_matches_no_cue_sends_no_path(machine, shop, api, served):
    await arm(api, "Split auth", AUTH, project=SHOP)
    session = session_in(shop.folder)
    await opened(machine, session, shop.folder / "a.py")
    served.paths.clear()
    await opened(machine, session, shop.folder / "b.py")
    assert served.paths == ["/health/cues"]


async def test_the_first_edit_of_a_file_brings_one_trap_and_no_other_call_is_sent(
    machine, shop, api, served
):
    session, file = session_in(shop.folder), shop.folder / "src/auth.py"

    async def edited(path):
        edit = {"tool_name": "Edit", "tool_input": {"file_path": str(path)}}
        return context_of(await machine.hook("PostToolUse", session, **edit))

    assert await edited(file) == ""
    trap = await api.remember("src/auth.py is imported by cron.", tags=["pitfall"], project=SHOP)
    await api.remember("Tokens are signed in auth.py alone.", tags=["decision"], project=SHOP)
    [line] = (await edited(file)).splitlines()
    assert (trap in line, "imported by cron" in line) == (True, True)
    served.paths.clear()
    assert await opened(machine, session, file) == await edited(shop.folder / "oauth.py") == ""
    assert served.paths == ["/health/cues"] * 2
    assert await edited(file) == ""


async def test_a_step_against_a_rule_brings_it_once_despite_the_board(machine, shop, api, served):
    text = "Never read the system clock, and never amend."
    said = await say(api, 1, text, project=SHOP)
    triggers = [{"on": "edit", "all": ["time.time("]}, {"on": "command", "all": ["--amend"]}]
    reply = await distil(api, item("rule", text, (said, text), triggers=triggers))
    line = f"A rule concerns this step (afterword, {reply['results'][0]['id']}, "
    session, file = session_in(shop.folder), str(shop.folder / "src/auth.py")

    async def told(tool, agent=None, **arguments):
        call = {"tool_name": tool, "tool_input": arguments, "agent_id": agent}
        return context_of(await machine.hook("PostToolUse", session, **call))

    assert text in context_of(await machine.hook("SessionStart", session))
    await machine.settle()
    assert (await told("Bash", "first", command="git commit --amend")).startswith(line)
    assert await told("Edit", file_path=file, new_string="clock()") == ""
    served.paths.clear()
    assert (await told("Bash", command="git commit"), served.paths) == ("", [])
    assert (await told("Edit", file_path=file, new_string="time.time()")).startswith(line)
    assert await told("Bash", command="git commit --amend") == ""
    assert (await told("Bash", "helper", command="git commit --amend")).startswith(line)
    machine.rules(ignore=[str(shop.folder / "src")])
    assert await told("Edit", "another", file_path=file, new_string="time.time()") == ""


async def test_a_failed_command_brings_its_loop_and_its_fix_once(machine, shop, api):
    error = "psycopg.OperationalError: connection refused on socket"
    fix = await api.remember(f"{error}. Fix: start pgbouncer.", memory_type="Error", project=SHOP)
    loop = await arm(api, "Pool the connections", "event:error_pattern:Operational", project=SHOP)
    session = session_in(shop.folder)
    assert await failed(machine, session, f"Exit code 1\n{error}", is_interrupt=True) == ""
    told = await failed(machine, session, f"Exit code 1\n{'noise ' * 50_000}\n{error}")
    assert (loop in told, f"{fix} (" in told, "start pgbouncer" in told) == (True, True, True)
    assert await failed(machine, session, f"Exit code 1\n{error}") == ""


async def test_what_comes_due_in_a_session_comes_with_its_next_prompt(machine, shop, api):
    first = await arm(api, "Renew", "time:2020-01-01", project=SHOP)
    expired = await arm(api, "Too late", project=SHOP, expires="1d")
    await api.sql("UPDATE intentions SET expires_at = now() WHERE id = $1", expired)
    session = session_in(shop.folder)
    assert f"{first} (due since" in context_of(await machine.hook("SessionStart", session))
    assert await api.sql("SELECT FROM intentions WHERE ending = 'expired'")
    second = await arm(api, "Check the deploy", "time:2020-01-02", project=SHOP)
    told = [await machine.hook("UserPromptSubmit", session, prompt="yes") for _ in range(2)]
    assert (first in context_of(told[0]), second in context_of(told[0])) == (False, True)
    assert told[1] == {}


async def test_what_is_due_and_did_not_fit_the_board_stays_due(machine, shop, api):
    loops = [await arm(api, f"Renew {n}", "time:2020-01-01", project=SHOP) for n in range(4)]
    few = {"AFTERWORD_BOARD_ITEMS": "2"}
    board = context_of(await machine.hook("SessionStart", session_in(shop.folder), env=few))
    still = [bool((await state(api, loop, "due_since"))[0]) for loop in loops]
    assert (still, still.count(True)) == ([loop not in board for loop in loops], 2)


async def test_an_ignored_or_paused_place_reports_nothing(machine, shop, api):
    loop = await arm(api, "Split auth", AUTH, "event:error_pattern:.", "event:branch_switch:*")
    await shop.run("install", "git")
    machine.rules(ignore=["acme/shop"])
    session = session_in(shop.folder)
    assert await opened(machine, session, shop.folder / "src/auth.py") == ""
    assert await failed(machine, session, "Error: no") == ""
    assert "afterword" not in await shop.output("switch", "-c", "next")
    assert await state(api, loop, "status") == ("armed",)


async def test_codex_and_cursor_get_the_loop_too(machine, shop, api):
    loop = await arm(api, "Split auth", AUTH, "event:error_pattern:KeyError", project=SHOP)
    hook = 'python3 -I -S "$CLAUDE_PLUGIN_ROOT/hook.py"'
    given = {"session_id": "c1", "cwd": str(shop.folder), "hook_event_name": "PostToolUse"}
    given["transcript_path"] = str(machine.home / "rollout.jsonl")

    async def codex(tool, command, output=""):
        used = {"tool_name": tool, "tool_input": {"command": command}, "tool_response": output}
        return context_of(await machine.run_hook(f"{hook} codex", given | used))

    assert loop in await codex("apply_patch", "*** Begin Patch\n*** Update File: src/auth.py\n@@")
    assert await codex("Bash", "cat old.log", "KeyError: 'id'") == ""
    assert loop in await codex("Bash", "pytest", "KeyError: 'id'")
    cursor = {
        "conversation_id": "c2",
        "generation_id": "g1",
        "cursor_version": "2.4",
        "workspace_roots": [str(shop.folder)],
        "hook_event_name": "postToolUse",
        "tool_name": "Read",
        "tool_input": {"file_path": str(shop.folder / "src/auth.py")},
    }
    assert loop in (await machine.run_hook(f"{hook} cursor", cursor))["additional_context"]


async def test_a_checkout_reports_its_branch_and_the_next_session_gets_the_loop(machine, shop, api):
    loop = await arm(api, "Rebase the retries", "event:branch_switch:fix/*", project=SHOP)
    await shop.run("install", "git")
    shop.git("tag", "fix/retry")
    assert "Rebase the retries" in await shop.output("switch", "-c", "fix/retry")
    assert "afterword" not in await shop.output("checkout", "--", "src/auth.py")
    shop.git("-c", "core.hooksPath=none", "worktree", "add", tree := machine.home / "tree")
    assert await machine.hook("UserPromptSubmit", session_in(tree, "other"), prompt="yes") == {}
    told = await machine.hook("UserPromptSubmit", session_in(shop.folder), prompt="yes")
    assert f"{loop} (due since" in context_of(told)


async def test_a_rebase_waits_for_no_hook(shop, api):
    shop.git("switch", "-c", "next")
    await shop.commit("Change auth", "src/auth.py")
    await arm(api, "Split auth", AUTH, project=SHOP)
    await shop.run("install", "git")
    assert "afterword" not in await shop.output("rebase", "--force-rebase", "main")
    assert "afterword intent close" in await shop.output("commit", "--amend", "--no-edit")
    shop.git("config", "--unset", "afterword.loops")
    assert git_hooks.is_outdated(shop.folder)


async def test_the_commands_take_paths_from_where_they_run(machine, shop, run, monkeypatch):
    other = Repository(machine, "other")
    monkeypatch.chdir(shop.folder / "src")
    added = await run("intent", "add", "x", "--cue", "file_open:./db.py", "--file", "../a.py:4")
    assert ("file_open:src/db.py " in added, "file_open:a.py " in added) == (True, True)
    for path, cause in {str(other.folder / "a.py"): "another repository", "": "missing"}.items():
        assert cause in await run("intent", "add", "y", "--file", path, ok=False)


@pytest.mark.parametrize(
    "command",
    [
        "cd .git; ls; cd ../src; cat auth.py",
        "pytest src/auth.py::test_login",
        'grep -n "" src/auth.py | grep "x"',
        "cd gone-into-already && cat src/auth.py",
    ],
)
def test_a_file_is_seen_in_a_command(tmp_path, command):
    file = save(tmp_path / "src/auth.py", "")
    (tmp_path / ".git").mkdir()
    assert paths_of({"cwd": str(tmp_path), "tool_input": {"command": command}}) == [str(file)]


async def test_no_hook_fails_git_and_a_marker_missed_is_caught_up(shop, api):
    loop = await arm(api, "Split auth", project=SHOP)
    shop.git("config", "core.hooksPath", ".githooks")
    users_hook = save(shop.folder / ".githooks/post-checkout", '#!/bin/sh -e\necho "mine $3"\n')
    users_hook.chmod(0o755)
    await shop.run("install", "git")
    down = f"http://127.0.0.1:{free_port()}"
    await shop.commit(f"Split auth\n\nCloses {loop}", AFTERWORD_URL=down)
    with stranger() as (url, heard):
        assert "mine 1" in await shop.output("switch", "-c", "walrus", AFTERWORD_URL=url)
    assert (bool(heard), "walrus" in str(heard)) == (True, False)
    assert await state(api, loop, "status") == ("armed",)
    shop.git("config", "afterword.loops", "/gone/python")
    assert "mine 1" in await shop.output("switch", "main")
    await shop.commit("Another")
    async with asyncio.timeout(60):
        while await state(api, loop, "status") != ("closed",):
            await asyncio.sleep(0.1)


@pytest.mark.parametrize("hangs", [True, False])
async def test_a_stranger_on_the_port_hears_no_path_and_is_then_left_alone(machine, shop, hangs):
    session = session_in(shop.folder)
    with stranger(hangs=hangs) as (url, heard):
        env = {"AFTERWORD_URL": url}
        assert await opened(machine, session, shop.folder / "walrus.py", env=env) == ""
        assert await failed(machine, session, "Error: walrus", env=env) == ""
    assert (len(heard), "walrus" in str(heard)) == (1, False)
