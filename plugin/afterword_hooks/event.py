"""A hook's input, in one form for all clients."""

from __future__ import annotations

import re
import sys
from pathlib import Path

from afterword_hooks.files import Json
from afterword_hooks.speech import string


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
        self.folder = _workspace(given) or string(given, "cwd") or ""


def _workspace(given: Json) -> str | None:
    roots = given.get("workspace_roots")
    if not (isinstance(roots, list) and roots and isinstance(roots[0], str)):
        return None
    return re.sub(r"^/(?=\w:)", "", roots[0]) if sys.platform == "win32" else roots[0]
