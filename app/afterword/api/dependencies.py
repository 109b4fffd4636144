"""FastAPI dependencies that give a route the server's resources and the caller's scope."""

from dataclasses import dataclass
from typing import Annotated, TypeVar
from urllib.parse import unquote_to_bytes

from fastapi import Depends, Path, Query, Request

from afterword.auth.tokens import Caller
from afterword.core import limits
from afterword.core.errors import Forbidden, Invalid
from afterword.core.json_text import storable
from afterword.core.scope import Scope
from afterword.recall.resources import Resources
from afterword.schemas.requests import Name, UserRequest
from afterword_hooks.server import ALIASES_HEADER, PROJECT_HEADER

CALLER = "afterword.caller"
"""The key under which the guard stores the caller in a request's ASGI scope."""
AnyQuery = TypeVar("AnyQuery", bound=UserRequest)
Model = TypeVar("Model")
FromQuery = Annotated[Model, Query()]
"""A request model whose fields arrive in the query string."""
ForUser = FromQuery[UserRequest]
"""A query string that names at most the user."""
UserId = Annotated[Name, Path()]


@dataclass(frozen=True)
class _Call(Resources):
    """The server's resources, together with the request that is being answered."""

    request: Request

    @property
    def caller(self) -> Caller:
        """The caller that the guard authenticated. A route that needs no key has none."""
        caller: Caller = self.request.scope[CALLER]
        return caller

    def scope(self, body: UserRequest) -> Scope:
        named = getattr(body, "project", None)
        project = (named,) if named else self._connection_project()
        return self.settings.scope(self.caller.user(body.user_id), self.clock(), project)

    def _connection_project(self) -> tuple[str, ...]:
        headers = self.request.headers
        given = [headers.get(PROJECT_HEADER, ""), *headers.get(ALIASES_HEADER, "").split(",")]
        names = [_header_text(value) for value in given if value.strip()]
        if any(len(name) > limits.PATH_CHARS for name in names):
            raise Invalid.field(PROJECT_HEADER, f"it is over {limits.PATH_CHARS} characters")
        return tuple(filter(None, names))


def for_user(user_id: str, query: AnyQuery) -> AnyQuery:
    """Return the query with the `user_id` from the route's path, which it must not contradict."""
    if query.user_id not in (None, user_id):
        raise Forbidden("user_id: the path and the query name different users")
    return query.model_copy(update={"user_id": user_id})


def _header_text(value: str) -> str:
    """Decode a header's value, which is UTF-8, either raw or percent-encoded."""
    return storable(unquote_to_bytes(value.encode("latin-1")).decode(errors="replace")).strip()


async def _call(request: Request) -> _Call:
    return _Call(**vars(request.app.state.resources), request=request)


Call = Annotated[_Call, Depends(_call)]
