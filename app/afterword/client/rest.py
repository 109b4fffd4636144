"""Calls the REST API, and turns whatever goes wrong into one line."""

import json
from collections.abc import AsyncIterable, AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

import httpx

from afterword.client import connections, responses
from afterword.client.responses import NoServer as NoServer
from afterword_hooks.address import without_credentials
from afterword_hooks.destination import Destination

_TIMEOUT = httpx.Timeout(300, connect=5)


class Client:
    def __init__(
        self,
        url: str,
        headers: httpx.Headers,
        transport: httpx.AsyncBaseTransport | None = None,
        destination: Destination | None = None,
    ) -> None:
        """With `destination`, each connection's listener is checked before it is sent anything."""
        self._extensions = {"trace": connections.checking(destination)} if destination else {}
        self.url = without_credentials(url)
        self._address = url
        self._headers = headers
        self._transport = transport

    async def get(self, path: str, **query: Any) -> dict[str, Any]:
        return await self._request("GET", path, params=without_nulls(query))

    async def get_all(self, path: str, **query: Any) -> dict[str, Any]:
        """Every page's `results`, as one page."""
        page = await self.get(path, **query)
        results = page["results"]
        while page["cursor"]:
            page = await self.get(path, **query, cursor=page["cursor"])
            results += page["results"]
        return page | {"results": results}

    async def post(self, path: str, **body: Any) -> dict[str, Any]:
        # With ASCII escapes, since a command line can hold bytes that are not text.
        return await self._request("POST", path, content=json.dumps(without_nulls(body)))

    async def put(self, path: str, **body: Any) -> dict[str, Any]:
        return await self._request("PUT", path, content=json.dumps(without_nulls(body)))

    async def delete(self, path: str, **query: Any) -> dict[str, Any]:
        return await self._request("DELETE", path, params=without_nulls(query))

    async def form(self, path: str, **fields: str) -> dict[str, Any]:
        """For OAuth's routes. Their errors are replies too."""
        async with self.stream("POST", path, data=fields, refused_too=True) as response:
            await response.aread()
        with suppress(ValueError, TypeError):
            if response.is_client_error and "error" in response.json():
                return dict(response.json())
        return responses.document(self.url, response)

    async def upload(self, path: str, chunks: AsyncIterable[bytes], **query: Any) -> dict[str, Any]:
        """It waits for as long as the server takes."""
        patient = httpx.Timeout(None, connect=_TIMEOUT.connect)
        given = {"content": chunks, "params": without_nulls(query), "timeout": patient}
        return await self._request("POST", path, **given)

    async def _request(self, method: str, path: str, **arguments: Any) -> dict[str, Any]:
        async with self.stream(method, path, **arguments) as response:
            await response.aread()
        return responses.document(self.url, response)

    @asynccontextmanager
    async def stream(
        self, method: str, path: str, *, refused_too: bool = False, **arguments: Any
    ) -> AsyncIterator[httpx.Response]:
        """A reply whose body is still to be read."""
        with responses.reaching(self.url, "set AFTERWORD_URL"):
            async with self._http() as http:
                health = await http.get("/health/live", timeout=10, extensions=self._extensions)
                responses.require_afterword(self.url, health)
                arguments |= {"headers": self._headers, "extensions": self._extensions}
                async with http.stream(method, path, **arguments) as reply:
                    if not (reply.is_success or refused_too):
                        await reply.aread()
                        responses.accepted(self.url, reply)
                    yield reply

    def _http(self) -> httpx.AsyncClient:
        # A client with a transport of its own ignores the proxy variables.
        return httpx.AsyncClient(
            base_url=self._address, transport=self._transport, timeout=_TIMEOUT
        )


def without_nulls(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
