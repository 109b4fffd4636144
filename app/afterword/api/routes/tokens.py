"""Routes for the caller's own credential, and for a user's tokens."""

from fastapi import APIRouter, Response
from pydantic import BaseModel

from afterword.api.bodies import JsonRoute
from afterword.api.dependencies import Call, ForUser
from afterword.api.guard import proof_headers
from afterword.auth import tokens
from afterword.schemas.replies import Page

router = APIRouter(tags=["access"], route_class=JsonRoute)


class Whoami(BaseModel):
    user_id: str
    credential: str
    """`none` on a server without keys, `admin`, or the token's kind."""
    token_id: str | None
    login: str | None
    timezone: str
    """The zone in which the server reads a date or a time that names none."""


class Ways(BaseModel):
    needs_key: bool
    github: bool
    url: str
    """The server's URL, at which a browser must be to sign in with GitHub."""


@router.get("/api/whoami")
async def whoami(call: Call, query: ForUser) -> Whoami:
    """Says which user a request reaches, and by what credential."""
    caller = call.caller
    return Whoami(
        user_id=call.scope(query).user_id,
        credential=caller.credential,
        token_id=caller.token_id,
        login=caller.account.login if caller.account else None,
        timezone=str(call.settings.zone),
    )


@router.get("/health/access")
async def ways_to_sign_in(call: Call, response: Response) -> Ways:
    """Says whether a request needs a key, and whether the server offers sign-in."""
    settings = call.settings
    response.headers.update(proof_headers(call.request, settings.home))
    return Ways(needs_key=settings.is_guarded, github=settings.has_sign_in, url=settings.base_url)


@router.post("/api/tokens")
async def create_token(call: Call, body: tokens.NewToken) -> tokens.Issued:
    """Creates a machine token, which reaches only this user."""
    async with call.database.connection() as db:
        return await tokens.create(db, call.scope(body), call.caller, body)


@router.get("/api/tokens")
async def list_tokens(call: Call, query: ForUser) -> Page[tokens.Token]:
    """Lists the user's valid tokens, without their secrets."""
    async with call.database.connection() as db:
        return await tokens.list_tokens(db, call.scope(query))


@router.delete("/api/tokens/{id}")
async def revoke_token(call: Call, id: str, query: ForUser) -> tokens.Revoked:
    """Revokes a token at once, on every server, with those it made unless it revokes itself."""
    async with call.database.connection() as db:
        return await tokens.revoke(db, call.scope(query), call.caller, id)
