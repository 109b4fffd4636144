"""Finds the server, and makes a client that carries the key and the project."""

import re
from collections.abc import Sequence
from urllib.parse import quote, urlsplit

import httpx

from afterword.core.runfile import running_server
from afterword.core.scope import ALIASES_HEADER, PROJECT_HEADER
from afterword.core.settings import Settings, is_loopback
from afterword.remote.client import Client

_CREDENTIALS = re.compile(r"(?<=://)[^/]*@")


def local_url(host: str, port: int) -> str:
    """Where this machine reaches a server that listens on `host`."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def server_url(settings: Settings) -> str:
    if settings.url:
        return settings.url
    running = running_server(settings.home)
    return (running and running.url) or local_url(settings.host, settings.port)


def connect(settings: Settings, project: Sequence[str] = ()) -> Client:
    url = server_url(settings)
    is_local = is_loopback(urlsplit(url).hostname or "")
    headers = httpx.Headers()
    # The server's own keys go to this machine only.
    keys = settings.keys() if is_local or not settings.url else []
    if key := settings.token.get_secret_value() if settings.token else next(iter(keys), None):
        headers["X-API-Key"] = key.strip()
    if names := [quote(_CREDENTIALS.sub("", name), safe="/:@") for name in project]:
        headers[PROJECT_HEADER] = names[0]
        headers[ALIASES_HEADER] = ",".join(names[1:])
    if not is_local:
        return Client(url, headers)
    # Loading the certificates takes longer than the call, and plain HTTP needs none.
    return Client(url, headers, httpx.AsyncHTTPTransport(verify=url.startswith("https")))
