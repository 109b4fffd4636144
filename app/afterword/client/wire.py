"""Carries calls over connections that stay open."""

import asyncio
import os
import threading
import time
from functools import partial
from typing import Any, Protocol

import httpx

from afterword.client import connections
from afterword.client.responses import accepted, reaching, require_afterword
from afterword.client.target import Target
from afterword_hooks.destination import Destination

_CONNECT_SECONDS = 5
_HEALTH_SECONDS = 10
# The server drops a connection that has been idle for 75 s. The pool has no upper limit, since a
# call that holds one connection may need another for the health check.
_LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=20, keepalive_expiry=60)
# Each new connection is preceded by a health check.
_CONNECTING = "connection.connect_tcp.started"
_OTHERWISE = "give `url` or `storage_path`"


class Wire(Protocol):
    """All that a client waits for."""

    async def start(self) -> str:
        """The server's URL. A store's server is started, if none runs."""

    async def send(self, method: str, path: str, content: bytes | None) -> httpx.Response: ...

    async def sleep(self, seconds: float) -> None: ...

    async def close(self) -> None: ...


class AsyncWire:
    def __init__(self, target: Target) -> None:
        self._target = target
        # A connection belongs to the loop that made it, and a program may run several.
        self._pools: dict[tuple[asyncio.AbstractEventLoop, str], httpx.AsyncClient] = {}

    async def start(self) -> str:
        return (await self._destination()).url

    async def _destination(self) -> Destination:
        return self._target.destination() or await asyncio.to_thread(self._target.start)

    async def send(self, method: str, path: str, content: bytes | None) -> httpx.Response:
        destination = await self._destination()
        url, http = destination.url, self._pool(destination)
        patience = _patience(self._target.timeout)
        check_listener = connections.checking(destination)

        async def check(event: str, info: dict[str, Any]) -> None:
            if event == _CONNECTING:
                traced = {"trace": check_listener}
                health = await http.get("/health/live", timeout=patience, extensions=traced)
                require_afterword(url, health)
            await check_listener(event, info)

        headers = self._target.headers(destination)
        with reaching(url, _OTHERWISE):
            response = await http.request(
                method, path, content=content, headers=headers, extensions={"trace": check}
            )
        return accepted(url, response)

    def _pool(self, destination: Destination) -> httpx.AsyncClient:
        key = (asyncio.get_running_loop(), destination.url)
        if key not in self._pools:
            for old in [old for old in list(self._pools) if old[0].is_closed()]:
                self._pools.pop(old, None)
            self._pools[key] = httpx.AsyncClient(**_options(destination, self._target.timeout))
        return self._pools[key]

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def close(self) -> None:
        pools, self._pools = self._pools, {}
        try:
            for (loop, _), http in pools.items():
                if loop is asyncio.get_running_loop():
                    await http.aclose()
        finally:
            await asyncio.to_thread(self._target.release)


class BlockingWire:
    """Its coroutines block and never suspend, so they run without an event loop."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._turn = threading.Lock()
        # By process, since a forked child must not read its parent's replies.
        self._pools: dict[tuple[int, str], httpx.Client] = {}

    async def start(self) -> str:
        return self._destination().url

    def _destination(self) -> Destination:
        return self._target.destination() or self._target.start()

    async def send(self, method: str, path: str, content: bytes | None) -> httpx.Response:
        destination = self._destination()
        url, http = destination.url, self._pool(destination)
        patience = _patience(self._target.timeout)
        check_listener = partial(connections.check, destination)

        def check(event: str, info: dict[str, Any]) -> None:
            if event == _CONNECTING:
                traced = {"trace": check_listener}
                require_afterword(
                    url, http.get("/health/live", timeout=patience, extensions=traced)
                )
            check_listener(event, info)

        headers = self._target.headers(destination)
        with reaching(url, _OTHERWISE):
            response = http.request(
                method, path, content=content, headers=headers, extensions={"trace": check}
            )
        return accepted(url, response)

    def _pool(self, destination: Destination) -> httpx.Client:
        key = (os.getpid(), destination.url)
        if key not in self._pools:
            with self._turn:
                if key not in self._pools:
                    self._pools[key] = httpx.Client(**_options(destination, self._target.timeout))
        return self._pools[key]

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def close(self) -> None:
        pools, self._pools = self._pools, {}
        try:
            for http in pools.values():
                http.close()
        finally:
            self._target.release()


def _patience(timeout: float | None) -> float:
    return min(timeout or _HEALTH_SECONDS, _HEALTH_SECONDS)


def _options(destination: Destination, timeout: float | None) -> dict[str, Any]:
    url = destination.url
    plain_loopback = destination.is_local and not url.startswith("https")
    return {
        "base_url": url,
        "timeout": httpx.Timeout(timeout, connect=_CONNECT_SECONDS),
        "limits": _LIMITS,
        # Loopback is never reached through a proxy.
        "trust_env": not destination.is_local,
        # Loading the certificates takes longer than a call, and plain HTTP needs none.
        "verify": not plain_loopback and httpx.create_ssl_context(),
    }
