"""Defines the errors that a user can act on, which the API, tools and commands each render."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple


class Fault(NamedTuple):
    """What is wrong with one field of a request."""

    field: str
    cause: str

    def __str__(self) -> str:
        return f"{self.field}: {self.cause}" if self.field else self.cause


class AfterwordError(Exception):
    """An error whose message is one line that names the cause and, if there is one, the cure."""

    status = 500


class Malformed(AfterwordError):
    status = 400


class Unauthorized(AfterwordError):
    status = 401


class Forbidden(AfterwordError):
    status = 403


class NotFound(AfterwordError):
    status = 404


class Conflict(AfterwordError):
    status = 409


class TooLarge(AfterwordError):
    status = 413


class Invalid(AfterwordError):
    status = 422

    def __init__(self, faults: Sequence[Fault]) -> None:
        super().__init__("; ".join(map(str, faults)))
        self.faults = faults

    @classmethod
    def field(cls, field: str, cause: str) -> "Invalid":
        return cls([Fault(field, cause)])


@contextmanager
def blaming(field: str) -> Iterator[None]:
    """Turns a `ValueError` into an `Invalid` that names the field."""
    try:
        yield
    except ValueError as error:
        raise Invalid.field(field, str(error)) from None


class Unavailable(AfterwordError):
    status = 503


class CannotStart(AfterwordError):
    """The operator must change something: trying again would fail in the same way."""
