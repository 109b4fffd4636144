"""A hook's output, in each client's form."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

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
