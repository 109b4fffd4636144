"""What the hooks tell the agent."""

import asyncio
import re
import time

from tests.support.api import turn
from tests.support.machine import context_of
from tests.support.service import repository
from tests.support.transcripts import Transcript, three_turns

FOLDER = "/home/dev/shop"


async def test_with_nothing_to_say_nothing_is_written(machine):
    assert await machine.hook("SessionStart", Transcript(), source="startup") == {}


async def test_the_board_is_this_branchs_and_keeps_to_the_settings(machine, api):
    shop = repository(machine.home / "shop", "git@example.com:acme/shop.git")
    (shop / ".git" / "HEAD").write_text("ref: refs/heads/retry\n")
    project = {"project": "example.com/acme/shop"}
    await api.ingest(turn(1, "on retry", branch="retry"), session_id="a", **project)
    await api.ingest(turn(2, "on main", branch="main"), session_id="b", **project)
    await api.ingest(turn(3, "my own", branch="retry"), session_id="now", **project)
    for number in range(3):
        await api.remember(f"note {number}", **project)
    two = {"AFTERWORD_BOARD_ITEMS": "2"}
    output = await machine.hook("SessionStart", Transcript("now", shop), env=two)
    assert output["hookSpecificOutput"]["hookEventName"] == "SessionStart"
    assert re.findall(r"^- \w:\d+ (.*)", context_of(output), re.MULTILINE) == [
        *("note 2", "note 1", "User: on retry")
    ]


async def test_a_memory_is_offered_once_and_never_from_this_session(machine, api):
    earlier = turn(1, "Why is the webhook slow?", "The Stripe webhook waits on a Postgres lock.")
    await api.ingest(earlier, session_id="earlier", project=FOLDER)
    await api.drain()
    prompt = {"prompt": "The Stripe webhook is slow again"}
    assert await machine.hook("UserPromptSubmit", Transcript("earlier"), **prompt) == {}
    off = {"AFTERWORD_PROMPT_RECALL": "false"}
    assert await machine.hook("UserPromptSubmit", Transcript("now"), env=off, **prompt) == {}
    notice = {"prompt": f"<task-notification>{prompt['prompt']}"}
    assert await machine.hook("UserPromptSubmit", Transcript("now"), **notice) == {}
    patient = {"env": {"AFTERWORD_PROMPT_RECALL_SECONDS": "20"}}
    offered = await machine.hook("UserPromptSubmit", Transcript("now"), **patient, **prompt)
    assert "- e:1 (2026-03-02) Agent: The Stripe webhook waits" in context_of(offered)
    assert await machine.hook("UserPromptSubmit", Transcript("now"), **patient, **prompt) == {}


async def test_only_what_the_board_showed_whole_is_not_offered_again(machine, api):
    await api.remember("Zebra exports need the Quartz flag.", project=FOLDER)
    await api.remember("On exports. A Zebra export without Quartz is empty.", project=FOLDER)
    await machine.hook("SessionStart", Transcript())
    prompt, env = "Why is a Zebra export empty?", {"AFTERWORD_PROMPT_RECALL_SECONDS": "20"}
    offered = await machine.hook("UserPromptSubmit", Transcript(), prompt=prompt, env=env)
    assert re.findall(r"n:\d+", context_of(offered)) == ["n:2"]


async def test_slash_commands_act_and_are_not_captured(machine, api):
    transcript = three_turns()

    async def command(text):
        name, _, arguments = text.partition(" ")
        envelope = f"<command-name>/afterword:{name}</command-name>"
        transcript.user(f"{envelope}<command-args>{arguments}</command-args>").assistant("ECHO")
        output = await machine.hook("UserPromptSubmit", transcript, prompt=f"/afterword:{text}")
        return context_of(output)

    assert "Capture: on" in await command("status")
    assert "give a duration" in await command("pause $(reboot)")
    assert "paused in every client until 2" in await command("pause 2 hours")
    assert "Capture: off (paused)" in await command("status")
    assert "on again" in await command("resume")
    assert await command("recall alpacas") == ""
    assert ", 3 turns" in await command("import")
    assert await api.prompts() == []
    assert "in the background" in await command("import yes")
    deadline = time.monotonic() + 90
    log = machine.home / ".local/share/afterword/hooks/import.log"
    while "Turns:" not in log.read_text() and time.monotonic() < deadline:
        await asyncio.sleep(0.1)
    assert "Turns: 3 stored" in log.read_text()
    await machine.hook("Stop", transcript.user("and dunes").assistant("Sand."))
    assert len(await api.prompts()) == 4
    assert "ECHO" not in await api.dump()
