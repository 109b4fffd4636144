"""Replays a store's commands and edits, and measures what the tool hook adds.

Each call sees only the turns before its own. Nothing is written to the store.
"""

import argparse
import json
import os
import random
import statistics
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import httpx

from afterword.capture.turns import Part
from afterword.recall.budget import tokens
from afterword.text.error_lines import telling_lines
from afterword_hooks.triggers import edits_in, triggered
from histories import Json
from report import table
from tool_calls import ToolCall, tool_calls

_HEADER = [
    *("History", "Failed commands", "Spoke", "Median tokens", "Repeats", "Spoke on"),
    *("Edits", "Spoke", "Median tokens", "Commands", "Spoke", "Median tokens"),
]
_SHOWN_CHARS, _EDIT_CHARS = 700, 2_400
_EARLIER_SESSIONS, _FOLLOWING_PARTS, _PART_CHARS = 3, 6, 200


class Call(NamedTuple):
    user: str
    request: str
    call: str
    context: str
    earlier: str = ""
    """For a repeat, what followed in the latest other sessions that met one of its lines."""


class Replay:
    def __init__(self, http: httpx.Client, user: str) -> None:
        self._http, self._user = http, user
        self._shown: defaultdict[str, list[str]] = defaultdict(list)
        self._met: defaultdict[str, dict[str, str]] = defaultdict(dict)
        self._reported: defaultdict[str, set[str]] = defaultdict(set)
        self.errors: list[Call] = []
        self.edits: list[Call] = []
        self.commands: list[Call] = []

    def run(self, transcripts: Path) -> None:
        export = self._http.get("/api/export", params={"user_id": self._user}).raise_for_status()
        records = [json.loads(line) for line in export.content.splitlines()]
        projects = {r["id"]: r["name"] for r in records if r.get("type") == "project"}
        turns = [record for record in records if record.get("kind") == "episode"]
        given = [r for r in records if r.get("type") == "statement" and r["body"].get("triggers")]
        given.sort(key=_time_of)
        steps = [(_time_of(turn), turn) for turn in turns]
        calls = [(call.at, call) for call in tool_calls(transcripts)]
        latest: dict[str, Json] = {}
        for at, step in sorted([*steps, *calls], key=lambda pair: pair[0]):
            if isinstance(step, dict):
                step["project"] = projects.get(step["project_id"])
                latest[step["session_id"]] = step
                self._play_errors(step, _triggers_at(given, at))
            elif isinstance(step, ToolCall) and step.session in latest:
                self._play_call(latest[step.session], step, _triggers_at(given, at))

    def _play_errors(self, turn: Json, triggers: list[Json]) -> None:
        parts, session = [Part(*part) for part in turn["episode"]["parts"]], turn["session_id"]
        for command, output, following in _failures(parts):
            met = [self._met[line.key] for line in telling_lines(output)]
            others = {other: done for sessions in met for other, done in sessions.items()}
            earlier = (
                "" if session in others else "\n".join([*others.values()][-_EARLIER_SESSIONS:])
            )
            for sessions in met:
                sessions[session] = f"A session that met it went on:\n{following}"
            notes = triggered({"tool_name": "Bash", "tool_input": {"command": command}}, triggers)
            reminders = self._report_once(turn, "trigger", notes)
            context = "\n".join(filter(None, [*reminders, self._report(turn, "error", output)]))
            call = f"$ {_cut(command)}\n{_excerpt(output)}"
            self.errors.append(Call(self._user, _request_of(turn), call, context, earlier))

    def _play_call(self, turn: Json, call: ToolCall, triggers: list[Json]) -> None:
        is_command, arguments = call.payload["tool_name"] == "Bash", call.payload["tool_input"]
        edits = [] if is_command else list(edits_in(arguments))
        notes = triggered(call.payload, triggers)
        contexts = self._report_once(turn, "trigger", notes)
        contexts += self._report_once(turn, "file_edit", [path for path, *_ in edits])
        fired = [string for one in triggers if one["id"] in notes for string in one["all"]]
        changes = (
            f"Edit {path}\n--- before:\n{_cut(old)}\n"
            f"--- after:\n{_around(new, [s for s in fired if s not in path])}"
            for path, old, new in edits
            if not notes or os.path.normpath(path) in notes.values()
        )
        shown = f"$ {_cut(arguments.get('command', ''))}" if is_command else "\n".join(changes)
        shown += f"\n\nTHE AGENT HAD SAID: {_cut(call.said)}"
        played = Call(self._user, _request_of(turn), shown, "\n".join(filter(None, contexts)))
        (self.commands if is_command else self.edits).append(played)

    def _report_once(self, turn: Json, kind: str, values: Iterable[str]) -> list[str]:
        reported = self._reported[turn["session_id"]]
        new = [value for value in dict.fromkeys(values) if value not in reported]
        reported.update(new)
        return [self._report(turn, kind, value) for value in new]

    def _report(self, turn: Json, kind: str, value: str) -> str:
        shown = self._shown[turn["session_id"]]
        event = {
            "user_id": self._user,
            "project": turn["project"],
            "type": kind,
            "value": value,
            "session_id": turn["session_id"],
            "exclude_ids": [] if kind == "trigger" else shown,
            "as_of": (_time_of(turn) - timedelta(seconds=1)).isoformat(),
        }
        reply = self._http.post("/api/events", json=event).raise_for_status().json()
        shown += [memory["id"] for memory in (*reply["fixes"], *reply["notes"])]
        return str(reply["context"])


