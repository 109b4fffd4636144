"""Codex's and Cursor's hooks, as `afterword install` writes them."""

import json
import os
from datetime import UTC, datetime

import pytest

from tests.support.cursor import Store
from tests.support.machine import context_of, save
from tests.support.rollouts import Rollout
from tests.support.service import git, repository
from tests.support.transcripts import three_turns


@pytest.fixture
def shop(machine):
    return repository(machine.home / "shop", "git@example.com:acme/shop.git")


@pytest.fixture
async def codex(machine, shop):
    await machine.run("install", "codex", cwd=shop)
    hooks = json.loads((machine.home / ".codex/hooks.json").read_text())["hooks"]

    async def run(event, rollout, **payload):
        path = machine.home / f".codex/sessions/2026/03/02/rollout-x-{rollout.session}.jsonl"
        payload |= {"session_id": rollout.session, "cwd": rollout.cwd, "turn_id": rollout.turn_id}
        payload |= {"hook_event_name": event, "transcript_path": str(save(path, rollout.records))}
        return await machine.run_hook(hooks[event][0]["hooks"][0]["command"], payload)

    return run


@pytest.fixture
async def cursor(machine, shop):
    await machine.run("install", "cursor")
    hooks = json.loads((machine.home / ".cursor/hooks.json").read_text())["hooks"]

    async def run(event, chat="chat", version="3.0", **payload):
        payload |= {"hook_event_name": event, "conversation_id": chat, "cursor_version": version}
        payload |= {"workspace_roots": [str(shop)], "transcript_path": None}
        command = hooks[event][0]["command"]
        if version.startswith("2026."):
            # The command line passes the input in this way.
            appended = f"<<'CURSOR_HOOK_EOF'\n{json.dumps(payload)}\nCURSOR_HOOK_EOF"
            return await machine.run_hook(f"{command} {appended}", b"")
        return await machine.run_hook(command, payload)

    return run


@pytest.mark.parametrize("paginated", [True, False])
async def test_codex_captures_and_gets_the_board(codex, machine, api, shop, paginated):
    rollout = Rollout("first", str(shop), paginated=paginated, git={}).ask("one")
    await codex("Stop", rollout, last_assistant_message="first answer")
    assert await api.exchanges() == [("one", "first answer")]
    await codex("Stop", rollout.answer("first answer").ask("two").steer("and more"))
    await codex("SessionEnd", rollout.answer("second answer"))
    assert (await machine.imported())["duplicates"] == 2
    assert await api.exchanges() == [("one", "first answer"), ("two\n\nand more", "second answer")]
    assert "second answer" in context_of(await codex("SessionStart", Rollout("next", str(shop))))
    assert await codex("SessionStart", Rollout("scripted", str(shop), source="exec")) == {}


async def test_codex_turns_follow_a_switch_in_another_terminal(codex, machine, api, shop):
    rollout = Rollout("first", str(shop)).ask("one").answer("first answer")
    git(shop, "switch", "-c", "retry")
    await codex("Stop", rollout)
    await codex("Stop", rollout.ask("two").answer("second answer"))
    await codex("SessionEnd", rollout.ask("interrupted").ask("four").say("Looking."))
    await machine.imported()
    assert [one["branch"] for one in await api.episodes()] == ["retry"] * 4


async def test_cursor_captures_gets_the_board_and_is_not_imported_twice(cursor, machine, api, shop):
    chat = []
    for number in (1, 2):
        chat += [(1, "yes", datetime.now(UTC)), (2, f"done {number}", None)]
        allowed = await cursor("beforeSubmitPrompt", prompt="yes", generation_id=f"g{number}")
        assert allowed == {"continue": True}
        await cursor("afterAgentResponse", text=f"done {number}")
    await cursor("afterFileEdit", file_path="/a.py")
    await cursor("postToolUseFailure", tool_input={"command": "make"}, error_message="E_QUOTA_77")
    assert await cursor("stop", status="completed") == {}
    assert await api.exchanges() == [("yes", "done 1"), ("yes", "done 2")]
    last = (await api.episodes())[-1]
    assert (last["files"], last["commands"], last["errors"]) == (
        ["/a.py"],
        ["make"],
        ["E_QUOTA_77"],
    )
    assert (last["source"], last["project"]) == ("cursor", "example.com/acme/shop")

    Store(machine.home).chat("chat", chat, folder=shop)
    assert (await machine.imported())["stored"] == 0
    [journal] = machine.home.glob(".local/share/afterword/hooks/journals/*")
    os.utime(journal, (1, 1))
    assert "done 2" in (await cursor("sessionStart", "next"))["additional_context"]
    await cursor("sessionStart", "another")
    assert not journal.exists()


