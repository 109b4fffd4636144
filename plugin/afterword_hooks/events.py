"""A hook's input and its reply, each in one form for all clients."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from afterword_hooks.agents.adapter import Adapter
from afterword_hooks.files import Json, listed, string

# A client may swap a longer context for a preview. It counts in UTF-16 code units.
_MOST_CHARS = 9_900


class Event:
    def __init__(self, adapter: Adapter, payload: Json) -> None:
        """`payload` has been through the adapter's `prepare`."""
        self.adapter = adapter
        self.payload = payload
        self.name = string(payload, "hook_event_name") or ""
        self.kind = adapter.kind_of(self.name)
        self.session = string(payload, "session_id") or ""
        self.is_resumed = payload.get("source") == "resume"
        self.is_compacted = payload.get("source") == "compact"
        self.prompt = string(payload, "prompt") or ""
        self.answer = string(payload, "last_assistant_message")
        self.turn = string(payload, "prompt_id") or string(payload, "turn_id")
        transcript = string(payload, "transcript_path")
        self.transcript = Path(transcript).expanduser() if transcript else None
        roots = listed(payload.get("workspace_roots"))
        self.roots = [root for root in roots if isinstance(root, str)]
        self.folder = next(iter(self.roots), string(payload, "cwd") or "")


class Reply(NamedTuple):
    context: str = ""
    """The text for the agent."""
    notice: str = ""
    """The text for the user."""
    receipt: Callable[[], object] | None = None
    """A call that tells the server that the client has received the context."""
    ends_prompt: bool = False
    """Whether the notice answers the prompt, which then never reaches the agent."""

    def clipped_context(self) -> str:
        encoded = self.context.encode("utf-16-le", "replace")
        return encoded[: 2 * _MOST_CHARS].decode("utf-16-le", "ignore")
