"""Starts processes that outlive the hook. A client kills whatever stays in the hook's group."""

from __future__ import annotations

import json
import os
import subprocess
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import IO, Any

_RUN = "import sys; sys.path.append(sys.argv.pop(1)); from afterword_hooks.__main__ import *; run()"


def detach(
    command: list[str], stdin: bytes = b"", output: IO[bytes] | None = None, folder: str = ""
) -> subprocess.Popen[bytes]:
    """Starts a process that holds none of the hook's pipes, since a client waits on those."""
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    process = subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=output or subprocess.DEVNULL,
        stderr=output or subprocess.DEVNULL,
        # The default is not the project's folder, which the user may want to delete.
        cwd=folder or os.path.abspath(os.sep),
        start_new_session=True,
        creationflags=flags,
    )
    if process.stdin:
        with process.stdin:
            process.stdin.write(stdin)
    return process


def hand_over(
    client: str, payload: dict[str, Any], wait_seconds: float = 0
) -> subprocess.Popen[bytes]:
    """Starts a detached process that runs `background.run` on a hook's input."""
    try:
        size = os.stat(payload["transcript_path"]).st_size
    except (OSError, LookupError, TypeError, ValueError):
        size = 0
    folder = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    command = [sys.executable, "-I", "-S", "-c", _RUN, folder, client, str(size), str(wait_seconds)]
    return detach(command, json.dumps(payload).encode())
