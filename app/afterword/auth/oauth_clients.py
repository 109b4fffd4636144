"""OAuth clients. A registered client's id is its sealed registration, so none is stored."""

import hashlib
from datetime import datetime

from mcp.server.auth.provider import RegistrationError
from mcp.shared.auth import InvalidRedirectUriError, OAuthClientInformationFull
from pydantic import AnyUrl

from afterword.auth.seals import Seal
from afterword.auth.tokens import TokenKind
from afterword.config.settings import Settings
from afterword.core.json_text import storable
from afterword.schemas.oauth import CLI_CLIENT
from afterword_hooks.server import is_loopback

DASHBOARD_CLIENT = "afterword-dashboard"
_SEALED_FIELDS = {"redirect_uris", "token_endpoint_auth_method", "grant_types"}
_MOST_NAME_CHARS = 60
# A client's id must fit a URL and a cookie.
_MOST_ID_CHARS = 1_500
_FORBIDDEN_SCHEMES = ("javascript", "data", "file", "blob", "vbscript", "about", "ftp", "ws")


class Client(OAuthClientInformationFull):
    kind: TokenKind = "connector"

    @property
    def name(self) -> str:
        return self.client_name or "An unnamed client"

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.client_id.encode()).hexdigest()[:32]

    def validate_scope(self, requested_scope: str | None) -> None:
        """There are no scopes, so whatever a client asks for is passed over."""

    def validate_redirect_uri(self, redirect_uri: AnyUrl | None) -> AnyUrl:
        """A native client listens on any port that is free (RFC 8252)."""
        if redirect_uri and _is_local(redirect_uri) and self.kind != "dashboard":
            registered = map(_without_port, filter(_is_local, self.redirect_uris or ()))
            if _without_port(redirect_uri) in registered:
                return redirect_uri
        try:
            return super().validate_redirect_uri(redirect_uri)
        except InvalidRedirectUriError:
            raise InvalidRedirectUriError("redirect_uri is not one that was registered") from None


def register(settings: Settings, client: OAuthClientInformationFull, now: datetime) -> None:
    """Checks a new client, and gives it an id, and a secret if it asked for one."""
    for uri in client.redirect_uris or ():
        is_insecure = uri.scheme == "http" and not _is_local(uri)
        if uri.scheme in _FORBIDDEN_SCHEMES or uri.fragment or is_insecure:
            cure = "use https, a loopback address or an application's own scheme, and no fragment"
            raise RegistrationError("invalid_redirect_uri", cure)
    name = " ".join(storable(client.client_name or "").split())[:_MOST_NAME_CHARS]
    registration = client.model_dump(mode="json", include=_SEALED_FIELDS) | {"client_name": name}
    client.client_id = _seal(settings).close(registration, now)
    if len(client.client_id) > _MOST_ID_CHARS:
        raise RegistrationError("invalid_redirect_uri", "there are too many, or they are too long")
    if client.client_secret:
        client.client_secret = _seal(settings).secret_for(client.client_id)


def by_id(settings: Settings, client_id: str, now: datetime) -> Client | None:
    built_in: dict[str, tuple[TokenKind, str, str]] = {
        CLI_CLIENT: ("login", "The afterword command line", "http://127.0.0.1/"),
        DASHBOARD_CLIENT: ("dashboard", "The afterword dashboard", f"{settings.base_url}/"),
    }
    if client_id in built_in:
        kind, name, uri = built_in[client_id]
        registration = {"kind": kind, "client_name": name, "redirect_uris": [uri]}
        registration["token_endpoint_auth_method"] = "none"
    elif (registration := _seal(settings).open(client_id, now)) is None:
        return None
    if registration["token_endpoint_auth_method"] != "none":
        registration["client_secret"] = _seal(settings).secret_for(client_id)
    return Client.model_validate(registration | {"client_id": client_id})


def _is_local(uri: AnyUrl) -> bool:
    return uri.scheme == "http" and not uri.username and is_loopback(uri.host or "")


def _without_port(uri: AnyUrl) -> tuple[str | None, ...]:
    return uri.host, uri.path, uri.query


def _seal(settings: Settings) -> Seal:
    return Seal(settings, "client", None)
