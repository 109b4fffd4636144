"""Turns each failed request and each unexpected response into a typed error."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx

from afterword.core import errors
from afterword.core.errors import AfterwordError, Fault, Invalid, Unavailable
from afterword_hooks.address import without_credentials

_ERRORS = {
    kind.status: kind
    for kind in (
        errors.Malformed,
        errors.Unauthorized,
        errors.Forbidden,
        errors.NotFound,
        errors.Conflict,
        errors.TooLarge,
        errors.Unavailable,
    )
}


class NoServer(Unavailable):
    """Nothing listens at the address, or another account has this account's usual port."""


@contextmanager
def mapping_failures(url: str, cure: str) -> Iterator[None]:
    """Turns httpx's errors into ours. `cure` says how the user names another server."""
    try:
        yield
    except httpx.ConnectError as error:
        raise NoServer(
            f"No server answers at {without_credentials(url)} ({error}). Start one with "
            f"`afterword serve`, or {cure}."
        ) from None
    except httpx.HTTPError as error:
        raise Unavailable(
            f"The server at {without_credentials(url)} did not reply ({type(error).__name__}). "
            "Try again, or run `afterword doctor`."
        ) from None


def require_afterword(url: str, health: httpx.Response) -> None:
    """Raises unless a health check was answered by afterword, not by a stranger on its port."""
    if json_object(url, health).get("service") != "afterword":
        raise _stranger(url, health)


def require_success(url: str, response: httpx.Response) -> None:
    """Raises the error that the server's problem document describes, if there is one."""
    if response.is_success:
        return
    problem = _as_object(response) or {}
    if not {"title", "detail"} <= problem.keys():
        raise _stranger(url, response)
    if response.status_code == Invalid.status:
        faults = [Fault(fault["field"], fault["cause"]) for fault in problem.get("errors", [])]
        raise Invalid(faults or [Fault("", problem["detail"])])
    raise _ERRORS.get(response.status_code, AfterwordError)(problem["detail"])


def json_object(url: str, response: httpx.Response) -> dict[str, Any]:
    require_success(url, response)
    found = _as_object(response)
    if found is None:
        raise _stranger(url, response)
    return found


def _as_object(response: httpx.Response) -> dict[str, Any] | None:
    try:
        parsed = response.json()
    except ValueError:
        return None
    return parsed if isinstance(parsed, dict) else None


def _stranger(url: str, response: httpx.Response) -> AfterwordError:
    where, status = without_credentials(url), response.status_code
    if response.is_server_error:
        # A gateway answers with such a status while the server behind it restarts.
        return Unavailable(
            f"The server at {where} failed (HTTP {status}). Try again, or read its log."
        )
    return AfterwordError(
        f"What answers at {where} is not afterword (HTTP {status}). Check the URL that you gave, "
        "AFTERWORD_URL and AFTERWORD_PORT."
    )
