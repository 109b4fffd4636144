"""Reads the edits and commands in transcripts as the tool hook would get them, unless they failed.

A stored turn keeps no edit's text. Only Claude Code's and Codex's transcripts are read.
"""

import json
import re
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from histories import Json

_TOOLS = ("Edit", "MultiEdit", "Write", "Bash")
_CODEX_FAILURE = re.compile(r"^(?:Exit code:|Process exited with code) [1-9]", re.MULTILINE)


class ToolCall(NamedTuple):
    at: datetime
    session: str
    said: str
    """The agent's last words before it."""
    payload: Json


def tool_calls(folder: Path) -> list[ToolCall]:
    """Returns them in order. One that a fork has copied is there once."""
    calls: dict[str, ToolCall] = {}
    for file in sorted(folder.rglob("*.jsonl"), reverse=True):
        calls |= _in_file(file)
    return sorted(calls.values(), key=lambda call: call.at)


def _in_file(file: Path) -> dict[str, ToolCall]:
    calls, session, said = {}, "", ""
    for line in file.read_bytes().splitlines():
        try:
            record = json.loads(line)
        except ValueError:
            continue
        if record.get("type") == "session_meta":
            session = session or record["payload"]["id"]
        for block in _blocks(record):
            said = block.get("text", said)
            if block.get("name") in (*_TOOLS, "apply_patch"):
                payload = {"tool_name": block["name"], "tool_input": block["input"]}
                at = datetime.fromisoformat(record["timestamp"])
                calls[block["id"]] = ToolCall(at, record.get("sessionId", session), said, payload)
            elif block.get("is_error"):
                calls.pop(block["tool_use_id"], None)
    return calls


def _blocks(record: Json) -> list[Json]:
    """Gives Codex's records the shape of Claude Code's blocks."""
    if record.get("type") == "assistant":
        return [block for block in record["message"]["content"] if isinstance(block, dict)]
    if record.get("type") == "user":
        blocks = record["message"]["content"]
        return [block for block in blocks if isinstance(block, dict) and "tool_use_id" in block]
    item = record["payload"] if record.get("type") == "response_item" else {}
    if "output" in item:
        has_failed = bool(_CODEX_FAILURE.search(str(item["output"])))
        return [{"tool_use_id": item.get("call_id"), "is_error": has_failed}]
    if item.get("name") == "exec_command":
        command = json.loads(item["arguments"]).get("cmd", "")
        return [{"id": item["call_id"], "name": "Bash", "input": {"command": command}}]
    if item.get("name") == "apply_patch":
        return [{"id": item["call_id"], "name": "apply_patch", "input": {"command": item["input"]}}]
    return list(item["content"]) if item.get("role") == "assistant" else []
