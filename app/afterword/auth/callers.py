"""Who is calling, and which users their credential reaches."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from afterword.core.errors import Forbidden
from afterword.core.scope import DEFAULT_USER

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
    expires_at: datetime | None = None

    def user(self, named: str | None) -> str:
        if self.user_id and named not in (None, self.user_id):
            raise Forbidden(
                f"user_id: this token reaches only the user {self.user_id!r}. For another, set "
                "AFTERWORD_TOKEN to an admin key."
            )
        return named or self.user_id or DEFAULT_USER


OWNER = Caller("none")
"""The account that runs a server that has neither keys nor sign-in."""
ADMIN = Caller("admin")
