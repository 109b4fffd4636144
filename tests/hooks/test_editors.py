"""Sessions of editors that drive a client are captured, and headless runs are not."""

import sys
from pathlib import Path

import pytest

from tests.support.machine import save
from tests.support.rollouts import Rollout
from tests.support.transcripts import Transcript

CASE = Path(__file__).parents[1] / "support/cases/sdk-session.jsonl"
EDITOR = """
import anyio, claude_agent_sdk as sdk

async def main():
    async with sdk.ClaudeSDKClient() as client:
        await client.query("typed in an editor")
        async for _ in client.receive_response():
            pass

anyio.run(main)
"""


async def test_an_editors_sessions_are_imported(machine, api):
    rollout = Rollout(source="vscode", originator="some_editor").ask("Use the ledger.")
    await machine.imported(CASE, save(machine.home / "rollout.jsonl", rollout.records))
    assert await api.prompts() == ["Use the ledger.", "Payout retries stop after five attempts."]


async def test_the_sweep_takes_an_editors_session_that_ran_no_hook(machine, api):
    hooked = Transcript("hooked").user("hooked", entrypoint="sdk-ts")
    env = {"CLAUDE_CODE_ENTRYPOINT": "sdk-ts"}
    await machine.hook("Stop", hooked, env=env)
    machine.transcript(Transcript("missed").user("missed", entrypoint="sdk-py"))
    machine.transcript(Transcript("scripted").user("scripted", entrypoint="sdk-cli"))
    await machine.hook("Stop", hooked, env=env)
    assert sorted(await api.prompts()) == ["hooked", "missed"]


async def test_the_real_sdk_is_captured_and_no_print_run_is(machine, api, provider):
    sdk = pytest.importorskip("claude_agent_sdk", reason="run `uv sync --all-groups` for this")
    program = Path(sdk.__file__).parent / "_bundled" / "claude"
    provider.replies(*["Done."] * 6)
    env = {"ANTHROPIC_BASE_URL": provider.url, "ANTHROPIC_API_KEY": "key"}
    env["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"
    await machine.run("install", "claude-code")
    runs = [
        ([program, "-p", "from a shell"], {}),
        ([program, "-p", "from an editor's agent"], {"CLAUDE_CODE_ENTRYPOINT": "sdk-ts"}),
        ([sys.executable, "-c", EDITOR], {}),
    ]
    for command, inherited in runs:
        done = await machine.execute(command, env=env | inherited)
        assert done.returncode == 0, done.stderr
        await machine.settle()
    assert await api.prompts() == ["typed in an editor"]
    assert (await machine.imported())["sessions_left_out"] == {"headless": 2}
    assert (await machine.imported("--include-headless"))["stored"] == 2
