"""Who is calling, and the tokens that prove it. A token is bound to one user, and stored hashed."""

import base64
import hashlib
import secrets
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated, Literal, NamedTuple

import asyncpg
from pydantic import BaseModel, Field

from afterword.core.errors import Conflict, Forbidden, NotFound, Unauthorized, Unavailable
from afterword.core.scope import DEFAULT_USER, Scope
from afterword.db.connection import Connection, Database
from afterword.schemas.replies import Page
from afterword.schemas.requests import Name, Number, UserRequest
from afterword.text.redaction import redact
from afterword_hooks.credentials import TOKEN_PREFIX, user_of

ACCESS_TIME = timedelta(hours=1)
"""A connector's token works for this long before it must be renewed."""
_LIFETIMES = {"connector": timedelta(days=90), "dashboard": timedelta(hours=12)}
# A token's use is recorded at most this often, so that most reads write nothing.
_USE_STEP = timedelta(hours=1)
# A revoked row stays this long, so that the code that made it cannot make it again.
_REVOKED_KEPT = timedelta(days=1)
_LIVE = "user_id = $1 AND revoked_at IS NULL AND (expires_at <= $2) IS NOT TRUE"
_PUBLIC_COLUMNS = "id, user_id, kind, name, login, made_by, created_at, used_at, expires_at"


TokenKind = Literal["machine", "login", "connector", "dashboard"]
"""A token is made on request, by `afterword login`, for an OAuth client, or for a browser tab."""


class Account(NamedTuple):
    """A GitHub account. Its login can pass to another person, but its id cannot."""

    login: str
    id: int


@dataclass(frozen=True)
class Caller:
    credential: Literal["none", "admin"] | TokenKind
    user_id: str | None = None
    """The one user that the caller may reach, or None for every user."""
    token_id: str | None = None
    account: Account | None = None

    def user(self, named: str | None) -> str:
        if self.user_id and named not in (None, self.user_id):
            raise Forbidden(
                f"user_id: this token reaches only the user {self.user_id!r}. For another, set "
                "AFTERWORD_TOKEN to an admin key."
            )
        return named or self.user_id or DEFAULT_USER


OWNER = Caller("none")
"""The caller on a server that has neither keys nor sign-in: the account that runs it."""
ADMIN = Caller("admin")


class NewToken(UserRequest):
    name: Name = "machine"
    """What it is for, to tell it from the others."""
    expires_in_days: Annotated[float, Field(gt=0, le=36_500), Number] | None = None


class Token(BaseModel):
    id: str
    user_id: str
    kind: TokenKind
    name: str
    login: str | None
    """The GitHub login that it stems from. It works while the allowlist has that."""
    made_by: str | None
    """The id of the token that made it, if one did."""
    created_at: datetime
    used_at: datetime | None
    """To the hour."""
    expires_at: datetime | None


class Issued(Token):
    token: str
    """It is shown only now."""
    refresh_token: str | None = Field(default=None, exclude=True)


class Revoked(Token):
    also_revoked: list[str]
    """The ids of the tokens that it had made."""


class Grant(NamedTuple):
    kind: TokenKind
    name: str
    account: Account | None = None
    client: str | None = None
    """The OAuth client that may renew and revoke it."""
    id: str | None = None
    """A fixed id, which makes a second attempt to issue the token fail."""
    lifetime: timedelta | None = None
    made_by: str | None = None


def new_id() -> str:
    return f"token-{secrets.token_hex(6)}"


async def create(db: Connection, scope: Scope, caller: Caller, request: NewToken) -> Issued:
    if caller.credential == "none":
        raise Conflict(
            "This server lets in all of its owner's programs, so a token would bind nobody. Set "
            "AFTERWORD_API_KEYS first."
        )
    # Otherwise a stolen token could make another, which would outlive it.
    _require_manager(caller, "makes")
    lifetime = timedelta(days=request.expires_in_days) if request.expires_in_days else None
    maker = caller.token_id
    grant = Grant("machine", request.name, caller.account, lifetime=lifetime, made_by=maker)
    async with db.transaction():
        # The lock makes a revocation of the maker wait, so that it finds this token too.
        lock = f"SELECT FROM tokens WHERE {_LIVE} AND id = $3 FOR SHARE"
        if maker and not await db.fetch(lock, scope.user_id, scope.now, maker):
            raise Unauthorized("The token has just been revoked.")
        return await issue(db, scope, grant)


def _require_manager(caller: Caller, verb: str) -> None:
    if caller.credential in ("machine", "dashboard"):
        raise Forbidden(
            f"A {caller.credential} token {verb} no other. Use an admin key, or run "
            "`afterword login`."
        )


async def issue(db: Connection, scope: Scope, grant: Grant) -> Issued:
    user_id, now = scope.user_id, scope.now
    token = _new_secret(user_id)
    refresh = _new_secret(user_id) if grant.kind == "connector" else None
    lifetime = grant.lifetime or _LIFETIMES.get(grant.kind)
    await db.execute(
        # A token that made others is kept, so that they can still be revoked through it.
        """
        DELETE FROM tokens WHERE user_id = $1 AND least(revoked_at, expires_at) < $2
        AND id NOT IN (SELECT made_by FROM tokens WHERE user_id = $1 AND made_by IS NOT NULL)
        """,
        *(user_id, now - _REVOKED_KEPT),
    )
    row = await db.fetchrow(
        f"""
        INSERT INTO tokens (user_id, created_at, id, kind, name, client, digest, refresh_digest,
                            valid_until, expires_at, login, github_id, made_by)
        VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)
        ON CONFLICT DO NOTHING RETURNING {_PUBLIC_COLUMNS}
        """,
        *(user_id, now, grant.id or new_id(), grant.kind, redact(grant.name), grant.client),
        *(_digest(token), refresh and _digest(refresh), refresh and now + ACCESS_TIME),
        *(lifetime and now + lifetime, *(grant.account or (None, None)), grant.made_by),
    )
    if row is None:
        raise Conflict("This sign-in was used already. Start it again.")
    return Issued(**row, token=token, refresh_token=refresh)


