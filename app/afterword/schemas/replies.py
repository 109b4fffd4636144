"""What replies share.

Cursors. To a caller they are opaque; inside, each is the last row's place in the order."""

import base64
from collections.abc import Sequence
from typing import Annotated, Any, Generic, TypeVar

from pydantic import BaseModel, Field

from afterword.core.errors import Invalid


def left_out_if(default: object) -> Any:
    """A field that a reply has only where it is something else, which saves an agent's tokens."""
    return Field(default=default, exclude_if=lambda value: value == default)


Item = TypeVar("Item")
Limit = Annotated[int, Field(ge=1, le=1000)]


class Page(BaseModel, Generic[Item]):
    results: list[Item]
    cursor: str | None = None
    """Send it back for the next page. It is null on the last."""
    hint: str | None = None


def make_cursor(*place: int) -> str:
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
    """For rows that were fetched from `start`, with one more than `limit` asked for."""
    return make_cursor(start + limit) if len(fetched) > limit else None


def page_of(items: Sequence[Item], limit: int, cursor: str | None) -> Page[Item]:
    """One page of a list that is short enough to be held whole."""
    end = offset_of(cursor) + limit
    following = make_cursor(end) if end < len(items) else None
    return Page(results=list(items[end - limit : end]), cursor=following)
