"""Decides whether the hooks act in a session at all."""

from __future__ import annotations

import os
import time
from pathlib import Path

from afterword_hooks import files
from afterword_hooks.agents import READERS
from afterword_hooks.agents.claude_code import reader as claude_code_reader
from afterword_hooks.agents.codex.reader import CodexReader
from afterword_hooks.agents.cursor.journal import journal_of
from afterword_hooks.agents.cursor.reader import words_of
from afterword_hooks.config import Config
from afterword_hooks.events import Event
from afterword_hooks.places import plugin_is_enabled
from afterword_hooks.rules import keep_out, kept_out, load_rules
from afterword_hooks.spool import Spool
from afterword_hooks.transcripts.lines import read_head, read_stretches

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
    if not config.flag("HOOKS", True):
        keep_out(event.session)
    if event.client == "codex" and event.session in kept_out():
        # A fork copies a turn with its id, even one that was interrupted before any Stop hook.
        keep_out(event.turn)
    if _is_headless(event) and not config.flag("HEADLESS", False):
        if event.client == "cursor":
            # Only its first hook says so.
            keep_out(event.session)
        return None
    rules = load_rules()
    if event.session in kept_out() or rules.paused_at(time.time()):
        return None
    spool = Spool.of(config, event.client, event.session)
    names = spool.project(event.folder, afresh=afresh)
    if rules.refusal(event.folder, names) or rules.ignores(event.roots):
        # So that an import still knows whose folder this was, once it is deleted.
        spool.register(event.client, event.session, None)
        return None
    is_cursor = event.client == "cursor"
    transcript = journal_of(config, event.session) if is_cursor else event.transcript
    spool.register(event.client, event.session, transcript)
    if not (connected := connected_file(config, event.client)).exists():
        files.write(connected, b"")
    return spool


def keep_turns_out(event: Event) -> None:
    """For a session that was not admitted. A copy of a turn may lack all else that marks it."""
    is_out = event.session in kept_out()
    if not (is_out or load_rules().paused_at(time.time())) or is_doubled(event):
        return
    if event.name == "beforeSubmitPrompt":
        keep_out(words_of(event.session, event.prompt))
    elif (is_out or event.name == "Stop") and event.transcript and event.transcript.is_file():
        reader = READERS[event.client](event.transcript, event.session)
        with event.transcript.open("rb") as file:
            turns = [(own.id, own.hook_id) for own in read_stretches(reader, file)]
        if not is_out:
            turns = [own for own in turns[-1:] if own[1] in (None, event.turn)]
        keep_out(*(name for name, _ in turns))


def _is_headless(event: Event) -> bool:
    if event.client == "claude-code":
        return claude_code_reader.is_headless(os.environ.get("CLAUDE_CODE_ENTRYPOINT"))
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
