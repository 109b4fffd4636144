"""The clients that can be connected."""

from afterword.install.agents.claude_code import ClaudeCode, ClaudeDesktop
from afterword.install.agents.codex import Codex
from afterword.install.agents.cursor import Cursor
from afterword.install.wiring import Client

CLIENTS: dict[str, Client] = {c.name: c for c in (ClaudeCode(), Codex(), Cursor(), ClaudeDesktop())}
