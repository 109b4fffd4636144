"""Carries calls over connections that stay open, and turns each failure into a typed error."""

import asyncio
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Protocol

import httpx

from afterword.client.target import Target
from afterword.core import errors
from afterword.core.errors import AfterwordError, Fault, Invalid, Unavailable
from afterword.remote.client import NoServer
from afterword.remote.connect import is_local
from afterword_hooks.repository import without_credentials

_CONNECT_SECONDS = 5
_HEALTH_SECONDS = 10
# The server drops a connection that has been idle for 75 s. The pool has no upper limit, since a
# call that holds one connection may need another for the health check.
_LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=20, keepalive_expiry=60)
_CONNECTING = "connection.connect_tcp.started"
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
        return self._target.url() or await asyncio.to_thread(self._target.start)

    async def send(self, method: str, path: str, content: bytes | None) -> httpx.Response:
        url = await self.start()
        http, patience = self._pool(url), _patience(self._target.timeout)

        async def check(event: str, _: object) -> None:
            if event == _CONNECTING:
                _require_afterword(url, await http.get("/health/live", timeout=patience))

        headers = self._target.headers(url)
        with _reaching(url):
            response = await http.request(
                method, path, content=content, headers=headers, extensions={"trace": check}
            )
        return _accepted(url, response)

    def _pool(self, url: str) -> httpx.AsyncClient:
        key = (asyncio.get_running_loop(), url)
        if key not in self._pools:
            for old in [old for old in list(self._pools) if old[0].is_closed()]:
                self._pools.pop(old, None)
            self._pools[key] = httpx.AsyncClient(**_options(url, self._target.timeout))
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
        return self._target.url() or self._target.start()

    async def send(self, method: str, path: str, content: bytes | None) -> httpx.Response:
        url = await self.start()
        http, patience = self._pool(url), _patience(self._target.timeout)

        def check(event: str, _: object) -> None:
            if event == _CONNECTING:
                _require_afterword(url, http.get("/health/live", timeout=patience))

        headers = self._target.headers(url)
        with _reaching(url):
            response = http.request(
                method, path, content=content, headers=headers, extensions={"trace": check}
            )
        return _accepted(url, response)

    def _pool(self, url: str) -> httpx.Client:
        key = (os.getpid(), url)
        if key not in self._pools:
            with self._turn:
                if key not in self._pools:
                    self._pools[key] = httpx.Client(**_options(url, self._target.timeout))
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


def _options(url: str, timeout: float | None) -> dict[str, Any]:
    plain_loopback = is_local(url) and not url.startswith("https")
    return {
        "base_url": url,
        "timeout": httpx.Timeout(timeout, connect=_CONNECT_SECONDS),
        "limits": _LIMITS,
        # Loopback is never reached through a proxy.
        "trust_env": not is_local(url),
        # Loading the certificates takes longer than a call, and plain HTTP needs none.
        "verify": not plain_loopback and httpx.create_ssl_context(),
    }


@contextmanager
def _reaching(url: str) -> Iterator[None]:
    try:
        yield
    except httpx.ConnectError as error:
        raise NoServer(
            f"No server answers at {without_credentials(url)} ({error}). Start one with "
            "`afterword serve`, or give `url` or `storage_path`."
        ) from None
    except httpx.HTTPError as error:
        raise Unavailable(
            f"The server at {without_credentials(url)} did not reply ({type(error).__name__}). "
            "Try again, or run `afterword doctor`."
        ) from None


def _require_afterword(url: str, health: httpx.Response) -> None:
    """Before each new connection: neither key nor text goes to a stranger that has the port."""
    if _document(health).get("service") != "afterword":
        raise _stranger(url, health)


def _accepted(url: str, response: httpx.Response) -> httpx.Response:
    if response.is_success:
        return response
    problem = _document(response)
    if not {"title", "detail"} <= problem.keys():
        raise _stranger(url, response)
    if response.status_code == Invalid.status:
        faults = [Fault(fault["field"], fault["cause"]) for fault in problem.get("errors", [])]
        raise Invalid(faults or [Fault("", problem["detail"])])
    raise _ERRORS.get(response.status_code, AfterwordError)(problem["detail"])


def _document(response: httpx.Response) -> dict[str, Any]:
    try:
        document = response.json()
    except ValueError:
        return {}
    return document if isinstance(document, dict) else {}


def _stranger(url: str, response: httpx.Response) -> AfterwordError:
    where, status = without_credentials(url), response.status_code
    if response.is_server_error:
        # A gateway says so while the server behind it restarts.
        return Unavailable(
            f"The server at {where} failed (HTTP {status}). Try again, or read its log."
        )
    return AfterwordError(
        f"What answers at {where} is not afterword (HTTP {status}). Check `url`, AFTERWORD_URL "
        "and AFTERWORD_PORT."
    )
