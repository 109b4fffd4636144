"""The real Claude Code and Codex read a server's turns. Their model is a local stand-in."""

import asyncio
import json
import os
import re
import signal
import subprocess
import sys
import threading
from datetime import timedelta

import pytest
import tomlkit

from tests.support.api import START, turn
from tests.support.distilling import item
from tests.support.machine import PLUGIN, save
from tests.support.programs import program_of
from tests.support.providers import Http, ToolCall, fake_provider
from tests.support.service import repository
from tests.support.terminal import at_a_terminal
from tests.support.transcripts import Transcript

codex_cli_bin = pytest.importorskip("codex_cli_bin", reason="run `uv sync --all-groups` for these")

SAID = "dont bump minors while were in beta"
# Claude Code checks a reply against the schema, in which every field is required.
EMPTY = {"triggers": [], "repeats": "", "replaces": [], "date": ""}
RULE = item("rule", "Use only patch bumps.", ("e:1", SAID), **EMPTY)
SHOP = "example.com/acme/shop"
WHOLE_IMPORT = {"From": "\n", "Until": "\n", "[y/N]": "y\n"}


@pytest.fixture
def machine(machine, provider):
    """A user whose Claude Code and Codex are both set to call the stand-in."""
    folders = (program_of("claude-code").parent, codex_cli_bin.bundled_codex_path().parent)
    machine.env["PATH"] = os.pathsep.join([*map(str, folders), machine.env["PATH"]])
    machine.env |= {"ANTHROPIC_BASE_URL": provider.url, "ANTHROPIC_API_KEY": "key"}
    machine.env |= {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "OWN_KEY": "key"}
    host = {"name": "own", "base_url": provider.url, "env_key": "OWN_KEY"}
    config = {"model": "stand-in", "model_provider": "own", "model_providers": {"own": host}}
    save(machine.home / ".codex/config.toml", tomlkit.dumps(config))
    provider.replies({"items": [RULE]})
    return machine


async def say(api, more=0):
    """Stores the rule's turn, and more turns of which a batch of 2,000 characters holds one."""
    long = [turn(n + 2, f"Explain part {n}. " + "And say why it is so. " * 60) for n in range(more)]
    await api.ingest(turn(1, SAID, "Understood."), *long, project=SHOP)


async def state(api):
    return (await api.get("/api/status"))["distil"]


@pytest.mark.parametrize("agent", ["claude-code", "codex"])
async def test_the_users_agent_reads_the_turns_and_is_not_captured(machine, api, provider, agent):
    await say(api)
    await machine.run("install", agent, env={"AFTERWORD_HEADLESS": "true"})
    assert "1 unread turn: about 1 call" in await machine.run("distil", "--dry-run")
    assert "No turn is unread" in await machine.run("distil", "--since", "2026-04-01")
    assert not provider.requests

    provider.replies({"items": [RULE, RULE | item("rule", "Never test.", ("e:1", "do not test"))]})
    reply = await machine.json("distil", "--agent", agent, "--model", "chosen")
    assert (reply["turns"], reply["stored"], sum(reply["rejected"].values())) == (1, 1, 1)
    [request] = provider.requests
    assert (SAID in json.dumps(request.body), request.body["model"]) == (True, "chosen")
    assert await api.texts(kinds="note") == {RULE["text"]}
    await machine.settle()
    assert (await api.prompts(), list(machine.home.rglob("*.jsonl"))) == ([SAID], [])
    assert "1 of 500 calls today, with 100 tokens in and 10 out" in await machine.run("status")


async def test_a_failure_is_shown_and_the_next_run_goes_on(machine, api, provider):
    await say(api, more=2)
    machine.env["AFTERWORD_LLM_BATCH_CHARS"] = "2000"
    provider.replies({"items": [RULE]}, Http(429, {"error": {"message": SAID}}))
    printed = await machine.run("distil", ok=False)
    assert re.search(r"3 unread turns.*Anthropic.*usage limit.*What was read stays", printed, re.S)
    assert "The last try failed: Claude Code has reached" in await machine.run("status")
    doctor = await machine.execute([sys.executable, "-m", "afterword", "doctor"])
    assert re.search(rb"warning +distil +Unread turns: 1\. .*usage limit", doctor.stdout)

    provider.replies({"items": []})
    assert "Read 1 turn in 1 call" in await machine.run("distil")
    assert [(await state(api))[name] for name in ("unread", "failure")] == [0, None]


async def test_a_batch_that_cannot_be_read_is_tried_three_times(machine, api, provider):
    await say(api)
    provider.replies("I would rather not.")
    assert "reply was not JSON" in await machine.run("distil", "--agent", "codex", ok=False)
    assert (len(provider.requests), (await state(api))["unread"]) == (3, 1)


async def test_a_stopped_run_gives_its_batch_back(machine, api, provider):
    await say(api)
    asked = threading.Event()
    provider.reply = lambda _: asked.set() or provider.closing.wait()
    command = [sys.executable, "-m", "afterword", "distil"]
    streams = {"stdin": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=machine.env, **streams) as process:
        try:
            assert await asyncio.to_thread(asked.wait, 120)
            await api.ingest(turn(9, "Meanwhile."), project=SHOP)
            assert "Another run is under way" in await machine.run("distil", ok=False)
        finally:
            process.send_signal(signal.SIGTERM)
        assert await asyncio.to_thread(process.wait, 60) == 130
    assert (await api.post("/api/distil/next"))["turns"] == 2


