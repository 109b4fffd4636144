"""The clients that can be connected."""

from afterword.install.claude import ClaudeCode, ClaudeDesktop
from afterword.install.codex import Codex
from afterword.install.cursor import Cursor
from afterword.install.wiring import Client

CLIENTS: dict[str, Client] = {c.name: c for c in (ClaudeCode(), Codex(), Cursor(), ClaudeDesktop())}
