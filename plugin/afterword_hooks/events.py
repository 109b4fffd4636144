"""A hook's input, in one form for all clients.

A hook's output, in each client's form."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from afterword_hooks.files import Json, string


class Event:
    def __init__(self, client: str, given: Json) -> None:
        self.client = client
        self.given = given
        self.name = string(given, "hook_event_name") or ""
        self.session = string(given, "conversation_id") or string(given, "session_id") or ""
        self.prompt = string(given, "prompt") or ""
        self.answer = string(given, "last_assistant_message")
        self.turn = string(given, "prompt_id") or string(given, "turn_id")
        transcript = string(given, "transcript_path")
        self.transcript = Path(transcript).expanduser() if transcript else None
        self.roots = _roots(given.get("workspace_roots"))
        self.folder = next(iter(self.roots), string(given, "cwd") or "")


def _roots(given: object) -> list[str]:
    """Of Cursor's workspace. On Windows it writes them as /c:/…"""
    roots = [root for root in given if isinstance(root, str)] if isinstance(given, list) else []
    return [re.sub(r"^/(?=\w:)", "", root) for root in roots] if sys.platform == "win32" else roots


# Claude Code swaps a longer text for a preview.
_MOST_CHARS = 9_900


class Speech(NamedTuple):
    context: str = ""
    """For the agent."""
    notice: str = ""
    """For the user."""
    receipt: Callable[[], object] | None = None
    """It tells the server that the client has the context."""
    ends_prompt: bool = False
    """The notice answers the prompt, which then never reaches the agent."""

    def output(self, client: str, event: str) -> dict[str, Any]:
        context = self.context.encode("utf-16-le", "replace")[: 2 * _MOST_CHARS]
        text = context.decode("utf-16-le", "ignore")
        if client == "cursor":
            if event == "beforeSubmitPrompt":
                return {"continue": True}
            return {"additional_context": text} if text else {}
        if self.ends_prompt:
            return {"decision": "block", "reason": self.notice}
        output: dict[str, Any] = {"systemMessage": self.notice} if self.notice else {}
        if text:
            output["hookSpecificOutput"] = {"hookEventName": event, "additionalContext": text}
        return output