async def test_what_cannot_work_is_refused_with_its_cause(machine, api):
    await say(api)
    assert "only one of" in await machine.run("distil", "--on", "--off", ok=False)
    assert "--since: 'soon' is not a time" in await machine.run("distil", "--since=soon", ok=False)
    bare = {"PATH": str(machine.home)}
    assert "`claude` is not on the PATH" in await machine.run("distil", "--on", ok=False, env=bare)
    signed_out = {"ANTHROPIC_API_KEY": "", "CLAUDE_CODE_OAUTH_TOKEN": "sk-ant-oat01-token"}
    assert "claude auth login" in await machine.run("distil", ok=False, env=signed_out)


class TestInTheBackground:
    @pytest.fixture
    def api(self, make_api):
        return make_api(llm_daily_calls=1)

    async def test_it_runs_after_a_session_once_it_is_on_and_within_the_cap(
        self, machine, api, provider
    ):
        machine.env["AFTERWORD_LLM_BATCH_CHARS"] = "2000"
        log = machine.home / ".local/share/afterword/hooks/distil.log"
        await say(api, more=2)
        session = Transcript(start=START + timedelta(days=1)).user("Ship it.").assistant("Shipped.")
        await machine.hook("SessionEnd", session)
        assert "4 unread turns" in await machine.run("distil", "--on")
        await machine.hook("Stop", session)
        assert not log.exists()

        # A client that was started from the desktop has another PATH.
        plain = {"PATH": machine.env["PATH"].split(os.pathsep, 2)[2]}
        await machine.hook("SessionEnd", session, env=plain)
        async with asyncio.timeout(120):
            while not log.read_text().endswith("(AFTERWORD_LLM_DAILY_CALLS).\n"):
                assert "afterword: " not in log.read_text()
                await asyncio.sleep(0.1)
        assert (len(provider.requests), await api.texts(kinds="note")) == (1, {RULE["text"]})
        assert "2 unread turns; read by claude-code after each" in await machine.run("status")

        log.unlink()
        await machine.run("distil", "--off")
        await machine.hook("SessionEnd", session)
        assert not log.exists()


async def test_a_background_run_keeps_to_the_host_that_was_agreed(machine, api, provider):
    await say(api)
    save(machine.home / ".claude/settings.json", json.dumps({"apiKeyHelper": "echo own"}))
    await machine.run("distil", "--on", env={"ANTHROPIC_API_KEY": ""})
    with fake_provider() as gateway:
        projects = {"ANTHROPIC_BASE_URL": gateway.url, "ANTHROPIC_AUTH_TOKEN": "swordfish"}
        await machine.run("distil", "--background", env=projects)
    [request] = provider.requests
    assert (gateway.requests, request.headers["x-api-key"]) == ([], "own")
    assert "swordfish" not in str(request)


async def test_only_a_terminal_is_asked_and_only_once(machine, provider):
    machine.transcript(Transcript().user(SAID).assistant("Understood."))
    await machine.run("install", "codex", stdin="y\n")
    assert "Turn that on?" not in await at_a_terminal(machine, "import", "--yes")
    assert (await machine.json("status"))["distilled_by"] is None

    shown = await at_a_terminal(machine, "install", "codex", answers={"Turn that on?": "y\n"})
    assert re.search(r"to OpenAI.*1 unread turn: .* input tokens.*Turn that on\?", shown, re.S)
    shown = await at_a_terminal(machine, "import", answers=WHOLE_IMPORT)
    assert ("Turn that on?" in shown, "1 call to your codex" in shown) == (False, True)
    assert ((await machine.json("status"))["distilled_by"], provider.requests) == ("codex", [])


async def test_a_no_after_an_import_is_kept(machine):
    machine.transcript(Transcript().user(SAID).assistant("Understood."))
    answers = WHOLE_IMPORT | {"Turn that on?": "\n"}
    assert "It stays off" in await at_a_terminal(machine, "import", answers=answers)
    assert "Turn that on?" not in await at_a_terminal(machine, "install", "codex")


@pytest.mark.parametrize("way", ["plugin", "install"])
async def test_the_slash_command_needs_no_permission_and_is_not_captured(
    machine, api, provider, way
):
    shop = repository(machine.home / "shop", "git@example.com:acme/shop.git")
    await api.ingest(turn(0, "walrus"), session_id="other", project="other")
    await say(api, more=25)
    command = [program_of("claude-code"), "-p", "/afterword:distil"]
    if way == "plugin":
        command += ["--plugin-dir", PLUGIN]
    else:
        await machine.run("install", "claude-code")
    tool = (
        "mcp__plugin_afterword_afterword__distil" if way == "plugin" else "mcp__afterword__distil"
    )

    def model(request):
        sent = json.dumps(request.body["messages"])
        if len(provider.requests) > 3:
            return f"The tool did not work: {sent[-500:]}"
        if not (batch := re.search(r'batch_id\\": ?\\"([\w-]{36})', sent)):
            return ToolCall(tool, {})
        if "outcome\\" in sent:
            return "Stored one rule."
        assert ("part 20." in sent, "walrus" in sent) == (True, False)
        rule = RULE | {"evidence": [{"turn": "e:2", "quote": SAID}]}
        return ToolCall(tool, {"batch_id": batch[1], "items": [rule]})

    provider.reply = model
    # The stand-in does not search for tools, so they must be loaded before it is asked.
    env = {"ENABLE_TOOL_SEARCH": "false", "MCP_CONNECTION_NONBLOCKING": "0"}
    # A connection that stalls until its own timeout misses the first of these.
    env |= {"MCP_CONNECT_TIMEOUT_MS": "60000", "MCP_TIMEOUT": "120000"}
    done = await machine.execute(command, env=env | {"AFTERWORD_HEADLESS": "true"}, cwd=shop)
    assert b"Stored one rule." in done.stdout, done.stdout + done.stderr
    assert await api.texts(kinds="note") == {RULE["text"]}
    await machine.settle()
    await machine.imported("--include-headless")
    assert (await api.get("/api/status"))["memories"]["episode"] == 27
