"""Keeps a server without keys to the account that runs it."""

import hmac
from pathlib import Path

from starlette.requests import Request
from starlette.types import Scope

from afterword.core.errors import Forbidden
from afterword_hooks import accounts
from afterword_hooks.credentials import OWNER_KEY_FILE, owner_key
from afterword_hooks.listeners import CHALLENGE_HEADER, PROOF_HEADER, proof

# A socket's address is a number or a path, so only a call within this process has this one.
_IN_PROCESS = ("localhost", None)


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
    """Answers a client that asks whether this server is its own account's."""
    challenge, key = request.headers.get(CHALLENGE_HEADER), owner_key(str(home))
    if not (challenge and key):
        return {}
    return {PROOF_HEADER: proof(key, challenge, request.scope["server"])}
