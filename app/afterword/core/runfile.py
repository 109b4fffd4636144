"""The file by which a running server says which process it is and where it listens."""

import json
import os
from pathlib import Path
from typing import NamedTuple

import psutil


class Running(NamedTuple):
    process: psutil.Process
    url: str | None
    """None until it listens."""


def announce(home: Path, url: str | None) -> None:
    draft = home / "server.json.draft"
    started = _started(psutil.Process())
    draft.write_text(json.dumps({"pid": os.getpid(), "started": started, "url": url}))
    draft.replace(home / "server.json")


def withdraw(home: Path) -> None:
    (home / "server.json").unlink(missing_ok=True)


def running_server(home: Path) -> Running | None:
    """After a crash the file stays and its pid may be reused, so the start time must match too."""
    try:
        announced = json.loads((home / "server.json").read_bytes())
        process = psutil.Process(announced["pid"])
        if abs(_started(process) - announced["started"]) < 1 and (
            process.status() != psutil.STATUS_ZOMBIE
        ):
            return Running(process, announced["url"])
    except (OSError, ValueError, KeyError, TypeError, psutil.Error):
        pass
    return None


def _started(process: psutil.Process) -> float:
    """Seconds after boot, which setting the clock does not change."""
    return process.create_time() - psutil.boot_time()
