"""The base of the replies that server and client share, and the paging of lists."""

import base64
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any, Generic, TypeVar, get_args

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    GetPydanticSchema,
    WithJsonSchema,
)
from pydantic_core import CoreSchema

from afterword.core.errors import Invalid

Item = TypeVar("Item")
Limit = Annotated[int, Field(ge=1, le=1000)]


def _any_string(choices: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
    documented = WithJsonSchema({"enum": list(get_args(choices)), "type": "string"})
    return handler.generate_schema(Annotated[str, documented])


Open = Annotated[Item, GetPydanticSchema(_any_string)]
"""`Open[Literal[...]]` documents its choices but takes any string, as a newer server may send."""

_dumping_every_field = ContextVar("dumping_every_field", default=False)


def left_out_if(default: object) -> Any:
    """Declares a field that is not sent while it has its default, to save an agent's tokens."""
    return Field(
        default=default,
        exclude_if=lambda value: value == default and not _dumping_every_field.get(),
    )


def _with_every_field(dump: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(dump)
    def dump_every_field(self: BaseModel, **options: Any) -> Any:
        token = _dumping_every_field.set(True)
        try:
            return dump(self, **options)
        finally:
            _dumping_every_field.reset(token)

    return dump_every_field


class Reply(BaseModel):
    """A reply keeps the fields that it does not know, so a client can read a newer server's.

    To build one from a row that has more columns, pass `extra="ignore"` to `model_validate`, or
    the server would send those too.
    """

    model_config = ConfigDict(
        extra="allow",
        defer_build=True,
        # The OpenAPI document describes this server, which sends no undeclared field.
        json_schema_extra=lambda schema: schema.pop("additionalProperties"),
    )

    if not TYPE_CHECKING:
        # A program that dumps a reply gets the same keys each time. FastAPI calls neither method.
        model_dump = _with_every_field(BaseModel.model_dump)
        model_dump_json = _with_every_field(BaseModel.model_dump_json)


class Skipped(Reply):
    """An item of a batch that was left out, and why."""

    index: int
    """The item's place in the request's list, from 0."""
    id: str | None = None
    reason: str


class Page(Reply, Generic[Item]):
    results: list[Item]
    cursor: str | None = None
    """Send the cursor back for the next page. It is null on the last page."""
    hint: str | None = None


def make_cursor(*place: int) -> str:
    """Encodes the last row's place in the order as a cursor, which is opaque to the caller."""
    return base64.urlsafe_b64encode(" ".join(map(str, place)).encode()).decode().rstrip("=")


def read_cursor(cursor: str, size: int) -> list[int]:
    try:
        place = [int(part) for part in base64.urlsafe_b64decode(cursor + "==").split()]
    except ValueError:
        place = []
    if len(place) != size or not all(0 <= number < 3 * 10**17 for number in place):
        raise Invalid.field("cursor", "this is not a cursor that this route gave")
    return place


def offset_of(cursor: str | None) -> int:
    return read_cursor(cursor, 1)[0] if cursor else 0


def cursor_after(start: int, limit: int, fetched: Sequence[object]) -> str | None:
    """Returns the next page's cursor, given up to `limit + 1` rows that begin at `start`."""
    return make_cursor(start + limit) if len(fetched) > limit else None


def page_of(items: Sequence[Item], limit: int, cursor: str | None) -> Page[Item]:
    """Returns one page of a list that is short enough to be held whole."""
    end = offset_of(cursor) + limit
    next_cursor = make_cursor(end) if end < len(items) else None
    return Page(results=list(items[end - limit : end]), cursor=next_cursor)
