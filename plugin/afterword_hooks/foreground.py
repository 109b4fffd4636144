"""The hooks that the client waits for: the board, and recall on a prompt."""

from __future__ import annotations

import os
import re
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from afterword_hooks import HookError, commands, cue_filter, cues, describe, files
from afterword_hooks.admission import admit, is_doubled, keep_turns_out
from afterword_hooks.agents.claude_code import speech
from afterword_hooks.agents.claude_code.reader import OWN_COMMAND
from afterword_hooks.agents.codex.daemon import IN_DOUBT
from afterword_hooks.agents.cursor import journal
from afterword_hooks.background import fault_file
from afterword_hooks.config import Config
from afterword_hooks.detach import hand_over
from afterword_hooks.events import Event, Speech
from afterword_hooks.launcher import Starting, ensure_listening
from afterword_hooks.repository import branch_of
from afterword_hooks.rules import load_rules
from afterword_hooks.server import Server
from afterword_hooks.spool import Spool

# A warm start takes a few seconds. The first one downloads, and goes on in the background.
_START_SECONDS = 10.0
_FIRST_START_SECONDS = 600
# So that the board shows turns which were missed.
_CATCH_UP_SECONDS = 2.0
_QUERY_CHARS = 4_000
# Codex refuses a slash command that it does not know, so these are typed without the slash.
_CODEX_COMMANDS = ("afterword:forget-session", "afterword:status")
# An item that the board shortened may still be given whole, on a prompt.
_SHOWN_WHOLE = re.compile(r"^- ([a-z]:\d+) [^…\n]*(?:\n  [^…\n]*)*$(?!\n  )", re.MULTILINE)


def session_start(config: Config, event: Event) -> Speech:
    if not (spool := admit(config, event, afresh=True)):
        if load_rules().paused_at(time.time()) and not is_doubled(event):
            return Speech(notice="afterword is paused. `afterword resume` ends that.")
        if event.client == "codex" and event.given.get("source") == "resume":
            # The detached process notes the turns of a session that is kept out from now on.
            hand_over(event.client, event.given)
        return Speech()
    if event.client == "cursor":
        spool.note("said", [journal.FROM_THE_START])
    server, started = Server(config), time.time()
    try:
        ensure_listening(config, server, _START_SECONDS)
    except Starting as error:
        hand_over(event.client, event.given, _FIRST_START_SECONDS)
        return Speech(notice=f"afterword: {error}")
    with suppress(subprocess.TimeoutExpired):
        hand_over(event.client, event.given).wait(_CATCH_UP_SECONDS)
    board = server.get(
        "/context",
        spool.project(event.folder, afresh=False) and cues.project_at(spool, event.folder),
        branch=event.folder and branch_of(Path(event.folder)),
        directory=event.folder,
        exclude_session=event.session,
        max_items=config.text("BOARD_ITEMS"),
        max_tokens=config.text("BOARD_TOKENS"),
    ).decode(errors="replace")
    spool.note("shown", _SHOWN_WHOLE.findall(board))
    receipt = cues.receipt(server, spool, event, board)
    if (fault := files.read_json(fault_file(config))).get("at", 0) >= started:
        line = broken(HookError(fault["cause"]))
        return Speech(f"{line.context}\n\n{board}".strip(), line.notice, receipt)
    return Speech(board, _doubt(), receipt)


def _doubt() -> str:
    names = os.environ.get(IN_DOUBT)
    notice = (
        f"afterword is capturing this session without {names}, because Codex does not say which "
        f"of your terminals it is in. Send `{_CODEX_COMMANDS[0]}` to keep it out."
    )
    return notice if names else ""


def broken(error: Exception) -> Speech:
    """For the agent too, since not every client shows a notice."""
    line = f"afterword is not capturing. {describe(error)[:400]}"
    return Speech(line, line)


def is_command(event: Event) -> bool:
    prompt = speech.text_of(event.prompt)
    return prompt.startswith(OWN_COMMAND) or (event.client == "codex" and prompt in _CODEX_COMMANDS)


def prompt_submit(config: Config, event: Event) -> Speech:
    prompt = speech.text_of(event.prompt)
    if is_command(event):
        command = f"/{prompt.removeprefix('/')}"
        return Speech() if is_doubled(event) else commands.run(config, event, command)
    spool = admit(config, event)
    if not spool:
        return Speech()
    server = Server(config)
    due = cues.due(server, spool, event)
    is_wanted = prompt and speech.is_human(prompt) and config.flag("PROMPT_RECALL", True)
    recalled = _recalled(server, spool, event, prompt) if is_wanted else ""
    receipt = cues.receipt(server, spool, event, due) if due else None
    return Speech("\n\n".join(filter(None, (due, recalled))), receipt=receipt)


def _recalled(server: Server, spool: Spool, event: Event, prompt: str) -> str:
    reply = server.post(
        "/api/recall/prompt",
        spool.project(event.folder, afresh=False) or [event.folder],
        prompt=prompt[:_QUERY_CHARS],
        exclude_session=event.session,
        exclude_ids=spool.lately_shown(),
    )
    spool.note("shown", (result["id"] for result in reply["results"]))
    return str(reply["context"])


def cursor_event(config: Config, event: Event) -> Speech:
    if spool := admit(config, event):
        journal.write_down(config, spool, event)
        if event.name in (*journal.ENDING_EVENTS, "preCompact", "afterAgentResponse"):
            hand_over(event.client, event.given)
        elif event.name == "postToolUse" and cue_filter.may_match(event.client, event.given):
            return cues.after_tool(config, event)
    elif event.name == "beforeSubmitPrompt":
        keep_turns_out(event)
        journal.break_off(config, event)
    return Speech()
