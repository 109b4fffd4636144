"""Finds the server, and makes a client that carries the key and the project."""

from collections.abc import Sequence
from urllib.parse import urlsplit

import httpx

from afterword.core.runfile import running_server
from afterword.core.scope import DEFAULT_USER
from afterword.core.settings import Settings, is_loopback
from afterword.remote.client import Client
from afterword_hooks.credentials import stored_token, user_of
from afterword_hooks.server import local_url as local_url
from afterword_hooks.server import project_headers


def server_url(settings: Settings) -> str:
    if settings.url:
        return settings.url
    running = running_server(settings.home)
    return (running and running.url) or local_url(settings.host, settings.port)


def is_local(url: str) -> bool:
    return is_loopback(urlsplit(url).hostname or "")


def headers_for(settings: Settings, url: str, project: Sequence[str]) -> httpx.Headers:
    headers = httpx.Headers()
    if key := key_for(settings, url):
        headers["X-API-Key"] = key
    headers.update(project_headers(project))
    return headers


def key_for(settings: Settings, url: str) -> str:
    if settings.token:
        return settings.token.get_secret_value().strip()
    # The server's own keys go to this machine only.
    keys = settings.keys() if is_local(url) or not settings.url else []
    return stored_token(url) or next(iter(keys), "")


def own_user(settings: Settings) -> str:
    """Whose memory a request reaches if it names none."""
    return user_of(key_for(settings, server_url(settings))) or DEFAULT_USER


def connect(settings: Settings, project: Sequence[str] = ()) -> Client:
    url = server_url(settings)
    return _client(url, headers_for(settings, url, project))


def with_token(settings: Settings, token: str | None) -> Client:
    """In place of the usual key."""
    return _client(server_url(settings), httpx.Headers({"X-API-Key": token} if token else {}))


def _client(url: str, headers: httpx.Headers) -> Client:
    if not is_local(url):
        return Client(url, headers)
    # Loading the certificates takes longer than the call, and plain HTTP needs none.
    return Client(url, headers, httpx.AsyncHTTPTransport(verify=url.startswith("https")))
