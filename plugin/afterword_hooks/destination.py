"""Decides which server a client calls, and with what key, for the hooks and the commands alike.

Every tool call needs this, so it imports little.
"""

from __future__ import annotations

import os
import re
import sys

from afterword_hooks.address import local_url, read_object, running_url, without_credentials
from afterword_hooks.config import Config
from afterword_hooks.credentials import owner_key, stored_token

LAUNCHER = "launcher.json"
"""This file in the data folder has the last server's `python`, and its wanted and real `ports`."""
_PLAIN_URL = r"(?i)http://(?:[^/?#]*@)?(\[[^\]]*\]|[^:/?#]*)(?::(\d+))?"
_THIS_MACHINE = r"localhost\.?|127(?:\.\d+){1,3}|0\.0\.0\.0|[0:]*:0*1?|::ffff:127(?:\.\d+){3}"


class OwnService:
    """The service of this account's data folder, as the settings describe it."""

    def __init__(
        self, home: str, host: str, port: int, keys: list[str], *, signs_in: bool, url: str | None
    ) -> None:
        """`url` is where it listens, or None while it does not."""
        self.home = home
        self.host = host
        self.port = port
        self.keys = keys
        self.is_guarded = signs_in or bool(keys)
        self.url = url

    def port_named_by(self, url: str) -> int | None:
        """Returns the URL's port, if the service listens there, would, or was displaced from it."""
        host, port = _host_and_port(url) if re.fullmatch(_PLAIN_URL, url) else ("", 0)
        if sys.platform == "win32" or not self.is_on(host):
            return None
        last = read_object(os.path.join(self.home, LAUNCHER)).get("ports")
        present = _host_and_port(self.url)[1] if self.url else self.port
        return port if port == present or (isinstance(last, list) and port in last) else None

    def is_on(self, host: str) -> bool:
        """Whether a host's name or address means this machine."""
        names = [self.host] if sys.platform == "win32" else [self.host, os.uname().nodename]
        return bool(re.fullmatch(_THIS_MACHINE, host)) or host in map(str.lower, names)


class Destination:
    def __init__(
        self, service: OwnService, named: str, token: str, *, to_sign_in: bool = False
    ) -> None:
        """`named` and `token` are the settings' URL and token, and either may be empty.

        `to_sign_in` is for a client that is about to get a token, and counts as having one.
        """
        self.service = service
        usual_url = named or local_url(service.host, service.port)
        user_token = token or stored_token(usual_url)
        is_invited = to_sign_in or bool(user_token and user_token != owner_key(service.home))
        port = service.port_named_by(named) if named else service.port
        # A token that this service would have no use for is another's, as behind a tunnel.
        is_another = bool(named) and is_invited and not service.is_guarded
        self.own_port = None if is_another else port
        """The port on which a client starts the service. None for a server that is not its own."""
        self.is_own = self.own_port is not None
        running = service.url if self.is_own else None
        self.url = running or usual_url
        self.is_local = self.is_own or service.is_on(_host_and_port(self.url)[0])
        # The service's keys go to this machine only.
        keys = service.keys if self.is_local else []
        self.key = token or stored_token(self.url) or next(iter(keys), "")
        if running and not self.key:
            self.key = owner_key(service.home)
        if self.is_own:
            self.may_be_shared = is_invited and not (running or keys)
            """Whether another account may run the server, as with Docker Compose."""
        else:
            self.may_be_shared = to_sign_in or bool(self.key)


def destination_of(config: Config) -> Destination:
    keys = [key.strip("[]\"' ") for key in config.text("API_KEYS").split(",")]
    if config.text("API_KEY_FILE") and (path := config.path("API_KEY_FILE")) and path.exists():
        keys += path.read_text(encoding="utf-8-sig").split()
    service = OwnService(
        config.home_name,
        config.text("HOST", "127.0.0.1"),
        int(config.number("PORT", 8765)),
        list(filter(None, keys)),
        signs_in=bool(config.text("GITHUB_CLIENT_SECRET")),
        url=running_url(config.home_name),
    )
    return Destination(service, named_url(config), config.text("TOKEN"))


def named_url(config: Config) -> str:
    """Returns `AFTERWORD_URL` in full and without a password, or nothing if it is not set."""
    named = config.text("URL")
    return named and without_credentials(named if "://" in named else f"http://{named}").rstrip("/")


def _host_and_port(url: str) -> tuple[str, int]:
    found = re.match(_PLAIN_URL, re.sub(r"(?i)^https", "http", url))
    return (found[1].strip("[]").lower(), int(found[2] or 80)) if found else ("", 0)
