"""The hooks that the client waits for: the board at a session's start, and recall on a prompt."""

from __future__ import annotations

import re
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from afterword_hooks import HookError, commands, cues, describe, files
from afterword_hooks.admission import admit
from afterword_hooks.backlog import fault_file, has_unsent_turns
from afterword_hooks.config import Config
from afterword_hooks.detach import hand_over
from afterword_hooks.events import Event, Reply
from afterword_hooks.launcher import Starting, ensure_listening
from afterword_hooks.repository import branch_of
from afterword_hooks.rules import load_rules
from afterword_hooks.server import Server
from afterword_hooks.spool import Spool

# A warm start takes a few seconds. The first one downloads, and goes on in the background.
_START_SECONDS = 10.0
_FIRST_START_SECONDS = 600
# The board waits this long for turns that were missed, so that it can show them.
_CATCH_UP_SECONDS = 2.0
_PROMPT_SECONDS = 1.5
_QUERY_CHARS = 4_000
# An item that the board shortened may still be given whole, on a prompt.
_SHOWN_WHOLE = re.compile(r"^- ([a-z]:\d+) [^…\n]*(?:\n  [^…\n]*)*$(?!\n  )", re.MULTILINE)


def session_start(config: Config, event: Event) -> Reply:
    if not (spool := admit(config, event, afresh=True)):
        if load_rules().paused_at(time.time()) and not event.adapter.is_duplicate(event):
            return Reply(notice="afterword is paused. `afterword resume` ends that.")
        if event.adapter.forks_copy_turns and event.is_resumed:
            # The detached process notes the turns of a session that is kept out from now on.
            hand_over(event.adapter.name, event.payload)
        return Reply()
    if event.adapter.may_skip_start:
        spool.note("started", [event.name])
    notice = event.adapter.on_session_start(spool)
    server, started = Server(config), time.time()
    try:
        ensure_listening(config, server, _START_SECONDS)
    except Starting as error:
        hand_over(event.adapter.name, event.payload, _FIRST_START_SECONDS)
        return Reply(notice=f"afterword: {error}")
    if is_behind := has_unsent_turns(config, event, server):
        with suppress(subprocess.TimeoutExpired):
            hand_over(event.adapter.name, event.payload).wait(_CATCH_UP_SECONDS)
    board = server.get(
        "/context",
        spool.project(event.folder, afresh=False) and cues.project_at(spool, event.folder),
        branch=event.folder and branch_of(Path(event.folder)),
        directory=event.folder,
        exclude_session=event.session,
        compacted=(event.is_compacted and bool(event.session)) or None,
        max_items=config.text("BOARD_ITEMS"),
        max_tokens=config.text("BOARD_TOKENS"),
    ).decode(errors="replace")
    if not is_behind:
        hand_over(event.adapter.name, event.payload)
    spool.note("shown", _SHOWN_WHOLE.findall(board))
    receipt = cues.receipt(server, spool, event, board)
    if (fault := files.read_json(fault_file(config))).get("at", 0) >= started:
        failure = failure_reply(HookError(fault["cause"]))
        return Reply(f"{failure.context}\n\n{board}".strip(), failure.notice, receipt)
    return Reply(board, notice, receipt)


def failure_reply(error: Exception) -> Reply:
    """The agent is told too, since not every client shows a notice."""
    line = f"afterword is not capturing. {describe(error)[:400]}"
    return Reply(line, line)


def is_command(event: Event) -> bool:
    return event.adapter.command_in(event.adapter.typed_text(event.prompt)) is not None


def has_missed_start(config: Config, event: Event) -> bool:
    if not event.adapter.may_skip_start:
        return False
    return not Spool.of(config, event.adapter.name, event.session).noted("started")


def first_prompt(config: Config, event: Event) -> Reply:
    """Gives the board with the prompt's own context, in a session whose start ran no hook."""
    if not admit(config, event):
        return Reply()
    start = session_start(config, event)
    with suppress(HookError):
        # The board holds the reminders that are due.
        if (spool := admit(config, event)) and (recalled := recalled_for(config, spool, event)):
            return start._replace(context=f"{start.context}\n\n{recalled}".strip())
    return start


def prompt_submit(config: Config, event: Event) -> Reply:
    prompt = event.adapter.typed_text(event.prompt)
    if (command := event.adapter.command_in(prompt)) is not None:
        return (
            Reply() if event.adapter.is_duplicate(event) else commands.run(config, event, command)
        )
    spool = admit(config, event)
    if not spool:
        return Reply()
    server = Server(config)
    due = cues.due(server, spool, event)
    recalled = recalled_for(config, spool, event)
    receipt = cues.receipt(server, spool, event, due) if due else None
    return Reply("\n\n".join(filter(None, (due, recalled))), receipt=receipt)


def prompt_seconds(config: Config) -> float:
    """Returns how long a prompt may wait for its context."""
    return config.number("PROMPT_RECALL_SECONDS", _PROMPT_SECONDS)


def recalled_for(config: Config, spool: Spool, event: Event, *, marks_shown: bool = True) -> str:
    prompt = event.adapter.typed_text(event.prompt)
    if not (prompt and config.flag("PROMPT_RECALL", True)):
        return ""
    reply = Server(config).post(
        "/api/recall/prompt",
        spool.project(event.folder, afresh=False) or [event.folder],
        prompt=prompt[:_QUERY_CHARS],
        exclude_session=event.session,
        exclude_ids=spool.lately_shown(),
    )
    if marks_shown:
        spool.note("shown", (result["id"] for result in reply["results"]))
    return str(reply["context"])
