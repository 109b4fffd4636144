"""Reads and stores a client's keys: tokens from `afterword login`, and the owner's key.

Every tool call needs this, so what only some functions use is imported in those.
"""

from __future__ import annotations

import os
import re

from afterword_hooks.address import read_object, without_credentials
from afterword_hooks.config import config_folder, config_folder_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pathlib import Path

TOKEN_PREFIX = "awt_"
OWNER_KEY_FILE = "owner.key"
"""Whoever can read this file in the data folder counts as the account that runs the service."""
_TOKENS_FILE = "credentials.json"
_TOKEN = rf"{TOKEN_PREFIX}([A-Za-z0-9_-]+)\.[A-Za-z0-9_-]{{43}}"


def owner_key(home: str) -> str:
    """Reads the owner's key, which is empty until a server has run on the data folder."""
    try:
        with open(os.path.join(home, OWNER_KEY_FILE), encoding="ascii") as file:
            return file.read().strip()
    except (OSError, ValueError):
        return ""


def user_of(token: str) -> str | None:
    """Returns the user that a token says it is bound to. An admin key names none."""
    import base64

    if not (found := re.fullmatch(_TOKEN, token)):
        return None
    try:
        user = base64.urlsafe_b64decode(f"{found[1]}==").decode()
    except ValueError:
        return None
    return None if "\x00" in user else user


def credentials_file() -> Path:
    return config_folder() / _TOKENS_FILE


def stored_token(url: str) -> str:
    """Returns the token that `afterword login` got from this server, and from no other."""
    return str(read_object(os.path.join(config_folder_name(), _TOKENS_FILE)).get(_server(url), ""))


def store_token(url: str, token: str | None) -> None:
    """Stores a server's token, or with None removes it."""
    from afterword_hooks import files

    path = credentials_file()
    tokens = files.read_json(path) | {_server(url): token}
    if path.exists():
        path.chmod(0o600)
    files.write_json(path, {server: kept for server, kept in tokens.items() if kept})


def _server(url: str) -> str:
    return re.sub(r"//localhost(?=$|[:/])", "//127.0.0.1", without_credentials(url).lower())
