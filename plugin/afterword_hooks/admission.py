"""Decides whether the hooks act in a session at all."""

from __future__ import annotations

import os
import time
from pathlib import Path

from afterword_hooks import files
from afterword_hooks.config import Config
from afterword_hooks.event import Event
from afterword_hooks.journal import journal_of
from afterword_hooks.places import plugin_is_enabled
from afterword_hooks.readers import claude_code
from afterword_hooks.readers.codex import CodexReader
from afterword_hooks.readers.lines import read_head
from afterword_hooks.rules import keep_out, load_rules
from afterword_hooks.spool import Spool

FROM_SETTINGS = "AFTERWORD_FROM_SETTINGS"
"""Set for the hooks that `afterword install` wrote."""


def connected_file(config: Config, client: str) -> Path:
    """Made when a client is connected. What is older is the user's to import, or not."""
    return config.state / f"{client}.connected"


def is_doubled(event: Event) -> bool:
    """Cursor runs Claude Code's hooks too, and Claude Code both the plugin's and its settings'."""
    if event.client != "claude-code":
        return False
    project = Path(os.environ.get("CLAUDE_PROJECT_DIR") or event.folder)
    from_settings = FROM_SETTINGS in os.environ
    return "cursor_version" in event.given or (from_settings and plugin_is_enabled(project))


def admit(config: Config, event: Event, *, afresh: bool = False) -> Spool | None:
    """The session's spool, registered, unless the session is kept out now."""
    if not event.session or is_doubled(event):
        return None
    if _is_headless(event) and not config.flag("HEADLESS", False):
        if event.client == "cursor":
            # Only its first hook says so.
            keep_out(event.session)
        return None
    if not config.flag("HOOKS", True):
        keep_out(event.session)
    rules = load_rules()
    spool = Spool.of(config, event.client, event.session)
    if (
        event.session in rules.sessions
        or rules.paused_at(time.time())
        or rules.refusal(event.folder, spool.project(event.folder, afresh=afresh))
    ):
        return None
    is_cursor = event.client == "cursor"
    transcript = journal_of(config, event.session) if is_cursor else event.transcript
    spool.register(event.client, event.session, transcript)
    if not (connected := connected_file(config, event.client)).exists():
        files.write(connected, b"")
    return spool


def _is_headless(event: Event) -> bool:
    if event.client == "claude-code":
        return claude_code.is_headless(os.environ.get("CLAUDE_CODE_ENTRYPOINT"))
    if event.client == "cursor":
        return event.given.get("is_background_agent") is True
    if not event.transcript:
        # Only `codex exec --ephemeral` keeps none.
        return True
    reader = CodexReader()
    if event.transcript.is_file():
        with event.transcript.open("rb") as file:
            read_head(reader, file)
    return reader.headless or reader.is_subagent
