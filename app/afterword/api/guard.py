"""Middleware that authenticates each request.

A request needs a key or a token. On a server without those, it must come from the account that
runs the server.
"""

import hmac
from pathlib import Path
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from afterword.api import dashboard
from afterword.api.dependencies import CALLER
from afterword.api.problems import problem
from afterword.api.routes import sign_in
from afterword.auth import tokens
from afterword.auth.tokens import ADMIN, OWNER, Caller
from afterword.core.errors import AfterwordError, Forbidden, Malformed, Unauthorized
from afterword.recall.resources import Resources
from afterword_hooks import accounts
from afterword_hooks.credentials import OWNER_KEY_FILE, owner_key, user_of
from afterword_hooks.listeners import CHALLENGE_HEADER, PROOF_HEADER, proof
from afterword_hooks.server import is_loopback

# A socket's address is a number or a path, so only a call within this process has this one.
_IN_PROCESS = ("localhost", None)
# These paths need no key, because they show no user's text.
OPEN_PATHS = (
    "/health",
    "/health/live",
    "/health/ready",
    "/health/cues",
    "/health/access",
    "/metrics",
    "/docs",
    "/openapi.json",
)


def require_owner(scope: Scope, home: Path, offered: list[str]) -> None:
    """Refuses a request unless this account made its connection, or it has the owner's key.

    The scope's `client` must be the socket's own address, and never one from a proxy's header.
    """
    server, client = scope.get("server"), scope.get("client")
    if server == _IN_PROCESS:
        return
    account = accounts.of_client(server, client) if server and client else None
    if accounts.is_mine(account) or has_owner_key(home, offered):
        return
    if account is not None:
        raise Forbidden(
            "This server has no API key, so it serves only the account that runs it, and this "
            f"request is from another account (uid {account}). `afterword serve` starts a service "
            "of your own. To share this one, its owner sets AFTERWORD_API_KEYS."
        )
    raise Forbidden(
        "This server serves only the account that runs it, and the system cannot say whose this "
        f"connection is. Send the key in the data folder's {OWNER_KEY_FILE} as X-API-Key, or run "
        "`afterword dashboard` to open the dashboard signed in."
    )


def has_owner_key(home: Path, offered: list[str]) -> bool:
    key = owner_key(str(home)).encode()
    return bool(key) and any(hmac.compare_digest(sent.encode("latin-1"), key) for sent in offered)


def proof_headers(request: Request, home: Path) -> dict[str, str]:
    """Return the header that proves to a client that this server has the owner's key."""
    challenge, key = request.headers.get(CHALLENGE_HEADER), owner_key(str(home))
    if not (challenge and key):
        return {}
    return {PROOF_HEADER: proof(key, challenge, request.scope["server"])}


class Guard:
    def __init__(self, app: ASGIApp, keys: list[str], sign_in_url: str | None) -> None:
        """`sign_in_url` is this server's URL, if it signs users in."""
        self._app = app
        self._keys = [key.encode() for key in keys]
        self._sign_in_url = sign_in_url

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            try:
                await self._check(scope)
            except AfterwordError as error:
                return await self._refusal(scope, error)(scope, receive, send)
        return await self._app(scope, receive, send)

    async def _check(self, scope: Scope) -> None:
        resources: Resources = scope["app"].state.resources
        headers, path = Headers(scope=scope), scope["path"]
        is_open = path in (*OPEN_PATHS, *sign_in.PATHS) or dashboard.is_dashboard_path(path)
        if not (self._keys or self._sign_in_url):
            _refuse_web_pages(headers)
            if not is_open or path in sign_in.PATHS:
                require_owner(scope, resources.settings.home, _credentials_in(headers))
                scope[CALLER] = OWNER
        elif not is_open:
            scope[CALLER] = await self._caller(resources, _credentials_in(headers))
        if "\x00" in path or b"%00" in scope["query_string"]:
            raise Malformed("the URL holds a NUL character")

    async def _caller(self, resources: Resources, offered: list[str]) -> Caller:
        # A token wins over an admin key, in case a proxy adds that key to every request.
        if token := next(filter(user_of, offered), None):
            allowed = resources.settings.allowed_logins
            return await tokens.caller_of(resources.database, token, resources.clock(), allowed)
        sent = [key.encode("latin-1") for key in offered]
        if any(hmac.compare_digest(one, key) for one in sent for key in self._keys):
            return ADMIN
        # The owner's clients send the owner's key unasked, so it counts as no key, not a wrong one.
        if offered and not has_owner_key(resources.settings.home, offered):
            raise Unauthorized("The key is not one of this server's AFTERWORD_API_KEYS.")
        or_sign_in = ", or gets one by `afterword login`" if self._sign_in_url else ""
        raise Unauthorized(
            "This server needs a key. Send it in X-API-Key or as a Bearer token; the command "
            f"line reads it from AFTERWORD_TOKEN{or_sign_in}."
        )

    def _refusal(self, scope: Scope, error: AfterwordError) -> Response:
        """Build the error reply. A 401 also tells an MCP client where to sign in (RFC 9728)."""
        response = problem(error)
        if self._sign_in_url and isinstance(error, Unauthorized):
            path = sign_in.RESOURCE_PATH + ("/mcp" if scope["path"] == "/mcp" else "")
            metadata_url = self._sign_in_url + path
            response.headers["WWW-Authenticate"] += f', resource_metadata="{metadata_url}"'
        return response


def _credentials_in(headers: Headers) -> list[str]:
    """Return the keys and tokens that a request carries."""
    scheme, _, bearer = headers.get("authorization", "").partition(" ")
    given = [headers.get("x-api-key", ""), bearer if scheme.lower() == "bearer" else ""]
    return [key.strip() for key in given if key.strip()]


def _refuse_web_pages(headers: Headers) -> None:
    """Refuse a request from another site, as shown by its Host (DNS rebinding) or its Origin."""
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
    """Check the port too, since a dev server on this machine can serve a stranger's page."""
    authority = origin.partition("://")[2]
    return _names_loopback(authority) and _port(authority) == _port(host)


def _port(authority: str) -> str:
    return authority.rpartition("]")[2].partition(":")[2]
