"""A hook's input, in one form for all clients."""

from __future__ import annotations

import re
import sys
from pathlib import Path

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
