"""Times the plugin's hooks, alone or in turn with another version's, each in a HOME of its own."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from afterword.core.ids import number_in
from afterword.core.processes import python
from comparison.installation import running_installation
from histories import Json
from live_server import Api
from report import p95, table

_CHECKOUT = Path(__file__).parents[1]
_USER = "default"
_LOOPS, _TRAPS = 100, 30
_PROMPT = "Add a retry to the upload, and cover it with a test."
_ERROR = "Exit code 1\nModuleNotFoundError: No module named 'stripe_mock'"
_BARE = "`python3 -c pass`"


class Hook(NamedTuple):
    command: str
    stdin: bytes
    environment: dict[str, str]

    def milliseconds(self) -> float:
        """Runs it as Claude Code does: through a shell, until both pipes are closed."""
        started = time.perf_counter()
        done = subprocess.run(
            ["sh", "-c", self.command], input=self.stdin, env=self.environment, capture_output=True
        )
        elapsed = 1000 * (time.perf_counter() - started)
        if done.stderr or b"afterword is not capturing" in done.stdout:
            sys.exit(f"A hook failed: {(done.stderr or done.stdout).decode()}")
        return elapsed


def payloads(project: Path) -> dict[str, Json]:
    def used(tool: str, event: str = "PostToolUse", **arguments: str) -> Json:
        return {"hook_event_name": event, "tool_name": tool, "tool_input": arguments}

    cart, part = str(project / "src/cart.py"), str(project / "src/part_7.py")
    events = ("Stop", "PreCompact", "SessionEnd", "UserPromptSubmit", "SessionStart")
    return {event: {"hook_event_name": event, "prompt": _PROMPT} for event in events} | {
        "A command that names no file": used("Bash", command="git status"),
        "A file that no cue waits for": used("Read", file_path=cart),
        "An edit that fires nothing": used(
            "Edit", file_path=cart, old_string="total = 0\n" * 40, new_string="total = 1\n" * 40
        ),
        "A file that a cue waits for": used("Read", file_path=part),
        "A failed command": used("Bash", "PostToolUseFailure", command="pytest")
        | {"error": _ERROR},
    }


def add_traps(api: Api, project: str) -> None:
    """Stores traps with a trigger of each kind, as a reader would."""
    traps = [f"The call legacy_{number}() drops its rows." for number in range(_TRAPS)]
    turns = [{"user": trap, "assistant": "Noted."} for trap in traps]
    api.post("/ingest", project=project, session_id="traps", turns=turns)
    stored = api.post("/api/search/advanced", project=project, kinds="episode", limit=_TRAPS)
    ids = sorted((turn["id"] for turn in stored["results"]), key=number_in)
    items = [
        {
            "kind": "pitfall",
            "text": trap,
            "evidence": [{"turn": turn, "quote": trap}],
            "triggers": [
                {"on": on, "all": [word, f"legacy_{number}"], "none": ["test_"]}
                for on, word in (("edit", "src/"), ("command", "git"), ("prompt", "add"))
            ],
        }
        for number, (trap, turn) in enumerate(zip(traps, ids, strict=True))
    ]
    batch = api.post("/api/distil/next", project=project)["batch_id"]
    if api.post("/api/distil", batch_id=batch, items=items)["stored"] != _TRAPS:
        sys.exit("The traps were not stored.")


@contextmanager
def hooks_of(checkout: Path, transcripts: Path) -> Iterator[dict[str, Hook]]:
    is_ours = checkout == _CHECKOUT
    command = python("afterword") if is_ours else [str(checkout / ".venv/bin/afterword")]
    with tempfile.TemporaryDirectory() as scratch, running_installation(command, None) as served:
        project = Path(scratch, "shop").resolve()
        subprocess.run(["git", "init", "--quiet", project], check=True)
        with served.api() as api:
            if is_ours:
                add_traps(api, str(project))
            served.import_transcripts(_USER, transcripts, str(project))
            for number in range(_LOOPS):
                loop = {"text": f"Finish part {number}", "project": str(project)}
                api.post("/api/intentions", cues=[f"event:file_open:src/part_{number}.py"], **loop)
        transcript = Path(scratch, "live.jsonl")
        transcript.touch()
        common = {"session_id": "live", "transcript_path": str(transcript), "cwd": str(project)}
        environment = served.environment | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}",
            "CLAUDE_PLUGIN_ROOT": str(checkout / "plugin"),
        }
        by_event = json.loads((checkout / "plugin/hooks/hooks.json").read_text())["hooks"]
        yield {_BARE: Hook("python3 -I -S -c pass", b"", environment)} | {
            name: Hook(
                by_event[payload["hook_event_name"]][0]["hooks"][0]["command"],
                json.dumps(common | payload).encode(),
                environment,
            )
            for name, payload in payloads(project).items()
        }


def rows(versions: Sequence[dict[str, Hook]], runs: int) -> Iterator[list[str]]:
    times: defaultdict[tuple[str, int], list[float]] = defaultdict(list)
    places = range(len(versions))
    for run in range(runs):
        for name in versions[0]:
            for place in reversed(places) if run % 2 else places:
                hook = versions[place][name]
                times[name, place].append(hook.milliseconds())
                # A detached process has ended by then, as it has between a user's turns.
                time.sleep(0.05 if name == _BARE or b"ToolUse" in hook.stdin else 0.4)
    for name in versions[0]:
        ours, *others = (statistics.median(times[name, place]) for place in places)
        base = others[0] if others else statistics.median(times[_BARE, 0])
        yield [name, f"{ours:.0f}", f"{p95(times[name, 0]):.0f}", f"{ours / base:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("transcripts", type=Path, help="a folder of them, to fill the store")
    parser.add_argument("--against", type=Path, help="another checkout, with its own .venv")
    parser.add_argument("--runs", type=int, default=40, help="how often to run each hook")
    arguments = parser.parse_args()
    checkouts = [_CHECKOUT, *([arguments.against.resolve()] if arguments.against else [])]
    with ExitStack() as stack:
        transcripts = arguments.transcripts.resolve()
        versions = [stack.enter_context(hooks_of(one, transcripts)) for one in checkouts]
        ratio = "Against the other" if arguments.against else "Against Python alone"
        table(["Hook", "Median ms", "95th percentile", ratio], rows(versions, arguments.runs))


if __name__ == "__main__":
    main()
