"""Which server a client calls, and with what key and project."""

import math
import os
from pathlib import Path
from typing import Any

import httpx
from pydantic import SecretStr

from afterword.client.arguments import Place
from afterword.client.connect import destination_of, headers_for, own_user
from afterword.client.repository import names_of
from afterword.client.server_hold import Hold
from afterword.config.settings import Settings, load_settings
from afterword.core.errors import CannotStart, Invalid
from afterword_hooks.destination import Destination

# These settings describe the user's usual store, and must not lead another one astray.
_OWN_STORE = {
    "url": None,
    "public_url": None,
    "github_client_id": None,
    "github_client_secret": None,
    "host": "127.0.0.1",
    "port": 0,
    "database_url": None,
    "database_password_file": None,
    "worker": True,
}


class Target:
    def __init__(
        self,
        url: str | None,
        api_key: str | None,
        storage_path: Place | None,
        project: Place | None,
        timeout: float | None,
    ) -> None:
        given = {"url": url, "api_key": api_key, "storage_path": storage_path, "project": project}
        for name, value in given.items():
            if value is not None and not os.fspath(value).strip():
                raise Invalid.field(name, "must not be empty; leave it out, or give None")
        if url and storage_path:
            raise Invalid.field("storage_path", "give `url` or `storage_path`, not both")
        if api_key and not (api_key.isascii() and api_key.strip().isprintable()):
            raise Invalid.field("api_key", "a key is one line of ASCII")
        if timeout is not None and not 0 < timeout < math.inf:
            raise Invalid.field("timeout", "give seconds above 0, or None for no limit")
        if url and (not isinstance(url, str) or url.startswith((".", "/", "~"))):
            raise Invalid.field("url", "expected a URL; give a folder as `storage_path`")
        self.timeout = timeout
        key = SecretStr(api_key) if api_key else None
        self._settings = _own_store(storage_path, key) if storage_path else _server(url, key)
        self._project = names_of(project) if project else []
        self._hold = Hold(self._settings) if storage_path else None

    def destination(self) -> Destination | None:
        """Asked before each call, since a local server may come back on another port.

        None means that `start` is needed.
        """
        return None if self._hold and not self._hold.url() else destination_of(self._settings)

    def start(self) -> Destination:
        if self._hold:
            self._hold.start()
        return destination_of(self._settings)

    def headers(self, destination: Destination) -> httpx.Headers:
        return headers_for(destination.key, self._project)

    def user(self) -> str:
        return own_user(self._settings)

    def release(self) -> None:
        if self._hold:
            self._hold.release()


def _server(url: str | None, key: SecretStr | None) -> Settings:
    usual = load_settings()
    try:
        settings = load_settings(url=url) if url else usual
    except CannotStart as error:
        raise Invalid.field("url", str(error).partition(": ")[2]) from None
    # The token belongs to the server that the settings name.
    token = usual.token if usual.url in (None, settings.url) else None
    return settings.model_copy(update={"token": key or token})


def _own_store(folder: Place, key: SecretStr | None) -> Settings:
    usual = load_settings(home=Path(folder))
    own: dict[str, Any] = dict(_OWN_STORE)
    if key:
        own |= {"token": key, "api_keys": [key], "api_key_file": None}
    elif usual.url or usual.api_keys or usual.api_key_file:
        own["token"] = None
    return usual.model_copy(update=own)
