"""The work that a hook leaves to a detached process: it sends new turns, then any missed."""

from __future__ import annotations

import time
from contextlib import suppress
from pathlib import Path

from afterword_hooks import HookError, cues, describe, distilling, files
from afterword_hooks.admission import admit, keep_turns_out
from afterword_hooks.agents.adapter import TURN_END
from afterword_hooks.backlog import fault_file, find_missed
from afterword_hooks.config import Config
from afterword_hooks.events import Event
from afterword_hooks.repository import branch_of
from afterword_hooks.rules import load_rules
from afterword_hooks.sending import Answer, send
from afterword_hooks.server import Conflicting, NotListening, Rejected, Server
from afterword_hooks.spool import Spool, note_answering

_KEPT_SECONDS = 60 * 86_400
# A client may take this long after a turn's end to write its prompt to the transcript.
_FLUSH_SECONDS = 1.0


def run(config: Config, event: Event, size: int, wait_seconds: float) -> None:
    """`size` is the transcript's size when the hook ran. `wait_seconds` lets a server start."""
    try:
        if spool := admit(config, event, afresh=True):
            server = Server(config)
            _wait_for(server, wait_seconds)
            note_answering(config, server)
            answer = Answer(event.answer, event.turn, size) if event.answer else None
            _ship(spool, server, answer, _branch_at_end(event))
            if answer and not answer.placed:
                time.sleep(_FLUSH_SECONDS)
                _ship(spool, server, answer)
            find_missed(config, event)
            catch_up(config, server)
            fault_file(config).unlink(missing_ok=True)
            # The hook of a command that names no file does not ask whether its copy is current.
            with suppress(HookError):
                cues.watched_files(config, server)
            if event.name == event.adapter.end_event:
                distilling.start_in_background(config)
        else:
            keep_turns_out(event)
    except Exception as error:
        files.write_json(fault_file(config), {"at": time.time(), "cause": describe(error)})


def catch_up(config: Config, server: Server) -> None:
    """Sends every session's unsent turns. A fault in one does not hold up the others."""
    for spool in Spool.all(config):
        with suppress(Conflicting, Rejected, OSError):
            if not spool.is_behind():
                _tidy(config, spool)
            elif spool.is_for(server):
                _ship(spool, server)


def _tidy(config: Config, spool: Spool) -> None:
    is_expired = spool.last_used < time.time() - _KEPT_SECONDS
    spool.adapter.tidy(config, spool, is_expired=is_expired)
    if is_expired:
        spool.remove()


def _branch_at_end(event: Event) -> str | None:
    is_wanted = event.kind == TURN_END and event.folder and not event.adapter.records_branch
    return branch_of(Path(event.folder)) if is_wanted else None


def _ship(
    spool: Spool, server: Server, answer: Answer | None = None, branch: str | None = None
) -> None:
    with files.locked(spool.lock):
        # The rules are read under the lock, so a session that was just forgotten is not sent again.
        rules = load_rules()
        if not rules.paused_at(time.time()):
            send(spool, server, rules, answer, branch)


def _wait_for(server: Server, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(NotListening):
            return server.check()
        time.sleep(0.5)
    return server.check()
