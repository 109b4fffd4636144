"""Decides whether the hooks act in a session at all, and records the turns that must stay out."""

from __future__ import annotations

import time
from pathlib import Path

from afterword_hooks import files
from afterword_hooks.agents.adapter import TURN_END
from afterword_hooks.config import Config
from afterword_hooks.events import Event
from afterword_hooks.rules import headless_mark, keep_out, kept_out, load_rules
from afterword_hooks.spool import Spool


def connected_file(config: Config, client: str) -> Path:
    """This file is made when a client is connected. Older sessions are the user's to import."""
    return config.state / f"{client}.connected"


def admit(config: Config, event: Event, *, afresh: bool = False) -> Spool | None:
    """Registers the session and returns its spool, unless the session is kept out now.

    With `afresh`, git is asked again which project the session's folder belongs to.
    """
    adapter = event.adapter
    if not event.session or adapter.is_duplicate(event):
        return None
    if not config.flag("HOOKS", True):
        keep_out(event.session)
    if adapter.forks_copy_turns and event.session in kept_out():
        # A fork also copies a turn that was interrupted before the hook at its end could run.
        keep_out(event.turn)
    if not config.flag("HEADLESS", False):
        if adapter.is_headless(event):
            if adapter.says_headless_once:
                keep_out(event.session)
            return None
        if adapter.is_headless_in_disguise(event):
            # Only the turn is marked, since a person may resume the session.
            keep_out(event.turn and headless_mark(event.turn))
            return None
    rules = load_rules()
    if event.session in kept_out() or rules.paused_at(time.time()):
        return None
    spool = Spool.of(config, adapter.name, event.session)
    names = spool.project(event.folder, afresh=afresh)
    if rules.refusal(event.folder, names) or rules.ignores(event.roots):
        # An import must still know this folder's project once the folder is deleted.
        spool.register(adapter.name, event.session, None)
        return None
    spool.register(adapter.name, event.session, adapter.transcript(config, event))
    if not (connected := connected_file(config, adapter.name)).exists():
        files.write(connected, b"")
    return spool


def is_withheld(event: Event) -> bool:
    """Whether the event's turn must stay out for good: by its session, or by a pause."""
    is_out = event.session in kept_out() or load_rules().paused_at(time.time())
    return is_out and not event.adapter.is_duplicate(event)


def keep_turns_out(event: Event) -> None:
    """Records the ids of withheld turns, since a fork's copy may lack all else that marks them."""
    if not is_withheld(event):
        return
    from afterword_hooks.transcripts.lines import read_stretches

    is_session_out = event.session in kept_out()
    if (
        (is_session_out or event.kind == TURN_END)
        and event.transcript
        and event.transcript.is_file()
    ):
        reader = event.adapter.reader_class()(event.transcript, event.session)
        with event.adapter.open_transcript(event.transcript, event.session) as file:
            turns = [(stretch.id, stretch.hook_id) for stretch in read_stretches(reader, file)]
        if is_session_out:
            keep_out(*(turn_id for turn_id, _ in turns))
        else:
            keep_out(*(turn_id for turn_id, hook_id in turns[-1:] if hook_id in (None, event.turn)))
