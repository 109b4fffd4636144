"""Finds the server that the settings name, and the key and the project to send to it."""

import os
from collections.abc import Sequence
from pathlib import Path

import httpx

from afterword.client.connection import Endpoint
from afterword.client.rest import Client
from afterword.config.settings import Settings
from afterword.core.runfile import running_server
from afterword.core.scope import DEFAULT_USER
from afterword_hooks.credentials import user_of
from afterword_hooks.destination import Destination, OwnService
from afterword_hooks.repository import project_names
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


def endpoint_of(settings: Settings, project: Sequence[str] = ()) -> Endpoint:
    destination = destination_of(settings)
    return Endpoint(destination.url, _headers(destination.key, project), destination)


def connect(settings: Settings, project: Sequence[str] = ()) -> Client:
    return Client(endpoint_of(settings, project))


def with_token(settings: Settings, token: str | None) -> Client:
    """Makes a client for signing in and out, which sends this token in place of the usual key."""
    destination = destination_of(settings, to_sign_in=True)
    return Client(Endpoint(destination.url, _headers(token), destination))


def server_url(settings: Settings) -> str:
    """Returns the URL that `with_token` calls, under which a token is stored."""
    return destination_of(settings, to_sign_in=True).url


def own_user(settings: Settings) -> str:
    """Returns the tenant that a request reaches if it names none."""
    return user_of(destination_of(settings).key) or DEFAULT_USER


def resolve_project(project: str | os.PathLike[str]) -> list[str]:
    """Returns a project's names. A folder is resolved here, since the server cannot see it."""
    if isinstance(project, str) and not (
        project in (".", "..") or project.startswith(("./", "../", "~"))
    ):
        return [project]
    folder = Path(project).expanduser().resolve()
    return project_names(folder) or [str(folder)]


def _headers(key: str | None, project: Sequence[str] = ()) -> httpx.Headers:
    return httpx.Headers(({"X-API-Key": key} if key else {}) | project_headers(project))
