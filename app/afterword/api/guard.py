"""Who may come in: a key where one is set, and otherwise only this machine's own programs."""

import hmac
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from afterword.api.problems import problem
from afterword.core.errors import AfterwordError, Forbidden, Malformed, Unauthorized
from afterword.core.settings import is_loopback

# These show no user's text.
OPEN_PATHS = (
    "/health",
    "/health/live",
    "/health/ready",
    "/health/cues",
    "/metrics",
    "/docs",
    "/openapi.json",
)


class Guard:
    def __init__(self, app: ASGIApp, keys: list[str]) -> None:
        self._app = app
        self._keys = [key.encode() for key in keys]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            try:
                self._check(scope)
            except AfterwordError as error:
                return await problem(error)(scope, receive, send)
        return await self._app(scope, receive, send)

    def _check(self, scope: Scope) -> None:
        headers = Headers(scope=scope)
        if not self._keys:
            _refuse_web_pages(headers)
        elif scope["path"] not in OPEN_PATHS:
            self._require_key(headers)
        if "\x00" in scope["path"] or b"%00" in scope["query_string"]:
            raise Malformed("the URL holds a NUL character")

    def _require_key(self, headers: Headers) -> None:
        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        given = [headers.get("x-api-key", ""), bearer if scheme.lower() == "bearer" else ""]
        offered = [key.strip().encode("latin-1") for key in given if key.strip()]
        if not offered:
            raise Unauthorized(
                "This server needs a key. Send it in X-API-Key or as a Bearer token; the command "
                "line reads it from AFTERWORD_TOKEN."
            )
        if not any(hmac.compare_digest(one, key) for one in offered for key in self._keys):
            raise Unauthorized("The key is not one of this server's AFTERWORD_API_KEYS.")


def _refuse_web_pages(headers: Headers) -> None:
    """A page reaches loopback under its own name (DNS rebinding), or says where it is from."""
    host = headers.get("host", "")
    if not _names_loopback(host):
        raise Forbidden("Host: without AFTERWORD_API_KEYS, only a loopback name is served.")
    origin = headers.get("origin")
    if origin is not None and not _same_server(origin, host):
        raise Forbidden("Origin: without AFTERWORD_API_KEYS, other sites' pages are refused.")
    if (
        headers.get("sec-fetch-site") == "cross-site"
        and headers.get("sec-fetch-mode") != "navigate"
    ):
        raise Forbidden("Sec-Fetch-Site: other sites' pages are refused.")


def _names_loopback(authority: str) -> bool:
    try:
        return "@" not in authority and is_loopback(urlsplit(f"//{authority}").hostname or "")
    except ValueError:
        return False


def _same_server(origin: str, host: str) -> bool:
    """Another port of this machine is another site: any dev server can serve a stranger's page."""
    authority = origin.partition("://")[2]
    return _names_loopback(authority) and _port(authority) == _port(host)


def _port(authority: str) -> str:
    return authority.rpartition("]")[2].partition(":")[2]
