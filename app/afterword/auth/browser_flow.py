"""A sign-in in the browser: our consent page, then GitHub, then a code for the client.

GitHub asks a user only once for our one app. Without a page of our own, any client that a stranger
registered would get a code just by being linked to.
"""

import hmac
import secrets
from datetime import datetime, timedelta

from mcp.server.auth.provider import AuthorizationParams, construct_redirect_uri
from pydantic import BaseModel

from afterword.auth import github, tokens
from afterword.auth.callers import Account
from afterword.auth.github import GitHub
from afterword.auth.oauth_clients import Client
from afterword.auth.seals import Seal
from afterword.config.settings import Settings
from afterword.core.errors import Forbidden, Malformed
from afterword.db.connection import Database

CONSENT_PATH = "/auth/consent"
FLOW_TIME = timedelta(minutes=15)
_CODE_TIME = timedelta(minutes=5)
_AGAIN = "This sign-in has expired, or began in another browser. Start it again."


class Asked(BaseModel):
    """What a client asked for."""

    client: str
    """Its digest."""
    name: str
    params: AuthorizationParams

    def redirect(self, **fields: str) -> str:
        uri = str(self.params.redirect_uri)
        return construct_redirect_uri(uri, **fields, state=self.params.state)


class Code(BaseModel):
    asked: Asked
    account: Account
    token_id: str


def consent_url(
    settings: Settings, client: Client, params: AuthorizationParams, now: datetime
) -> str:
    asked = Asked(client=client.digest, name=client.name, params=params)
    sealed = Seal(settings, "asked", FLOW_TIME).close(asked.model_dump(mode="json"), now)
    return f"{settings.base_url}{CONSENT_PATH}?request={sealed}"


def asked_for(settings: Settings, sealed: str, now: datetime) -> Asked:
    if (asked := Seal(settings, "asked", FLOW_TIME).open(sealed, now)) is None:
        raise Malformed(_AGAIN)
    return Asked.model_validate(asked)


def require_same(given: str, kept: str | None) -> None:
    """A form or a link counts only in the browser that has its cookie."""
    if not (kept and hmac.compare_digest(given.encode(errors="replace"), kept.encode())):
        raise Forbidden(_AGAIN)


def to_github(settings: Settings, asked: Asked, now: datetime) -> tuple[str, str]:
    """Where the browser goes, and the cookie that it must bring back."""
    state, verifier = secrets.token_urlsafe(), secrets.token_urlsafe()
    flow = [state, verifier, asked.model_dump(mode="json")]
    cookie = Seal(settings, "flow", FLOW_TIME).close(flow, now)
    return GitHub(settings).authorize_url(state, verifier), cookie


async def from_github(
    database: Database, settings: Settings, cookie: str, state: str, code: str, now: datetime
) -> str:
    """Where the browser goes next. Without a code, the user declined."""
    kept, verifier, asked = Seal(settings, "flow", FLOW_TIME).open(cookie, now) or [None] * 3
    require_same(state, kept)
    asked = Asked.model_validate(asked)
    if not code:
        return str(asked.redirect(error="access_denied"))
    account = await GitHub(settings).by_code(code, verifier)
    await github.admit(database, settings, account, now)
    own = Code(asked=asked, account=account, token_id=tokens.new_id())
    # The client has its state back already.
    sealed = own.model_dump(mode="json")
    sealed["asked"]["params"]["state"] = None
    return str(asked.redirect(code=Seal(settings, "code", _CODE_TIME).close(sealed, now)))


def opened_code(settings: Settings, sealed: str, now: datetime) -> Code | None:
    code = Seal(settings, "code", _CODE_TIME).open(sealed, now)
    return None if code is None else Code.model_validate(code)
