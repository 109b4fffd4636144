"""Finds the server, and makes a client that carries the key and the project."""

from collections.abc import Sequence

import httpx

from afterword.client.rest import Client
from afterword.config.settings import Settings
from afterword.core.runfile import running_server
from afterword.core.scope import DEFAULT_USER
from afterword_hooks.credentials import user_of
from afterword_hooks.destination import Destination, OwnService
from afterword_hooks.server import project_headers


def destination_of(settings: Settings, *, to_sign_in: bool = False) -> Destination:
    running = running_server(settings.home)
    service = OwnService(
        str(settings.home),
        settings.host,
        settings.port,
        settings.keys(),
        signs_in=settings.has_sign_in,
        url=running.url if running else None,
    )
    token = settings.token.get_secret_value().strip() if settings.token else ""
    return Destination(service, settings.url or "", token, to_sign_in=to_sign_in)


def server_url(settings: Settings) -> str:
    """The server that `with_token` calls, under whose URL a token is kept."""
    return destination_of(settings, to_sign_in=True).url


def headers_for(key: str | None, project: Sequence[str] = ()) -> httpx.Headers:
    return httpx.Headers(({"X-API-Key": key} if key else {}) | project_headers(project))


def own_user(settings: Settings) -> str:
    """Whose memory a request reaches if it names none."""
    return user_of(destination_of(settings).key) or DEFAULT_USER


def connect(settings: Settings, project: Sequence[str] = ()) -> Client:
    destination = destination_of(settings)
    return _client(destination, headers_for(destination.key, project))


def with_token(settings: Settings, token: str | None) -> Client:
    """A client for signing in and out, which sends this token in place of the usual key."""
    return _client(destination_of(settings, to_sign_in=True), headers_for(token))


def _client(destination: Destination, headers: httpx.Headers) -> Client:
    url = destination.url
    if not destination.is_local:
        return Client(url, headers)
    # Loading the certificates takes longer than the call, and plain HTTP needs none.
    transport = httpx.AsyncHTTPTransport(verify=url.startswith("https"))
    return Client(url, headers, transport, destination)
