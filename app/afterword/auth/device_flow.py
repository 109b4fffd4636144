"""The device flow of RFC 8628. It relays GitHub's flow, and ends with a token of our own."""

from datetime import datetime

from pydantic import BaseModel, ValidationError

from afterword.auth import github, tokens
from afterword.auth.github import GitHub, Refused
from afterword.auth.seals import Seal
from afterword.auth.tokens import Grant, Issued
from afterword.config.settings import Settings
from afterword.core.errors import Unavailable
from afterword.db.connection import Database


class DeviceCode(BaseModel):
    device_code: str
    user_code: str
    verification_uri: str
    expires_in: int
    interval: int = 5


async def start(settings: Settings, name: str, now: datetime) -> DeviceCode:
    """Gets a device code from GitHub. `name` will be the token's name."""
    try:
        code = DeviceCode.model_validate(await GitHub(settings).device_code())
    except ValidationError:
        raise Unavailable("GitHub gave no device code. Try again.") from None
    # Only a code that this server asked for is passed on.
    state = [code.device_code, name, now.timestamp() + code.expires_in]
    return code.model_copy(update={"device_code": _seal(settings).close(state, now)})


async def finish(database: Database, settings: Settings, sealed: str, now: datetime) -> Issued:
    if (state := _seal(settings).open(sealed, now)) is None:
        raise Refused("invalid_grant")
    code, name, deadline = state
    if now.timestamp() > deadline:
        raise Refused("expired_token")
    account = await GitHub(settings).by_device_code(code)
    scope = await github.admit(database, settings, account, now)
    async with database.connection() as db:
        return await tokens.issue(db, scope, Grant("login", name, account))


def _seal(settings: Settings) -> Seal:
    return Seal(settings, "device", None)
