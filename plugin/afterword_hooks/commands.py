"""Runs the slash commands that need no model: status, pause, resume, forget-session and import.

They run in the prompt's hook, which has the plugin's settings, needs no shell, and runs only for
what the user typed.
"""

from __future__ import annotations

import os
import re
import shlex
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from afterword_hooks import COMMAND_PREFIX, HookError, files
from afterword_hooks.config import Config
from afterword_hooks.detach import detach, hand_over
from afterword_hooks.events import Event, Reply
from afterword_hooks.launcher import afterword_command
from afterword_hooks.repository import project_names
from afterword_hooks.rules import changing_rules, keep_out, kept_out, load_rules
from afterword_hooks.server import Server
from afterword_hooks.spool import Spool

_DURATION = re.compile(r" *(\d{1,5}(?:\.\d+)?) ?([mhd])(?:in(?:ute)?s?|(?:ou)?rs?|ays?)?")
_UNIT_SECONDS = {"m": 60, "h": 3600, "d": 86_400}
_PLAN_SECONDS = 20


def run(config: Config, event: Event, command: str) -> Reply:
    """`command` is the name and the arguments, without the prefix."""
    name, *rest = command.split(maxsplit=1) or [""]
    if name not in _COMMANDS:
        return Reply()
    try:
        result = _COMMANDS[name](config, event, "".join(rest))
    except (HookError, OSError) as error:
        result = f"It failed. {error}"
    if event.adapter.commands_end_prompt:
        return Reply(notice=result, ends_prompt=True)
    return Reply(f"The result of {COMMAND_PREFIX}{name}:\n{result}")


def pause(duration: str = "") -> str:
    duration = duration.strip().lower().removeprefix("for ")
    if _DURATION.sub("", duration):
        raise HookError("Nothing is paused: give a duration such as 30m, 2h or 1d, or none.")
    seconds = sum(
        float(amount) * _UNIT_SECONDS[unit] for amount, unit in _DURATION.findall(duration)
    )
    now = time.time()
    until = now + seconds if duration else None
    with changing_rules() as rules:
        rules.pause(now, until)
    end = time.strftime("%Y-%m-%d %H:%M", time.localtime(until)) if until else "you resume it"
    return f"Capture is paused in every client until {end}. What is said until then stays out."


def resume() -> str:
    now = time.time()
    if not load_rules().paused_at(now):
        return "Capture was not paused."
    with changing_rules() as rules:
        rules.resume(now)
    return "Capture is on again."


def _status(config: Config, event: Event, _: str) -> str:
    rules, server, names = load_rules(), Server(config), project_names(Path(event.folder))
    refusal = rules.refusal(event.folder, names)
    if not refusal and rules.paused_at(time.time()):
        refusal = "paused"
    elif not refusal and event.session in kept_out():
        refusal = "this session is kept out"
    lines = [
        f"Capture: off ({refusal})" if refusal else "Capture: on",
        f"Project: {next(iter(names), event.folder)}",
    ]
    try:
        status = files.parse_json(server.get("/api/status"))
    except HookError as error:
        return "\n".join([*lines, f"Server: {error}"])
    counts = ", ".join(f"{count} {kind}" for kind, count in status["memories"].items())
    lines += [
        f"Server: {server.url}, version {status['version']}, {status['retrieval_mode']} recall",
        f"Memories: {counts or 'none'}",
        f"Jobs: {status['pending_jobs']} pending, {status['failed_jobs']} failed",
    ]
    return "\n".join(lines)


def _forget_session(config: Config, event: Event, _: str) -> str:
    keep_out(event.session)
    if event.adapter.forks_copy_turns:
        # No hook follows this prompt, and a fork would copy the earlier turns.
        hand_over(event.adapter.name, event.payload)
    try:
        # The lock waits for turns that are on their way to the server.
        with files.locked(Spool.of(config, event.adapter.name, event.session).lock):
            reply = Server(config).post("/forget/session", session_id=event.session, project="*")
    except HookError as error:
        raise HookError(
            f"No more of this session is captured, but nothing was forgotten yet. {error} Then "
            "run this command again."
        ) from None
    summary = f"Forgot {reply['forgotten']} memories of this session. No more of it is captured."
    revived = [
        f"Current again: {memory['id']} {memory['text']}"
        for memory in reply.get("current_again", [])
    ]
    return "\n".join(filter(None, (summary, *revived, reply.get("hint"))))


def _import(config: Config, event: Event, arguments: str) -> str:
    if not (command := afterword_command(config)):
        raise HookError("Importing needs the `afterword` command; install it as the README says.")
    try:
        words = shlex.split(arguments, posix=os.name != "nt")
    except ValueError:
        raise HookError("A quotation mark is not closed.") from None
    agreed = [word for word in words if word.lower() in ("yes", "--yes", "-y")]
    command += ["import", *(os.path.expanduser(word) for word in words if word not in agreed)]
    folder = event.folder if os.path.isdir(event.folder) else os.path.expanduser("~")
    if agreed:
        config.make_home()
        config.state.mkdir(exist_ok=True)
        with (log := config.state / "import.log").open("wb") as output:
            detach([*command, "--yes"], output=output, folder=folder)
        return f"The import is running in the background. Its report will be in {log}."
    try:
        plan = subprocess.run(
            [*command, "--dry-run"],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=_PLAN_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise HookError("There is much to read. Run `afterword import` in a terminal.") from None
    printed = plan.stdout.decode(errors="replace").strip()
    if plan.returncode:
        raise HookError(printed)
    again = " ".join(filter(None, (f"{COMMAND_PREFIX}import", arguments, "yes")))
    return f"{printed}\nNothing is imported yet. `{again}` starts it."


_COMMANDS: dict[str, Callable[[Config, Event, str], str]] = {
    "status": _status,
    "pause": lambda _, __, duration: pause(duration),
    "resume": lambda *_: resume(),
    "forget-session": _forget_session,
    "import": _import,
}