@pytest.mark.parametrize(
    ("version", "passes_it_on"), [("3.20.17", True), ("3.5.33", False), ("2026.09.10-fd3", False)]
)
async def test_only_a_cursor_that_passes_a_prompts_context_on_has_received_it(
    cursor, machine, api, shop, version, passes_it_on
):
    await machine.run("remember", "The staging database is wiped every Sunday.", cwd=shop)
    await machine.run("intent", "add", "Rotate the keys", "--cue", "time:2020-01-01", cwd=shop)
    asked = {"version": version, "prompt": "When is the staging database wiped?"}
    first = await cursor("beforeSubmitPrompt", generation_id="g1", **asked)
    assert first["continue"] is True
    assert "every Sunday" in first["additional_context"]
    assert ("Rotate the keys" in first["additional_context"]) == passes_it_on
    second = await cursor("beforeSubmitPrompt", generation_id="g2", **asked)
    assert second == ({"continue": True} if passes_it_on else first)
    await cursor("stop", version=version)
    assert len(await api.prompts()) == 2
    board = (await cursor("sessionStart", "next", version))["additional_context"]
    assert ("(due " in board) != passes_it_on


async def test_cursors_answer_to_a_paused_prompt_stays_out(cursor, machine, api):
    await cursor("beforeSubmitPrompt", prompt="before", generation_id="g1")
    await machine.run("pause")
    await cursor("beforeSubmitPrompt", prompt="during", generation_id="g2")
    await machine.run("resume")
    await cursor("afterAgentResponse", text="about the paused prompt")
    await cursor("stop")
    assert await api.exchanges() == [("before", "")]


async def test_claude_codes_hooks_do_nothing_in_cursor(machine, api):
    await api.remember("A note for the board")
    for event in ("SessionStart", "Stop"):
        assert await machine.hook(event, three_turns(), cursor_version="3.0") == {}
    assert await api.prompts() == []


async def test_an_undated_transcript_neither_doubles_a_turn_nor_ends_a_pause(cursor, machine, api):
    await cursor("sessionStart")
    records = []
    for command, prompt in (("pause", "paused"), ("resume", "yes"), ("resume", "yes")):
        await machine.run(command)
        await cursor("beforeSubmitPrompt", prompt=prompt, generation_id=f"g{len(records)}")
        await cursor("stop")
        records.append(
            {"role": "user", "message": {"content": f"<user_query>{prompt}</user_query>"}}
        )
    save(machine.home / ".cursor/projects/x/agent-transcripts/chat/chat.jsonl", records)
    assert (await machine.imported())["left_out"] == {"kept out": 1}
    assert await api.prompts() == ["yes", "yes"]


async def test_cursors_turn_that_reads_an_ignored_file_stays_out(cursor, machine, api):
    machine.rules(ignore=["/client"])
    await cursor("beforeSubmitPrompt", prompt="read it", generation_id="g1")
    await cursor("postToolUse", tool_name="Read", tool_input={"file_path": "/client/plan.md"})
    attached = [{"type": "file", "file_path": "/client/plan.md"}]
    await cursor("beforeSubmitPrompt", prompt="see", generation_id="g3", attachments=attached)
    await cursor("beforeSubmitPrompt", prompt="harmless", generation_id="g2")
    await cursor("stop")
    assert await api.prompts() == ["harmless"]


async def test_a_codex_session_that_was_forgotten_stays_out_of_its_forks(codex, machine, api, shop):
    rollout = Rollout("first", str(shop)).ask("one").answer("ok")
    await codex("Stop", rollout)
    assert await codex("UserPromptSubmit", rollout, prompt="afterword:status is odd") == {}
    output = await codex("UserPromptSubmit", rollout, prompt="afterword:forget-session")
    assert (output["decision"], output["reason"][:8]) == ("block", "Forgot 1")
    await codex("UserPromptSubmit", rollout.ask("interrupted"), prompt="interrupted")
    await codex("Stop", rollout.fork("fork").ask("its own").answer("ok"))
    await machine.imported("--include-forgotten")
    assert await api.prompts() == ["its own"]
