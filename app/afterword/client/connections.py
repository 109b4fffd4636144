"""Has httpx check each new connection's listener before it sends anything on it."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

import httpx

from afterword.client.responses import NoServer
from afterword.core.errors import Forbidden
from afterword_hooks.destination import Destination
from afterword_hooks.listeners import ForeignListener, require_trusted

# With this event, httpcore's `trace` extension hands over the new stream.
_CONNECTED = "connection.connect_tcp.complete"


def check(destination: Destination, event: str, info: dict[str, Any]) -> None:
    """A `trace` callback for a blocking client."""
    if event == _CONNECTED:
        try:
            _require_trusted(destination, info["return_value"])
        except BaseException:
            info["return_value"].close()
            raise


def checking(destination: Destination) -> Callable[[str, dict[str, Any]], Awaitable[None]]:
    """Makes a `trace` callback for an async client."""

    async def trace(event: str, info: dict[str, Any]) -> None:
        if event == _CONNECTED:
            try:
                await asyncio.to_thread(_require_trusted, destination, info["return_value"])
            except BaseException:
                await info["return_value"].aclose()
                raise

    return trace


def _require_trusted(destination: Destination, stream: Any) -> None:
    try:
        server, client = stream.get_extra_info("server_addr"), stream.get_extra_info("client_addr")
        if not (server and client):
            raise ConnectionResetError
        require_trusted(destination, server[:2], client[:2])
    except ForeignListener as error:
        raise (NoServer if destination.is_own else Forbidden)(str(error)) from None
    except OSError as error:
        raise httpx.ReadError(str(error)) from None
