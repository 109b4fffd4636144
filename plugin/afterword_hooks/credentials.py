"""The tokens that `afterword login` stored, each for the one server that issued it."""

from __future__ import annotations

import base64
import re
from pathlib import Path

from afterword_hooks import files
from afterword_hooks.address import without_credentials
from afterword_hooks.config import config_folder

TOKEN_PREFIX = "awt_"
_TOKEN = re.compile(rf"{TOKEN_PREFIX}([A-Za-z0-9_-]+)\.[A-Za-z0-9_-]{{43}}")


def user_of(token: str) -> str | None:
    """The user that a token says it is bound to. An admin key names none."""
    if not (found := _TOKEN.fullmatch(token)):
        return None
    try:
        user = base64.urlsafe_b64decode(f"{found[1]}==").decode()
    except ValueError:
        return None
    return None if "\x00" in user else user


def credentials_file() -> Path:
    return config_folder() / "credentials.json"


def stored_token(url: str) -> str:
    return str(files.read_json(credentials_file()).get(_server(url), ""))


def store_token(url: str, token: str | None) -> None:
    """None removes it."""
    path = credentials_file()
    tokens = files.read_json(path) | {_server(url): token}
    if path.exists():
        path.chmod(0o600)
    files.write_json(path, {server: own for server, own in tokens.items() if own})


def _server(url: str) -> str:
    return re.sub(r"//localhost(?=$|[:/])", "//127.0.0.1", without_credentials(url).lower())
