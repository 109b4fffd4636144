"""Builds and finds the local server's URL. Every tool call needs this, so it imports little."""

from __future__ import annotations

import json
import os
import re
import sys


def without_credentials(url: str) -> str:
    return re.sub(r"(?<=://)[^/]*@", "", url)


def local_url(host: str, port: int) -> str:
    """Returns the URL at which this machine reaches a server that listens on `host`."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def running_url(home: str) -> str | None:
    """Returns the URL of the server that runs on a data folder, or None if none does."""
    running = read_object(os.path.join(home, "server.json"))
    return str(running["url"]) if running.get("url") and _runs(running.get("pid")) else None


def read_object(path: str) -> dict[str, object]:
    """Reads a JSON object, which is empty if the file is missing or damaged."""
    try:
        with open(path, "rb") as file:
            value = json.load(file)
    except (OSError, ValueError):
        return {}
    return value if isinstance(value, dict) else {}


def _runs(pid: object) -> bool:
    # On Windows any signal ends the process, and no server runs there.
    if sys.platform == "win32" or not isinstance(pid, int):
        return False
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True