def _time_of(record: Json) -> datetime:
    return datetime.fromisoformat(record["at"])


def _request_of(turn: Json) -> str:
    return next((text for kind, text in turn["episode"]["parts"] if kind in ("prompt", "plan")), "")


def _triggers_at(statements: Sequence[Json], moment: datetime) -> list[Json]:
    """Returns the copy that the hook would have had: the first triggers of each note that held."""
    first: dict[int, list[Json]] = {}
    for statement in takewhile(lambda statement: _time_of(statement) < moment, statements):
        end = statement.get("ended_at")
        if not end or datetime.fromisoformat(end) > moment:
            first.setdefault(statement["memory_id"], statement["body"]["triggers"])
    return [one | {"id": f"n:{note}"} for note, triggers in first.items() for one in triggers]


def _failures(parts: Sequence[Part]) -> Iterator[tuple[str, str, str]]:
    """Yields each failed shell command, its output, and what followed it.

    The hook hears of no other tool's error.
    """
    command = ""
    for place, (kind, text) in enumerate(parts, 1):
        command = text if kind == "command" else command
        if kind == "error" and text.startswith("Exit code"):
            following = parts[place : place + _FOLLOWING_PARTS]
            yield (
                command,
                text,
                "\n".join(f"  {p.kind}: {p.text[:_PART_CHARS]!r}" for p in following),
            )


def _cut(text: str) -> str:
    half = _SHOWN_CHARS // 2
    return text if len(text) <= _SHOWN_CHARS else f"{text[:half]} […] {text[-half:]}"


def _around(code: str, strings: Sequence[str]) -> str:
    """Returns of a long text the part that has the longest of the strings."""
    place = code.find(max((string for string in strings if string in code), key=len, default=""))
    start = max(0, min(place - _EDIT_CHARS // 2, len(code) - _EDIT_CHARS))
    shown = code[start : start + _EDIT_CHARS]
    return shown if shown == code else f"[…] {shown} […]"


def _excerpt(output: str) -> str:
    """Returns the two ends of an output, and the telling lines that lie between them."""
    ends = _cut(output)
    between = [line.text for line in telling_lines(output) if line.text not in ends]
    return "\n".join([ends, *(f"[from the middle] {line}" for line in between)])


def _spoken(calls: Sequence[Call]) -> list[str]:
    sizes = [tokens(call.context) for call in calls if call.context]
    return [str(len(calls)), str(len(sizes)), f"{statistics.median(sizes):.0f}" if sizes else ""]


def _row(name: str, replays: Collection[Replay]) -> list[str]:
    errors, edits, commands = _calls_of(replays)
    repeats = _spoken([call for call in errors if call.earlier])[:2]
    return [name, *_spoken(errors), *repeats, *_spoken(edits), *_spoken(commands)]


def _calls_of(replays: Collection[Replay]) -> tuple[list[Call], list[Call], list[Call]]:
    return (
        [call for replay in replays for call in replay.errors],
        [call for replay in replays for call in replay.edits],
        [call for replay in replays for call in replay.commands],
    )


def _write_sample(path: Path, calls: Sequence[Call], size: int, *, with_earlier: bool) -> None:
    chosen = random.Random(0).sample(calls, min(size, len(calls)))
    path.write_text(
        "".join(
            f"===== {number} ({call.user})\nREQUEST: {_cut(call.request)}\n\n"
            f"TOOL CALL: {call.call}\n\nADDED AFTER IT RAN: {call.context or '(nothing)'}\n\n"
            + (f"EARLIER: {call.earlier}\n\n" if with_earlier else "")
            for number, call in enumerate(chosen, 1)
        )
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", help="a running server; AFTERWORD_TOKEN is its key, if it has one")
    parser.add_argument("folder", type=Path, help="it has a folder of transcripts for each user")
    parser.add_argument("users", nargs="+", help="the users whose histories to replay")
    parser.add_argument("--samples", type=Path, help="a folder for the cases to judge")
    parser.add_argument("--size", type=int, default=60, help="the most cases in each sample")
    arguments = parser.parse_args()
    key = os.environ.get("AFTERWORD_TOKEN")
    headers = {"X-API-Key": key} if key else {}
    with httpx.Client(
        base_url=arguments.url, headers=headers, timeout=300, trust_env=False
    ) as http:
        replays = {user: Replay(http, user) for user in arguments.users}
        for user, replay in replays.items():
            replay.run(arguments.folder / user)
    rows = [_row(user, [replay]) for user, replay in replays.items()]
    table(_HEADER, [*rows, _row("All", replays.values())])
    errors, edits, commands = _calls_of(replays.values())
    if folder := arguments.samples:
        folder.mkdir(parents=True, exist_ok=True)
        samples = {
            "errors.txt": [call for call in errors if call.context],
            "edits.txt": [call for call in edits if call.context],
            "commands.txt": [call for call in commands if call.context],
            "repeats.txt": [call for call in errors if call.earlier],
        }
        for name, calls in samples.items():
            _write_sample(folder / name, calls, arguments.size, with_earlier=name == "repeats.txt")


if __name__ == "__main__":
    main()
