"""Checks that a local server belongs to this account, before a key or a text is sent to it."""

from __future__ import annotations

import hmac
import os
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit

from afterword_hooks import HookError, accounts, files
from afterword_hooks.accounts import Address
from afterword_hooks.address import without_credentials
from afterword_hooks.credentials import owner_key
from afterword_hooks.destination import Destination

CHALLENGE_HEADER = "X-Afterword-Challenge"
PROOF_HEADER = "X-Afterword-Proof"
_ANSWER_SECONDS = 3.0
_ANSWER_BYTES = 10_000


class ForeignListener(HookError):
    """What listens at the address is not this account's, and the settings do not ask to use it."""


def proof(key: str, challenge: str, server: Address) -> str:
    """Shows that a server has the key. It names the address, so no other can pass it along."""
    message = f"{server[0]} {server[1]} {challenge}".encode(errors="replace")
    return hmac.new(key.encode(errors="replace"), message, "sha256").hexdigest()


def require_trusted(destination: Destination, server: Address, client: Address) -> None:
    """Raises `ForeignListener` unless this connection may carry the user's key and text.

    It raises `OSError` if a listener that may be the user's shared server does not answer.
    """
    url = urlsplit(destination.url)
    # With TLS, the certificate says who the server is.
    if not destination.is_local or url.scheme != "http":
        return
    if accounts.is_mine(account := accounts.of_server(server, client)):
        return
    # Where the system cannot say, a port that the user has named is taken at their word.
    if not (accounts.can_tell() or destination.is_own):
        return
    is_worth_asking = destination.may_be_shared or not accounts.can_tell()
    if is_worth_asking and _is_meant(destination, server, url.path):
        return
    whose = "is not known to be this account's"
    if account is not None:
        whose = f"belongs to another account (uid {account})"
    cure = (
        "`afterword serve --detach` starts this account's own service, on another port"
        if destination.is_own
        else "Unset AFTERWORD_URL for a service of your own, or use a server that has a key"
    )
    raise ForeignListener(
        f"What listens at {without_credentials(destination.url)} {whose}, so nothing was sent to "
        f"it. {cure}."
    )


def _is_meant(destination: Destination, server: Address, prefix: str) -> bool:
    """Whether the server proves to have this account's key, or is the one that a token is for."""
    challenge = os.urandom(16).hex()
    headers = {CHALLENGE_HEADER: challenge}
    try:
        with closing(HTTPConnection(*server, timeout=_ANSWER_SECONDS)) as connection:
            connection.request("GET", f"{prefix}/health/access", None, headers)
            with connection.getresponse() as reply:
                access = files.parse_json(reply.read(_ANSWER_BYTES))
        if reply.status >= 500:
            raise HTTPException
    except (OSError, HTTPException) as error:
        # A shared server that is restarting must not be replaced by a service of one's own.
        if destination.may_be_shared:
            raise ConnectionAbortedError from error
        return False
    keys = filter(None, (owner_key(destination.service.home), destination.key))
    if reply.getheader(PROOF_HEADER) in [proof(key, challenge, server) for key in keys]:
        return True
    # A proxy that wants a password answers in the server's place.
    return destination.may_be_shared and (access.get("needs_key") is True or reply.status == 401)
