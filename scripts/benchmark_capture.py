"""Measures a resent turn's time, and an import's time and memory, in a HOME of its own."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from itertools import cycle, islice, product
from pathlib import Path

import psutil

from afterword.config.settings import load_settings
from afterword.core.processes import python
from histories import Json, read_histories
from live_server import Api, served
from report import table

_START = datetime(2026, 1, 1, tzinfo=UTC)
_TURNS = 10_000
_TURNS_A_SESSION = 50
_RESEND_STEPS = (1_000, 10_000)
_RESEND_RUNS = 3
_LARGE_BYTES = 500 * 10**6


def records(session: str, turns: Sequence[Json], first: int, output_chars: int) -> Iterator[Json]:
    """Makes records in which each turn has a prompt, a command with its output, and an answer."""
    parent = None
    for number, turn in enumerate(turns, first):
        call = {"type": "tool_use", "id": f"c{number}", "name": "Bash", "input": {"command": "ls"}}
        result = {"type": "tool_result", "tool_use_id": call["id"], "content": "x" * output_chars}
        messages = [
            ("user", f"{turn['user']} TURN_{number}"),
            ("assistant", [call]),
            ("user", [result]),
            ("assistant", turn["assistant"]),
        ]
        for step, (kind, content) in enumerate(messages):
            at = _START + timedelta(minutes=number, seconds=step)
            record = {
                "type": kind,
                "uuid": f"{number}-{step}",
                "parentUuid": parent,
                "cwd": "/shop",
            }
            parent = record["uuid"]
            yield record | {
                "sessionId": session,
                "timestamp": at.isoformat(),
                "message": {"content": content},
            }


def write(path: Path, turns: Sequence[Json], first: int, output_chars: int) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        file.writelines(
            f"{json.dumps(record)}\n" for record in records(path.stem, turns, first, output_chars)
        )


def time_import(api: Api, path: Path, env: dict[str, str], last: int) -> list[str]:
    """Times an import until its last turn is found by its words, and returns a row of the table."""
    size = sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file())
    started = time.perf_counter()
    command = python("afterword", "import", path, "--yes", "--json")
    with tempfile.TemporaryFile() as output:
        importer = psutil.Popen(command, env=env, stdout=output, stderr=subprocess.DEVNULL)
        peak = 0
        while importer.poll() is None:
            peak = max(peak, importer.memory_info().rss >> 20)
            time.sleep(0.05)
        output.seek(0)
        stored = json.load(output)["stored"]
    found = api.post("/recall", query=f"TURN_{last}", mode="lexical")["results"]
    if f"TURN_{last}" not in found[0]["text"]:
        sys.exit("The last turn was not found.")
    seconds = time.perf_counter() - started
    return [f"{stored:,}", f"{size / 10**6:.0f}", f"{seconds:.1f}", str(peak)]


def growing_turns(steps: int) -> dict[str, Json]:
    """Returns, for each shape of turn, the fields of a request with that many steps."""

    def of_parts(text: Callable[[int], str]) -> Json:
        kinds = cycle(("reply", "command"))
        parts = [{"kind": next(kinds), "text": text(step)} for step in range(steps)]
        return {"turns": [{"id": "turn", "user": "Port every module.", "parts": parts}]}

    def record(kind: str, step: int, content: object) -> Json:
        return {"type": kind, "uuid": f"step-{step}", "message": {"content": content}}

    transcript = [record("user", -1, "Port every module.")]
    for step in range(steps):
        call = {"type": "tool_use", "name": "Bash", "input": {"command": f"pytest part_{step}.py"}}
        reply = {"type": "text", "text": f"Module {step} is ported."}
        transcript.append(record("assistant", step, [call if step % 2 else reply]))
    return {
        "Distinct parts": of_parts(lambda step: f"Module {step} is ported, and its tests pass."),
        "Repeated parts": of_parts(lambda step: f"Module {step % 7} is ported."),
        "Rewritten parts": of_parts(lambda step: f"Module {step} of {steps} is ported."),
        "Claude Code records": {"records": transcript},
    }


def resend_times(api: Api) -> Iterator[list[str]]:
    """Times the resend of a turn that has grown by a tenth, at two lengths."""
    seconds: defaultdict[tuple[str, int], list[float]] = defaultdict(list)
    for run, steps in product(range(_RESEND_RUNS), _RESEND_STEPS):
        earlier = growing_turns(steps * 9 // 10)
        for shape, fields in growing_turns(steps).items():
            session = f"{shape} {steps} {run}"
            api.post("/ingest", session_id=session, **earlier[shape])
            started = time.perf_counter()
            api.post("/ingest", session_id=session, **fields)
            seconds[shape, steps].append(time.perf_counter() - started)
            api.post("/forget/session", session_id=session, project="*")
    for shape in growing_turns(0):
        short, long = (statistics.median(seconds[shape, steps]) for steps in _RESEND_STEPS)
        yield [shape, f"{1000 * short:.0f}", f"{1000 * long:.0f}", f"{long / short:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder",
        type=Path,
        nargs="?",
        help="the folder of suites; without it, only resends are timed",
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, served(Path(scratch, "store")) as api:
        lengths = [f"ms at {steps:,} steps" for steps in _RESEND_STEPS]
        table(["Resent turn", *lengths, "Ratio"], resend_times(api))
    if not arguments.folder:
        return
    histories = read_histories(arguments.folder)
    answered = [turn for history in histories for turn in history.turns if turn["assistant"]]
    turns = list(islice(cycle(answered), _TURNS))
    with tempfile.TemporaryDirectory() as scratch, served(Path(scratch, "store")) as api:
        home = Path(scratch)
        env = {
            "HOME": scratch,
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}",
            "AFTERWORD_HOME": str(home / "store"),
            "AFTERWORD_CACHE": str(load_settings().cache),
        }
        for first in range(0, len(turns), _TURNS_A_SESSION):
            write(
                home / "many" / f"s{first}.jsonl",
                turns[first : first + _TURNS_A_SESSION],
                first,
                2_000,
            )
        few = turns[:1000]
        write(home / "large.jsonl", few, len(turns), _LARGE_BYTES // len(few))
        imports = {"many": len(turns) - 1, "large.jsonl": len(turns) + len(few) - 1}
        table(
            ["Import", "Turns", "MB", "Seconds until found", "Importer's peak MiB"],
            ([name, *time_import(api, home / name, env, last)] for name, last in imports.items()),
        )
        chars = statistics.mean(len(turn["user"] + turn["assistant"]) for turn in turns)
        print(f"\nA turn has {chars:,.0f} characters.")


if __name__ == "__main__":
    main()
