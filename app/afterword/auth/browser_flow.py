"""The browser's sign-in flow: our consent page, then GitHub, then a code for the client.

GitHub asks a user only once for our one app. Without a page of our own, any client that a stranger
registered would get a code just by being linked to.
"""

import hmac
import secrets
from datetime import datetime, timedelta

from mcp.server.auth.provider import AuthorizationParams, construct_redirect_uri
from pydantic import BaseModel

from afterword.auth import github, tokens
from afterword.auth.github import GitHub
from afterword.auth.oauth_clients import Client
from afterword.auth.seals import Seal
from afterword.auth.tokens import Account
from afterword.config.settings import Settings
from afterword.core.errors import Forbidden, Malformed
from afterword.db.connection import Database

CONSENT_PATH = "/auth/consent"
FLOW_TIME = timedelta(minutes=15)
_CODE_TIME = timedelta(minutes=5)
_START_AGAIN = "This sign-in has expired, or began in another browser. Start it again."


class AuthRequest(BaseModel):
    """A client's authorization request."""

    client: str
    """The digest of the client's id."""
    name: str
    params: AuthorizationParams

    def redirect(self, **fields: str) -> str:
        uri = str(self.params.redirect_uri)
        return construct_redirect_uri(uri, **fields, state=self.params.state)


class Code(BaseModel):
    asked: AuthRequest
    account: Account
    token_id: str


def consent_url(
    settings: Settings, client: Client, params: AuthorizationParams, now: datetime
) -> str:
    asked = AuthRequest(client=client.digest, name=client.name, params=params)
    sealed = Seal(settings, "asked", FLOW_TIME).close(asked.model_dump(mode="json"), now)
    return f"{settings.base_url}{CONSENT_PATH}?request={sealed}"


def asked_for(settings: Settings, sealed: str, now: datetime) -> AuthRequest:
    if (asked := Seal(settings, "asked", FLOW_TIME).open(sealed, now)) is None:
        raise Malformed(_START_AGAIN)
    return AuthRequest.model_validate(asked)


def require_same(given: str, expected: str | None) -> None:
    """Checks a form's or a link's value against the cookie, which ties it to one browser."""
    if not (expected and hmac.compare_digest(given.encode(errors="replace"), expected.encode())):
        raise Forbidden(_START_AGAIN)


def to_github(settings: Settings, asked: AuthRequest, now: datetime) -> tuple[str, str]:
    """Returns the URL that the browser goes to, and the cookie that it must bring back."""
    state, verifier = secrets.token_urlsafe(), secrets.token_urlsafe()
    flow = [state, verifier, asked.model_dump(mode="json")]
    cookie = Seal(settings, "flow", FLOW_TIME).close(flow, now)
    return GitHub(settings).authorize_url(state, verifier), cookie


async def from_github(
    database: Database, settings: Settings, cookie: str, state: str, code: str, now: datetime
) -> str:
    """Handles GitHub's callback, and returns the next URL. Without a code, the user declined."""
    flow = Seal(settings, "flow", FLOW_TIME).open(cookie, now)
    expected_state, verifier, asked = flow or [None] * 3
    require_same(state, expected_state)
    asked = AuthRequest.model_validate(asked)
    if not code:
        return str(asked.redirect(error="access_denied"))
    account = await GitHub(settings).by_code(code, verifier)
    await github.admit(database, settings, account, now)
    authorization = Code(asked=asked, account=account, token_id=tokens.new_id())
    # The client has its state back already.
    sealed = authorization.model_dump(mode="json")
    sealed["asked"]["params"]["state"] = None
    return str(asked.redirect(code=Seal(settings, "code", _CODE_TIME).close(sealed, now)))


def opened_code(settings: Settings, sealed: str, now: datetime) -> Code | None:
    code = Seal(settings, "code", _CODE_TIME).open(sealed, now)
    return None if code is None else Code.model_validate(code)
