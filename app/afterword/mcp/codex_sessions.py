"""Tells the capture tools whether the Codex session that calls them is kept out."""

from contextlib import suppress
from pathlib import Path

from afterword_hooks.agents.codex import daemon
from afterword_hooks.agents.codex.terminals import home_of, settings_of
from afterword_hooks.config import PREFIX, is_no
from afterword_hooks.rules import keep_out, kept_out


def is_kept_out(thread: str, folder: Path) -> bool:
    """Codex passes a tool's server none of the session's variables, and may run no hook."""
    if thread not in kept_out() and is_no(_settings(thread, folder).get(f"{PREFIX}HOOKS", "")):
        keep_out(thread)
    return thread in kept_out()


def _settings(thread: str, folder: Path) -> dict[str, str]:
    with suppress(OSError):
        if (codex := daemon.host()) and not daemon.is_shared(codex):
            return daemon.settings_in(codex.variables())
        if codex:
            rollouts = home_of(codex).glob("sessions/*/*/*/*.jsonl")
            rollout = next((str(path) for path in rollouts if thread in path.name), None)
            given = {"session_id": thread, "cwd": str(folder), "transcript_path": rollout}
            return settings_of(given, home_of(codex)) or {}
    return {}
