"""Where the server is. Every tool call needs this, so it imports little."""

from __future__ import annotations

import json
import os
import re
import sys

from afterword_hooks.config import Config


def without_credentials(url: str) -> str:
    return re.sub(r"(?<=://)[^/]*@", "", url)


def local_url(host: str, port: int) -> str:
    """Where this machine reaches a server that listens on `host`."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def server_url(config: Config) -> str:
    if named := config.text("URL"):
        return without_credentials(named if "://" in named else f"http://{named}").rstrip("/")
    running = read_object(os.path.join(config.home_name, "server.json"))
    if running.get("url") and _runs(running.get("pid")):
        return str(running["url"])
    return local_url(config.text("HOST", "127.0.0.1"), int(config.number("PORT", 8765)))


def read_object(path: str) -> dict[str, object]:
    """Empty if the file is missing or damaged."""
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
