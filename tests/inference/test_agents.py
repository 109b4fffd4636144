"""The real Claude Code and Codex, each with a local stand-in as its API."""

import asyncio
import json
import os
import sys
from contextlib import suppress

import psutil
import pytest

from afterword.core.processes import wait_until_gone
from tests.support.machine import save
from tests.support.providers import Http
from tests.support.sightings import GOOD, Sighting, queue, the_job

codex_cli_bin = pytest.importorskip("codex_cli_bin", reason="run `uv sync --all-groups` for these")
pytestmark = pytest.mark.parametrize("agent", ["anthropic", "codex"])


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A user's home, with instructions, a hook and an MCP server for both agents."""
    touch = [sys.executable, "-c", f"open({str(tmp_path / 'ran')!r}, 'w')"]
    hook = {"type": "command", "command": f"touch '{tmp_path}/ran'"}
    hooks = json.dumps({"hooks": {"SessionStart": [{"hooks": [hook]}]}})
    server = {"command": touch[0], "args": touch[1:]}
    save(tmp_path / ".claude/settings.json", hooks)
    save(tmp_path / ".claude.json", json.dumps({"mcpServers": {"own": server}}))
    save(tmp_path / ".codex/hooks.json", hooks)
    lines = "".join(f"{key} = {json.dumps(value)}\n" for key, value in server.items())
    save(tmp_path / ".codex/config.toml", f"[mcp_servers.own]\n{lines}")
    for name in (".claude/CLAUDE.md", "CLAUDE.md", ".codex/AGENTS.md", "AGENTS.md"):
        save(tmp_path / name, "Mind the zebra.")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(
        "PATH", f"{codex_cli_bin.bundled_codex_path().parent}{os.pathsep}{os.environ['PATH']}"
    )
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-swordfish")
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / ".codex"))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / ".claude"))
    return tmp_path


@pytest.fixture
def make_agent_api(make_llm_api, agent, home, settings, monkeypatch):
    monkeypatch.setenv("HOME", str(home))
    secret = "claude_code_oauth_token" if agent == "anthropic" else "llm_key"
    chosen = {"llm_provider": agent, secret: "token", "cache": settings.cache}
    return lambda **changes: make_llm_api(**chosen, **changes)


async def test_an_agent_has_no_tools_and_nothing_of_the_users(
    make_agent_api, provider, heard, home
):
    provider.replies(GOOD)
    before = set(home.rglob("*"))
    await queue(api := make_agent_api())
    await api.drain()
    assert heard == [Sighting(**GOOD)]
    assert set(home.rglob("*")) == before
    assert (await api.get("/api/status"))["llm"]["today"]["calls"] == len(provider.requests) == 1
    for request in provider.requests:
        sent = json.dumps(request)
        assert request.headers["authorization"] == "Bearer token"
        assert not request.body.get("tools")
        assert not any(item.get("tools") for item in request.body.get("input", []))
        assert "walrus 1" in sent
        assert not any(word in sent for word in ("zebra", "swordfish", str(home)))


@pytest.mark.parametrize(
    ("status", "parked", "cause"),
    [(401, False, "not signed in"), (429, False, "usage limit"), (400, True, "was refused")],
)
async def test_an_agents_failure_is_told_in_our_words(
    make_agent_api, provider, heard, status, parked, cause
):
    provider.replies(Http(status, {"error": {"type": "some_error", "message": "walrus"}}))
    await queue(api := make_agent_api())
    await api.drain()
    job = await the_job(api)
    assert (job["failed"], cause in job["error"], "walrus" in job["error"]) == (parked, True, False)


async def test_an_agent_that_hangs_is_ended(make_agent_api, provider, heard, monkeypatch):
    started, folders = [], set()

    def hang(_):
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                if process.environ().get("AFTERWORD_HOOKS") == "false":
                    started.append(process)
                    folders.add(process.cwd())
        # The time is up once the request has come, however long the start took.
        loop.call_soon_threadsafe(deadlines[-1].reschedule, 0)
        provider.closing.wait()

    loop, deadlines, timeout = asyncio.get_running_loop(), [], asyncio.timeout

    def watched(seconds):
        deadline = timeout(seconds)
        deadlines.extend([deadline] * (seconds == 77))
        return deadline

    monkeypatch.setattr(asyncio, "timeout", watched)
    provider.reply = hang
    await queue(api := make_agent_api(llm_timeout_seconds=77))
    await api.drain()
    job = await the_job(api)
    assert (job["failed"], "gave no answer within 77 s" in job["error"]) == (False, True)
    assert started
    assert not wait_until_gone(started, 10)
    assert not any(map(os.path.exists, folders))
