"""Asks GitHub who someone is. Its token asks for no scope, is used once, and is never kept."""

from datetime import datetime
from typing import Any
from urllib.parse import urlencode, urlsplit

import httpx

from afterword.auth import tokens
from afterword.auth.tokens import Account
from afterword.config.settings import Settings
from afterword.core.errors import AfterwordError, Forbidden, NotFound, Unavailable
from afterword.core.scope import Scope
from afterword.db.connection import Database
from afterword.schemas.oauth import DEVICE_GRANT, challenge_of
from afterword_hooks.server import is_loopback

CALLBACK_PATH = "/auth/callback"
_SECONDS = 15
_CURES = {
    "device_flow_disabled": "Enable the device flow in the OAuth app, or pass --browser.",
    "incorrect_client_credentials": "Check AFTERWORD_GITHUB_CLIENT_ID and its secret.",
    "redirect_uri_mismatch": f"The app's callback must be AFTERWORD_PUBLIC_URL{CALLBACK_PATH}.",
}


class Refused(AfterwordError):
    """GitHub answered with the OAuth error `code`."""

    status = 400

    def __init__(self, code: str, interval: object = None) -> None:
        super().__init__(f"GitHub said {code}. {_CURES.get(code, 'Start the sign-in again.')}")
        self.code = code
        self.interval = interval


def client_secret(settings: Settings) -> str:
    if settings.github_client_secret is None:
        raise NotFound(
            "This server has no sign-in with GitHub. Ask its operator for a token, and set "
            "AFTERWORD_TOKEN."
        )
    return settings.github_client_secret.get_secret_value().strip()


class GitHub:
    def __init__(self, settings: Settings) -> None:
        self._secret = client_secret(settings)
        self._url = url = settings.github_url
        self._api = "https://api.github.com" if url == "https://github.com" else f"{url}/api/v3"
        self._client_id = settings.github_client_id or ""
        self._callback = settings.base_url + CALLBACK_PATH

    def authorize_url(self, state: str, verifier: str) -> str:
        query = {
            "client_id": self._client_id,
            "redirect_uri": self._callback,
            "state": state,
            "code_challenge": challenge_of(verifier),
            "code_challenge_method": "S256",
            "allow_signup": "false",
        }
        return f"{self._url}/login/oauth/authorize?{urlencode(query)}"

    async def by_code(self, code: str, verifier: str) -> Account:
        return await self._account(
            client_secret=self._secret,
            redirect_uri=self._callback,
            code=code,
            code_verifier=verifier,
        )

    async def device_code(self) -> dict[str, Any]:
        return await self._post("/login/device/code")

    async def by_device_code(self, code: str) -> Account:
        """Raises `Refused` for as long as the user has not entered the code."""
        return await self._account(device_code=code, grant_type=DEVICE_GRANT)

    async def _account(self, **form: str) -> Account:
        token = (await self._post("/login/oauth/access_token", **form)).get("access_token")
        user = await self._call("GET", f"{self._api}/user", {"Authorization": f"Bearer {token}"})
        if not (isinstance(user.get("login"), str) and isinstance(user.get("id"), int)):
            raise Unavailable("GitHub did not say who signed in. Try again.")
        return Account(user["login"].lower(), user["id"])

    async def _post(self, path: str, **form: str) -> dict[str, Any]:
        """Posts a form to GitHub, which reports an OAuth error with status 200."""
        form["client_id"] = self._client_id
        reply = await self._call("POST", self._url + path, {}, form)
        if error := reply.get("error"):
            code = "incorrect_client_credentials" if error == "Not Found" else str(error)[:60]
            raise Refused(code, reply.get("interval"))
        return reply

    async def _call(
        self, method: str, url: str, headers: dict[str, str], form: dict[str, str] | None = None
    ) -> dict[str, Any]:
        trust_env = not is_loopback(urlsplit(url).hostname or "")
        headers = headers | {"Accept": "application/json"}
        try:
            async with httpx.AsyncClient(timeout=_SECONDS, trust_env=trust_env) as http:
                response = await http.request(method, url, headers=headers, data=form)
            reply = response.json()
        except (httpx.HTTPError, ValueError) as error:
            raise Unavailable(f"GitHub did not answer ({type(error).__name__}).") from None
        if response.is_server_error or not isinstance(reply, dict):
            raise Unavailable(f"GitHub did not answer (HTTP {response.status_code}).")
        return reply


async def admit(database: Database, settings: Settings, account: Account, now: datetime) -> Scope:
    """Returns the scope of the user that the allowlist gives this account, or refuses it."""
    if (user_id := settings.allowed_logins.get(account.login)) is None:
        raise Forbidden(
            f"{account.login} may not sign in here. The operator can add that login to "
            "AFTERWORD_GITHUB_ALLOWLIST."
        )
    scope = settings.scope(user_id, now)
    async with database.connection() as db:
        if await tokens.login_changed_hands(db, scope, account):
            raise Forbidden(
                f"Another GitHub account had the login {account.login}, and still has tokens "
                "here. The operator must revoke those first."
            )
    return scope