async def caller_of(
    database: Database, token: str, now: datetime, allowed: Mapping[str, str]
) -> Caller:
    """Authenticates a token. Each call asks the database, so a revocation holds at once.

    `allowed` is the allowlist, which maps logins to users.
    """
    user_id = user_of(token)
    async with database.connection() as db:
        row = await db.fetchrow(
            f"""
            SELECT kind, id, login, github_id, used_at FROM tokens
            WHERE {_LIVE} AND digest = $3 AND (valid_until <= $2) IS NOT TRUE
            """,
            *(user_id, now, _digest(token)),
        )
    if row is None:
        raise Unauthorized(
            "The token is unknown, expired or revoked. Run `afterword login`, or ask for another."
        )
    if row["login"] and allowed.get(row["login"]) != user_id:
        raise Unauthorized(f"The allowlist no longer gives {row['login']} this memory.")
    if row["used_at"] is None or row["used_at"] < now - _USE_STEP:
        with suppress(Unavailable, asyncpg.ReadOnlySQLTransactionError):
            async with database.connection() as db:
                used = "UPDATE tokens SET used_at = $2 WHERE user_id = $1 AND id = $3"
                await db.execute(used, user_id, now, row["id"])
    account = Account(row["login"], row["github_id"]) if row["login"] else None
    return Caller(row["kind"], user_id, row["id"], account)


async def renew(
    db: Connection, refresh: str, client: str, now: datetime, allowed: Mapping[str, str]
) -> Issued | None:
    """Replaces a connector's access token and its refresh token."""
    if (user_id := user_of(refresh)) is None:
        return None
    token, new_refresh = _new_secret(user_id), _new_secret(user_id)
    row = await db.fetchrow(
        f"""
        UPDATE tokens SET (digest, refresh_digest, valid_until, expires_at) = ($6, $7, $8, $9)
        WHERE {_LIVE} AND refresh_digest = $3 AND client = $4 AND login = ANY($5)
        RETURNING {_PUBLIC_COLUMNS}
        """,
        *(user_id, now, _digest(refresh), client),
        [login for login, user in allowed.items() if user == user_id],
        *(_digest(token), _digest(new_refresh), now + ACCESS_TIME, now + _LIFETIMES["connector"]),
    )
    return Issued(**row, token=token, refresh_token=new_refresh) if row else None


async def revoke_by_secret(db: Connection, token: str, now: datetime) -> None:
    """Revokes the token that has this access or refresh secret, for whoever holds it."""
    await db.execute(
        f"UPDATE tokens SET revoked_at = $2 WHERE {_LIVE} AND $3 IN (digest, refresh_digest)",
        *(user_of(token), now, _digest(token)),
    )


async def login_changed_hands(db: Connection, scope: Scope, account: Account) -> bool:
    """Returns whether a live token stems from another account that had this login."""
    query = f"SELECT FROM tokens WHERE {_LIVE} AND login = $3 AND github_id <> $4"
    return bool(await db.fetch(query, scope.user_id, scope.now, *account))


async def list_tokens(db: Connection, scope: Scope) -> Page[Token]:
    query = f"SELECT {_PUBLIC_COLUMNS} FROM tokens WHERE {_LIVE} ORDER BY created_at, id"
    return Page(results=[Token(**row) for row in await db.fetch(query, scope.user_id, scope.now)])


async def revoke(db: Connection, scope: Scope, caller: Caller, token_id: str) -> Revoked:
    """Ends a token and those that it made, since whoever stole it may hold those too.

    A token that ends itself is only signing out, and leaves the machines that it set up alone.
    """
    token_id = token_id.strip().lower()
    if not (is_signing_out := token_id == caller.token_id):
        _require_manager(caller, "revokes")
    arguments = (scope.user_id, scope.now, token_id)
    async with db.transaction():
        row = await db.fetchrow(
            f"""
            UPDATE tokens SET revoked_at = coalesce(revoked_at, $2) WHERE user_id = $1 AND id = $3
            RETURNING {_PUBLIC_COLUMNS}
            """,
            *arguments,
        )
        if row is None:
            raise NotFound("id: there is no such token; `afterword token list` shows the ids")
        end_made = f"UPDATE tokens SET revoked_at = $2 WHERE {_LIVE} AND made_by = $3 RETURNING id"
        made = [] if is_signing_out else await db.fetch(end_made, *arguments)
    return Revoked(**row, also_revoked=sorted(token["id"] for token in made))


def _new_secret(user_id: str) -> str:
    user = base64.urlsafe_b64encode(user_id.encode()).decode().rstrip("=")
    return f"{TOKEN_PREFIX}{user}.{secrets.token_urlsafe(32)}"


def _digest(token: str) -> bytes:
    """A token has 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(token.encode(errors="replace")).digest()
