"""Finds out whether turns wait to be sent, and why. It loads no reader unless it must."""

from __future__ import annotations

import time
from pathlib import Path

from afterword_hooks import files
from afterword_hooks.admission import connected_file
from afterword_hooks.config import Config
from afterword_hooks.events import Event
from afterword_hooks.rules import rules_file
from afterword_hooks.server import Server
from afterword_hooks.spool import Spool, speaks_for_others

# A client may delete a transcript after 30 days.
_LOOKED_FOR_SECONDS = 30 * 86_400


def fault_file(config: Config) -> Path:
    """This file holds the cause of the last failure, until a later attempt succeeds."""
    return config.state / "fault.json"


def has_unsent_turns(config: Config, event: Event, server: Server) -> bool:
    """In doubt there are some, since the background work then reports the fault."""
    try:
        find_missed(config, event)
        return any(spool.is_behind() and spool.is_for(server) for spool in Spool.all(config))
    except Exception:
        return True


def find_missed(config: Config, event: Event) -> None:
    """Registers the sessions beside this one in which no hook ran.

    A session from before the rules last changed may have been kept out by the earlier ones.
    """
    if not event.transcript or not speaks_for_others(config):
        return
    adapter = event.adapter
    connected = files.modified(connected_file(config, adapter.name)) or time.time()
    since = max(connected, files.modified(rules_file()), time.time() - _LOOKED_FOR_SECONDS)
    known = {spool.metadata.get("transcript") for spool in Spool.all(config)}
    for path in adapter.sibling_transcripts(event.transcript):
        is_new = files.modified(path) >= since and str(path) not in known
        if is_new and adapter.was_used_since(path, since):
            from afterword_hooks.transcripts.lines import read_head

            reader = adapter.reader_class()(path)
            with path.open("rb") as file:
                read_head(reader, file)
            session = reader.session or path.stem
            if not (spool := Spool.of(config, adapter.name, session)).metadata:
                spool.register(adapter.name, session, path, was_missed=True)
