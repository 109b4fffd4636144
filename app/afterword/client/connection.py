"""Sends HTTP requests to a server, for the commands, the MCP tools and `Memory` alike.

Neither the key nor any text is sent until the listener is known to be trusted and to be afterword.
"""

import asyncio
import os
import threading
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext
from typing import Any, NamedTuple, Protocol, TypeVar

import httpx

from afterword.client import responses
from afterword.client.responses import NoServer
from afterword.core.errors import Forbidden
from afterword_hooks.destination import Destination
from afterword_hooks.listeners import ForeignListener, require_trusted

Result = TypeVar("Result")

_CONNECT_SECONDS = 5
_HEALTH_SECONDS = 10
# The server drops a connection that has been idle for 75 s. The pool has no upper limit, since a
# call that holds one connection may need another for the health check.
_LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=20, keepalive_expiry=60)
# These are events of httpcore's `trace` extension. The second hands over the new stream.
_CONNECTING = "connection.connect_tcp.started"
_CONNECTED = "connection.connect_tcp.complete"


class Endpoint(NamedTuple):
    """A server's address, and how requests are sent to it."""

    url: str
    headers: httpx.Headers
    destination: Destination | None = None
    """The destination against which each connection's listener is checked."""
    transport: httpx.AsyncBaseTransport | None = None
    """A transport that replaces the network, for a server in this process."""
    timeout: float | None = 300
    """The seconds that one reply may take."""
    cure: str = "set AFTERWORD_URL"
    """How the user names another server, for the error that says that none answers."""

    def client_options(self) -> dict[str, Any]:
        is_local = self.destination is None or self.destination.is_local
        needs_no_tls = is_local and not self.url.startswith("https")
        return {
            "base_url": self.url,
            "timeout": httpx.Timeout(self.timeout, connect=_CONNECT_SECONDS),
            "limits": _LIMITS,
            # Loopback is never reached through a proxy.
            "trust_env": not is_local,
            # Loading the certificates takes longer than a call, and plain HTTP needs none.
            "verify": not needs_no_tls and httpx.create_ssl_context(),
        }

    def health_check(self, trace: Callable[..., object], *, pooled: bool) -> dict[str, Any]:
        """Returns the arguments of the request that asks the listener whether it is afterword."""
        return {
            "url": "/health/live",
            "timeout": min(self.timeout or _HEALTH_SECONDS, _HEALTH_SECONDS),
            # A stranger's connection must not stay in a pool, where the next call would reuse it.
            "headers": {"Connection": "close"} if pooled else {},
            "extensions": {"trace": trace},
        }

    def check_listener(self, stream: Any) -> None:
        """Raises unless the account behind a new connection may be sent the user's key and text."""
        if self.destination is None:
            return
        try:
            server, client = map(stream.get_extra_info, ("server_addr", "client_addr"))
            if not (server and client):
                raise ConnectionResetError
            require_trusted(self.destination, server[:2], client[:2])
        except ForeignListener as error:
            raise (NoServer if self.destination.is_own else Forbidden)(str(error)) from None
        except OSError as error:
            raise httpx.ReadError(str(error)) from None


@asynccontextmanager
async def stream(
    endpoint: Endpoint,
    method: str,
    path: str,
    pool: httpx.AsyncClient | None = None,
    **arguments: Any,
) -> AsyncIterator[httpx.Response]:
    """Yields a reply of any status, whose body is still to be read.

    Without a pool, the health check and the request share one connection, which is then closed.
    """

    async def check_listener(event: str, info: dict[str, Any]) -> None:
        if event == _CONNECTED:
            try:
                await asyncio.to_thread(endpoint.check_listener, info["return_value"])
            except BaseException:
                await info["return_value"].aclose()
                raise

    async def check_health() -> None:
        health = await http.get(**endpoint.health_check(check_listener, pooled=pool is not None))
        responses.require_afterword(endpoint.url, health)

    async def check_new_connection(event: str, info: dict[str, Any]) -> None:
        if event == _CONNECTING and pool:
            await check_health()
        await check_listener(event, info)

    arguments |= {"headers": endpoint.headers, "extensions": {"trace": check_new_connection}}
    with responses.mapping_failures(endpoint.url, endpoint.cure):
        async with nullcontext(pool) if pool else _async_client(endpoint) as http:
            if not pool:
                await check_health()
            async with http.stream(method, path, **arguments) as response:
                yield response


def _async_client(endpoint: Endpoint) -> httpx.AsyncClient:
    return httpx.AsyncClient(transport=endpoint.transport, **endpoint.client_options())


class Connections(Protocol):
    """A pool of open connections, with all else that a method of `Memory` waits for."""

    async def send(
        self, endpoint: Endpoint, method: str, path: str, content: bytes | None
    ) -> httpx.Response: ...

    async def run_blocking(self, function: Callable[[], Result]) -> Result: ...

    async def sleep(self, seconds: float) -> None: ...

    async def close(self) -> None: ...


class AsyncConnections:
    def __init__(self) -> None:
        # A connection belongs to the loop that made it, and a program may run several.
        self._pools: dict[tuple[asyncio.AbstractEventLoop, str], httpx.AsyncClient] = {}

    async def send(
        self, endpoint: Endpoint, method: str, path: str, content: bytes | None
    ) -> httpx.Response:
        async with stream(endpoint, method, path, self._pool(endpoint), content=content) as reply:
            await reply.aread()
        return reply

    def _pool(self, endpoint: Endpoint) -> httpx.AsyncClient:
        key = (asyncio.get_running_loop(), endpoint.url)
        if key not in self._pools:
            for loop, url in list(self._pools):
                if loop.is_closed():
                    self._pools.pop((loop, url), None)
            self._pools[key] = _async_client(endpoint)
        return self._pools[key]

    async def run_blocking(self, function: Callable[[], Result]) -> Result:
        return await asyncio.to_thread(function)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def close(self) -> None:
        pools, self._pools = self._pools, {}
        for (loop, _), http in pools.items():
            if loop is asyncio.get_running_loop():
                await http.aclose()


class BlockingConnections:
    """These coroutines block and never suspend, so they run without an event loop."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        # Each process has its own pools, since a forked child must not read its parent's replies.
        self._pools: dict[tuple[int, str], httpx.Client] = {}

    async def send(
        self, endpoint: Endpoint, method: str, path: str, content: bytes | None
    ) -> httpx.Response:
        http = self._pool(endpoint)

        def check_listener(event: str, info: dict[str, Any]) -> None:
            if event == _CONNECTED:
                try:
                    endpoint.check_listener(info["return_value"])
                except BaseException:
                    info["return_value"].close()
                    raise

        def check_new_connection(event: str, info: dict[str, Any]) -> None:
            if event == _CONNECTING:
                health = http.get(**endpoint.health_check(check_listener, pooled=True))
                responses.require_afterword(endpoint.url, health)
            check_listener(event, info)

        extensions = {"trace": check_new_connection}
        with responses.mapping_failures(endpoint.url, endpoint.cure):
            return http.request(
                method, path, content=content, headers=endpoint.headers, extensions=extensions
            )

    def _pool(self, endpoint: Endpoint) -> httpx.Client:
        key = (os.getpid(), endpoint.url)
        if key not in self._pools:
            with self._lock:
                if key not in self._pools:
                    self._pools[key] = httpx.Client(**endpoint.client_options())
        return self._pools[key]

    async def run_blocking(self, function: Callable[[], Result]) -> Result:
        return function()

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def close(self) -> None:
        pools, self._pools = self._pools, {}
        for http in pools.values():
            http.close()
