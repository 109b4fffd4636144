"""Gives a Codex session its own settings, in place of those of the daemon that hosts it.

Codex's terminals share one daemon, which runs every hook in the environment of whichever terminal
started it. A hook's input does not name its terminal, so that is worked out once and remembered.
"""

from __future__ import annotations

import os

from afterword_hooks import processes
from afterword_hooks.config import PREFIX

IN_DOUBT = f"{PREFIX}TERMINAL_IN_DOUBT"
"""This variable lists the settings that differ among the terminals that may hold the session."""


def host() -> processes.Process | None:
    """Finds the Codex process that this one runs under."""
    return next(filter(is_codex, processes.ancestors()), None)


def is_codex(process: processes.Process) -> bool:
    """A release's binary may be named after its platform, as `codex-aarch64-apple-darwin` is."""
    return process.program == "codex" or process.program.startswith(("codex-x86", "codex-aarch"))


def is_shared(process: processes.Process) -> bool:
    """An app server on standard input serves only the program that chose its environment."""
    listens = any("unix://" in word or "ws://" in word for word in process.words)
    return "app-server" in process.words and (listens or "--managed-daemon" in process.words)


def settings_in(variables: dict[str, str]) -> dict[str, str]:
    upper = {name.upper(): value for name, value in variables.items() if value}
    return {name: value for name, value in upper.items() if name.startswith(PREFIX)}


def adopt_settings(payload: dict[str, object]) -> bool:
    """Under the daemon, swaps its `AFTERWORD_*` variables for those of the session's terminal.

    Returns False if that terminal had some and has gone. The hook must then do nothing, since it
    could send the session to the wrong server. A later hook sends what is left.
    """
    if not ((codex := host()) and is_shared(codex)):
        return True
    from afterword_hooks.agents.codex.terminals import home_of, settings_of

    for name in [name for name in os.environ if name.upper().startswith(PREFIX)]:
        del os.environ[name]
    settings = settings_of(payload, home_of(codex))
    os.environ.update(settings or {})
    return settings is not None
