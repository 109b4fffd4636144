"""Cursor gives its hooks no transcript to rely on, so they keep one until it has been sent."""

from __future__ import annotations

import json
import time
from pathlib import Path

from afterword_hooks import clock, files
from afterword_hooks.config import Config
from afterword_hooks.event import Event
from afterword_hooks.files import Json
from afterword_hooks.readers.base import bounded, excerpt, mapping
from afterword_hooks.repository import branch_of
from afterword_hooks.speech import string
from afterword_hooks.spool import Spool

ENDING_EVENTS = ("stop", "sessionEnd")
_ENDED = {"type": "turn_ended"}
_BROKEN_OFF = _ENDED | {"status": "kept out"}
# A prompt's names count the same words in the same minute, so a journal outlasts that minute.
_KEPT_SECONDS = 120


def journal_of(config: Config, session: str) -> Path:
    return config.state / "journals" / f"{files.digest(session)}.jsonl"


def write_down(config: Config, event: Event) -> None:
    path = journal_of(config, event.session)
    record = _record(event)
    with files.locked(config.state / "journals.lock"):
        if record and (record.get("role") == "user" or _last_line(path) not in (None, _BROKEN_OFF)):
            files.append(path, json.dumps(record))


def break_off(config: Config, session: str) -> None:
    """After a prompt that is kept out, its answer must not join the turn before."""
    if (path := journal_of(config, session)).exists():
        files.append(path, json.dumps(_BROKEN_OFF))


def discard_if_sent(config: Config, spool: Spool) -> None:
    path = journal_of(config, spool.about["session"])
    with files.locked(config.state / "journals.lock"):
        is_idle = 0 < files.modified(path) < time.time() - _KEPT_SECONDS
        if is_idle and not spool.is_behind() and _last_line(path) in (_ENDED, _BROKEN_OFF):
            path.unlink()


def _last_line(path: Path) -> Json | None:
    """Empty if it is a long one."""
    if not path.exists():
        return None
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 100))
        return files.parse_json(file.read().strip().rpartition(b"\n")[2])


def _record(event: Event) -> Json | None:
    given, stamp = event.given, {"at": clock.iso(time.time())}
    if event.name == "beforeSubmitPrompt":
        place = {"cwd": event.folder, "branch": event.folder and branch_of(Path(event.folder))}
        name = string(given, "generation_id") or stamp["at"]
        message = {"content": bounded(event.prompt or "[attachment]")}
        return {"role": "user", "id": name, "partial": True, "message": message} | stamp | place
    if event.name in ENDING_EVENTS:
        return _ENDED
    blocks = {
        "afterAgentResponse": {"type": "text", "text": bounded(string(given, "text") or "")},
        "afterFileEdit": _call("Write", {"path": given.get("file_path")}),
        "afterShellExecution": _call("Shell", {"command": excerpt(string(given, "command") or "")}),
        "postToolUseFailure": _call(
            "Shell", {"command": string(given.get("tool_input"), "command")}
        )
        | {"error": excerpt(string(given, "error_message") or "")},
    }
    block = mapping(blocks.get(event.name))
    if not block or given.get("is_interrupt"):
        return None
    return {"role": "assistant", "message": {"content": [block]}} | stamp


def _call(name: str, given: Json) -> Json:
    return {"type": "tool_use", "name": name, "input": given}
