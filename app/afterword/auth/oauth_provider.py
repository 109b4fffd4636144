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

# An authorization request's parameters must fit a cookie, with the rest of the flow's state.
_MOST_PARAMS_CHARS = 2_000


class ServerResources(Protocol):
    """The parts of the server's resources that the provider needs."""

    @property
    def settings(self) -> Settings: ...
    @property
    def database(self) -> Database: ...
    @property
    def clock(self) -> Callable[[], datetime]: ...


class _Code(AuthorizationCode):
    opened: browser_flow.Code


class Provider(OAuthAuthorizationServerProvider[_Code, RefreshToken, AccessToken]):
    def __init__(self, resources: Callable[[], ServerResources]) -> None:
        self._resources = resources

    async def get_client(self, client_id: str) -> Client | None:
        resources = self._resources()
        return oauth_clients.by_id(resources.settings, client_id, resources.clock())

    async def register_client(self, client_info: OAuthClientInformationFull) -> None:
        resources = self._resources()
        oauth_clients.register(resources.settings, client_info, resources.clock())

    async def authorize(
        self, client: OAuthClientInformationFull, params: AuthorizationParams
    ) -> str:
        resources = self._resources()
        base = resources.settings.base_url
        if params.resource and params.resource.rstrip("/") not in (base, f"{base}/mcp"):
            raise AuthorizeError("invalid_target", f"this server's resource is {base}/mcp")
        if len(params.model_dump_json()) > _MOST_PARAMS_CHARS:
            raise AuthorizeError("invalid_request", "state or redirect_uri is too long")
        return browser_flow.consent_url(
            resources.settings, _as_client(client), params, resources.clock()
        )

    async def load_authorization_code(
        self, client: OAuthClientInformationFull, authorization_code: str
    ) -> _Code | None:
        resources = self._resources()
        code = browser_flow.opened_code(resources.settings, authorization_code, resources.clock())
        if code is None or code.asked.client != _as_client(client).digest:
            return None
        asked = code.asked.params.model_dump(exclude={"state", "scopes"})
        # Opening the sealed code has already checked its age.
        fixed = {"code": "", "scopes": [], "expires_at": math.inf, "client_id": client.client_id}
        return _Code.model_validate(asked | fixed | {"opened": code})

    async def exchange_authorization_code(
        self, client: OAuthClientInformationFull, authorization_code: _Code
    ) -> OAuthToken:
        resources, code = self._resources(), authorization_code.opened
        ours = _as_client(client)
        grant = Grant(ours.kind, ours.name, code.account, ours.digest, code.token_id)
        try:
            scope = await github.admit(
                resources.database, resources.settings, code.account, resources.clock()
            )
            async with resources.database.connection() as db:
                return _reply(await tokens.issue(db, scope, grant))
        except (Conflict, Forbidden) as error:
            raise TokenError("invalid_grant", str(error)) from None

    async def load_refresh_token(
        self, client: OAuthClientInformationFull, refresh_token: str
    ) -> RefreshToken:
        """Accepts any token here. The exchange checks it, in the statement that replaces it."""
        return RefreshToken(token=refresh_token, client_id=client.client_id, scopes=[])

    async def exchange_refresh_token(
        self, client: OAuthClientInformationFull, refresh_token: RefreshToken, scopes: list[str]
    ) -> OAuthToken:
        resources = self._resources()
        asked = (refresh_token.token, _as_client(client).digest, resources.clock())
        async with resources.database.connection() as db:
            issued = await tokens.renew(db, *asked, resources.settings.allowed_logins)
        if issued is None:
            raise TokenError("invalid_grant", "the refresh token is used, expired or revoked")
        return _reply(issued)

    async def load_access_token(self, token: str) -> None:
        """Finds nothing, so that a revocation uses `load_refresh_token`, which takes both kinds."""

    async def revoke_token(self, token: AccessToken | RefreshToken) -> None:
        resources = self._resources()
        async with resources.database.connection() as db:
            await tokens.revoke_by_secret(db, token.token, resources.clock())


def _as_client(client: OAuthClientInformationFull) -> Client:
    if not isinstance(client, Client):
        raise TypeError("the client did not come from get_client")
    return client


def _reply(issued: Issued) -> OAuthToken:
    lifetime = issued.expires_at and issued.expires_at - issued.created_at
    lifetime = tokens.ACCESS_TIME if issued.refresh_token else lifetime
    return OAuthToken(
        access_token=issued.token,
        refresh_token=issued.refresh_token,
        expires_in=int(lifetime.total_seconds()) if lifetime else None,
    )
