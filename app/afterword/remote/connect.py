"""Finds the server, and makes a client that carries the key and the project."""

from collections.abc import Sequence
from urllib.parse import urlsplit

import httpx

from afterword.core.runfile import running_server
from afterword.core.settings import Settings, is_loopback
from afterword.remote.client import Client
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
    # The server's own keys go to this machine only.
    keys = settings.keys() if is_local(url) or not settings.url else []
    if key := settings.token.get_secret_value() if settings.token else next(iter(keys), None):
        headers["X-API-Key"] = key.strip()
    headers.update(project_headers(project))
    return headers


def connect(settings: Settings, project: Sequence[str] = ()) -> Client:
    url = server_url(settings)
    headers = headers_for(settings, url, project)
    if not is_local(url):
        return Client(url, headers)
    # Loading the certificates takes longer than the call, and plain HTTP needs none.
    return Client(url, headers, httpx.AsyncHTTPTransport(verify=url.startswith("https")))
