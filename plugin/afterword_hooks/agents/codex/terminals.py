"""Works out which of the running `codex` commands holds a session of the shared daemon."""

from __future__ import annotations

import os
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from afterword_hooks import files, processes
from afterword_hooks.agents.codex.daemon import IN_DOUBT, host, is_codex, is_shared, settings_in
from afterword_hooks.config import PREFIX, config_folder, is_no
from afterword_hooks.files import Json, string
from afterword_hooks.rules import keep_out, kept_out

# With any of these words, the command is no terminal of the daemon's.
_STANDALONE_WORDS = {
    *("app-server", "exec", "e", "review", "exec-server", "mcp-server", "mcp", "sandbox", "login"),
    *("--no-daemon", "--oss", "--profile", "-p", "--dangerously-bypass-hook-trust"),
}
# Codex names a file in each of these after a thread as soon as it opens one.
_THREAD_FOLDERS = ("thread-writer-locks", "tui-thread-reference-capabilities")
_TIMED_UUID = re.compile(r"([0-9a-f]{8})-([0-9a-f]{4})-7")
# A terminal opens its first thread within this time, unless it waits for an answer to a question.
_OPENING_SECONDS = 30
_KEPT_SECONDS = 60 * 86_400
_HEADER_BYTES = 2**20


class Terminal(NamedTuple):
    started: float
    pid: int
    words: list[str]
    folder: str
    settings: dict[str, str]


def settings_of(payload: Json, home: Path) -> dict[str, str] | None:
    """Returns the `AFTERWORD_*` variables of a hook's session, or None if they are lost.

    Where several terminals may hold it, only the variables that they all share are its own.
    Their values can be secrets, so they are read from the process each time. `home` is Codex's.
    """
    session = string(payload, "session_id") or ""
    path = config_folder() / "codex-terminals" / files.digest(session)
    known = files.read_json(path)
    begins = payload.get("hook_event_name") == "SessionStart" and payload.get("source") != "compact"
    if known and not begins and not known["names"]:
        return {IN_DOUBT: known["doubted"]} if known["doubted"] else {}
    terminals = _terminals(home)
    if begins or not known:
        known = _remember(path, _holders(payload, session, terminals, home))
    settings = {IN_DOUBT: known["doubted"]} if known["doubted"] else {}
    for terminal in terminals:
        shared = {name: terminal.settings.get(name, "") for name in known["names"]}
        if terminal.pid in known["pids"] and all(shared.values()):
            return settings | shared
    return None if known["names"] else settings


def is_kept_out(thread: str, folder: Path) -> bool:
    """Whether the session that calls an MCP tool is kept out.

    Codex passes an MCP server none of the session's variables, and may run no hook.
    """
    if thread not in kept_out() and is_no(
        _caller_settings(thread, folder).get(f"{PREFIX}HOOKS", "")
    ):
        keep_out(thread)
    return thread in kept_out()


def _caller_settings(thread: str, folder: Path) -> dict[str, str]:
    with suppress(OSError):
        if (codex := host()) and not is_shared(codex):
            return settings_in(codex.variables())
        if codex:
            rollouts = home_of(codex).glob("sessions/*/*/*/*.jsonl")
            rollout = next((str(path) for path in rollouts if thread in path.name), None)
            payload = {"session_id": thread, "cwd": str(folder), "transcript_path": rollout}
            return settings_of(payload, home_of(codex)) or {}
    return {}


def home_of(codex: processes.Process) -> Path:
    """Returns the folder of this Codex process's files. Each such folder has one daemon."""
    variables = codex.variables()
    home = variables.get("CODEX_HOME") or Path(variables.get("HOME", ""), ".codex")
    return Path(codex.folder(), home).resolve()


def _remember(path: Path, holders: list[Terminal]) -> Json:
    names = {name for holder in holders for name in holder.settings}
    shared = {name for name in names if len({holder.settings.get(name) for holder in holders}) == 1}
    known = {
        "pids": [holder.pid for holder in holders],
        "names": sorted(shared),
        "doubted": ", ".join(sorted(names - shared)),
    }
    files.write_json(path, known)
    for other in path.parent.iterdir():
        if files.modified(other) < time.time() - _KEPT_SECONDS:
            other.unlink(missing_ok=True)
    return known


def _holders(payload: Json, session: str, terminals: list[Terminal], home: Path) -> list[Terminal]:
    """Lists the terminals that may hold the session: none, if an application opened it."""
    if resuming := [terminal for terminal in terminals if {"resume", session} <= {*terminal.words}]:
        return resuming
    folder = os.path.realpath(string(payload, "cwd") or os.sep)
    opened = _opened_at(session)
    if payload.get("source") == "resume" or not opened:
        # Any terminal can resume any session, and so can an application.
        is_likely = any(
            "resume" in terminal.words or terminal.folder == folder for terminal in terminals
        )
        return terminals if is_likely else []
    if _originator(string(payload, "transcript_path")) not in (None, "codex-tui"):
        return []
    earlier = [terminal for terminal in terminals if terminal.started <= opened]
    nearby = [
        terminal
        for terminal in earlier
        if terminal.folder == folder or "--worktree" in terminal.words
    ]
    # Once it has started, a terminal can open a thread in any folder.
    return nearby[-1:] if nearby and _is_first_thread(opened, nearby, home) else earlier


def _is_first_thread(opened: float, nearby: list[Terminal], home: Path) -> bool:
    """Whether the newest terminal in the thread's folder opened it as that terminal started."""
    newest = nearby[-1]
    names = (path.name for name in _THREAD_FOLDERS for path in (home / name).glob("*"))
    before = max((moment for name in names if (moment := _opened_at(name)) < opened), default=0)
    is_soon = opened - newest.started < _OPENING_SECONDS
    if not nearby[1:]:
        return is_soon or 0 < before < newest.started
    # The terminal before it had opened its own by then, and nobody has opened one since.
    return is_soon and nearby[-2].started <= before < newest.started


def _opened_at(thread: str) -> float:
    """Reads from a thread's id the time when it was opened, or 0 if the id holds no time."""
    found = _TIMED_UUID.match(thread)
    return int(found[1] + found[2], 16) / 1000 if found else 0


def _originator(transcript: str | None) -> str | None:
    with suppress(OSError), open(transcript or "", "rb") as file:
        return string(files.parse_json(file.readline(_HEADER_BYTES)).get("payload"), "originator")
    return None


def _terminals(home: Path) -> list[Terminal]:
    """Lists the terminals of the daemon of this folder, the oldest first."""
    found = []
    for process in filter(is_codex, processes.running()):
        if _STANDALONE_WORDS.isdisjoint(process.words):
            # The process may end while it is read.
            with suppress(OSError):
                if home_of(process) == home:
                    folder = os.path.realpath(Path(process.folder(), _named_folder(process.words)))
                    settings = settings_in(process.variables())
                    found.append(
                        Terminal(process.started(), process.pid, process.words, folder, settings)
                    )
    return sorted(found)


def _named_folder(words: list[str]) -> str:
    for word, following in zip(words, [*words[1:], ""]):
        if option := re.fullmatch(r"(?:-C|--cd)=?(.*)", word):
            return option[1] or following
    return ""
