"""Tells the human's words from the harness's. The hooks need the same rules, and so hold them."""

from afterword_hooks.agents.claude_code.speech import (
    is_human,
    notified_report,
    slash_command,
    text_of,
)
from afterword_hooks.files import string
from afterword_hooks.transcripts.blocks import between, blocks_of
from afterword_hooks.transcripts.blocks import joined_text as reply_of

__all__ = [
    "between",
    "blocks_of",
    "is_human",
    "notified_report",
    "reply_of",
    "slash_command",
    "string",
    "text_of",
]
