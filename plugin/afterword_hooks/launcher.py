"""Starts this machine's service from a hook, which may run in a Python that does not have it."""

from __future__ import annotations

import sys
import time
from pathlib import Path

from afterword_hooks import HookError, files
from afterword_hooks.config import Config
from afterword_hooks.destination import LAUNCHER
from afterword_hooks.detach import detach
from afterword_hooks.server import NotListening, Server


class Starting(HookError):
    """The service was started, and does not answer yet."""


def afterword_command(config: Config) -> list[str] | None:
    import shutil
    from importlib.util import find_spec

    served_by = str(files.read_json(config.home / LAUNCHER).get("python", ""))
    if python := sys.executable if find_spec("afterword") else shutil.which(served_by):
        return [python, "-P", "-m", "afterword"]
    found = shutil.which("afterword") or shutil.which(str(Path.home() / ".local/bin/afterword"))
    return [found] if found and Path(found).is_absolute() else None


def ensure_listening(config: Config, server: Server, seconds: float) -> None:
    try:
        return server.check()
    except NotListening:
        command, port = afterword_command(config), server.destination.own_port
        may_start = port is not None and sys.platform != "win32" and config.flag("AUTOSTART", True)
        if not (command and may_start):
            raise
    config.make_home()
    log = config.home / "start.log"
    # The starter inherits this lock with its output, so many hooks at once start only one.
    with log.open("ab") as output:
        if files.try_lock(output.fileno()):
            output.truncate(0)
            detach([*command, "serve", "--detach", "--port", str(port)], output=output)
    deadline = time.monotonic() + seconds
    with log.open("rb") as output:
        while not files.try_lock(output.fileno()):
            if time.monotonic() > deadline:
                raise Starting("The service is starting. This session is captured once it is up.")
            time.sleep(0.05)
        last = output.read().decode(errors="replace").strip().rpartition("\n")[2]
    try:
        return server.check()
    except NotListening:
        cause = last.removeprefix("afterword: ") or "Run `afterword doctor`."
        raise HookError(f"The service did not start. {cause}") from None
