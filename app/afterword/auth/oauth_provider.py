"""The authorization server behind the MCP SDK's OAuth routes, which check each request."""

import math
from collections.abc import Callable
from datetime import datetime
from typing import Protocol

from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    AuthorizationParams,
    AuthorizeError,
    OAuthAuthorizationServerProvider,
    RefreshToken,
    TokenError,
)
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken

from afterword.auth import browser_flow, github, oauth_clients, tokens
from afterword.auth.oauth_clients import Client
from afterword.auth.tokens import Grant, Issued
from afterword.config.settings import Settings
from afterword.core.errors import Conflict, Forbidden
from afterword.db.connection import Database

# With the rest of the request, it must fit a cookie.
_ASKED_CHARS = 2_000


class Held(Protocol):
    """What the server holds."""

    @property
    def settings(self) -> Settings: ...
    @property
    def database(self) -> Database: ...
    @property
    def clock(self) -> Callable[[], datetime]: ...


class _Code(AuthorizationCode):
    opened: browser_flow.Code


class Provider(OAuthAuthorizationServerProvider[_Code, RefreshToken, AccessToken]):
    def __init__(self, held: Callable[[], Held]) -> None:
        self._held = held

    async def get_client(self, client_id: str) -> Client | None:
        held = self._held()
        return oauth_clients.by_id(held.settings, client_id, held.clock())

    async def register_client(self, client_info: OAuthClientInformationFull) -> None:
        held = self._held()
        oauth_clients.register(held.settings, client_info, held.clock())

    async def authorize(
        self, client: OAuthClientInformationFull, params: AuthorizationParams
    ) -> str:
        held = self._held()
        base = held.settings.base_url
        if params.resource and params.resource.rstrip("/") not in (base, f"{base}/mcp"):
            raise AuthorizeError("invalid_target", f"this server's resource is {base}/mcp")
        if len(params.model_dump_json()) > _ASKED_CHARS:
            raise AuthorizeError("invalid_request", "state or redirect_uri is too long")
        return browser_flow.consent_url(held.settings, _ours(client), params, held.clock())

    async def load_authorization_code(
        self, client: OAuthClientInformationFull, authorization_code: str
    ) -> _Code | None:
        held = self._held()
        code = browser_flow.opened_code(held.settings, authorization_code, held.clock())
        if code is None or code.asked.client != _ours(client).digest:
            return None
        asked = code.asked.params.model_dump(exclude={"state", "scopes"})
        # Its seal has checked its age.
        own = {"code": "", "scopes": [], "expires_at": math.inf, "client_id": client.client_id}
        return _Code.model_validate(asked | own | {"opened": code})

    async def exchange_authorization_code(
        self, client: OAuthClientInformationFull, authorization_code: _Code
    ) -> OAuthToken:
        held, ours, code = self._held(), _ours(client), authorization_code.opened
        grant = Grant(ours.kind, ours.name, code.account, ours.digest, code.token_id)
        try:
            scope = await github.admit(held.database, held.settings, code.account, held.clock())
            async with held.database.connection() as db:
                return _reply(await tokens.issue(db, scope, grant))
        except (Conflict, Forbidden) as error:
            raise TokenError("invalid_grant", str(error)) from None

    async def load_refresh_token(
        self, client: OAuthClientInformationFull, refresh_token: str
    ) -> RefreshToken:
        """The exchange checks it, in the statement that replaces it."""
        return RefreshToken(token=refresh_token, client_id=client.client_id, scopes=[])

    async def exchange_refresh_token(
        self, client: OAuthClientInformationFull, refresh_token: RefreshToken, scopes: list[str]
    ) -> OAuthToken:
        held = self._held()
        asked = (refresh_token.token, _ours(client).digest, held.clock())
        async with held.database.connection() as db:
            issued = await tokens.renew(db, *asked, held.settings.allowed_logins)
        if issued is None:
            raise TokenError("invalid_grant", "the refresh token is used, expired or revoked")
        return _reply(issued)

    async def load_access_token(self, token: str) -> None:
        """Only a revocation asks, and that goes on to `load_refresh_token`, which takes both."""

    async def revoke_token(self, token: AccessToken | RefreshToken) -> None:
        held = self._held()
        async with held.database.connection() as db:
            await tokens.hand_in(db, token.token, held.clock())


def _ours(client: OAuthClientInformationFull) -> Client:
    if not isinstance(client, Client):
        raise TypeError("the client did not come from get_client")
    return client


def _reply(issued: Issued) -> OAuthToken:
    lasts = issued.expires_at and issued.expires_at - issued.created_at
    lasts = tokens.ACCESS_TIME if issued.refresh_token else lasts
    return OAuthToken(
        access_token=issued.token,
        refresh_token=issued.refresh_token,
        expires_in=int(lasts.total_seconds()) if lasts else None,
    )
