"""Calls the REST API with plain JSON, for the commands, the MCP tools and the importer."""

import json
from collections.abc import AsyncIterable, AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any
from urllib.parse import quote

import httpx

from afterword.client import connection, responses
from afterword.client.connection import Endpoint
from afterword.core.errors import blaming
from afterword.core.ids import MemoryId, loop_id
from afterword_hooks.address import without_credentials


class Client:
    """A client that keeps no connection between calls, so it needs no closing."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.url = without_credentials(endpoint.url)
        self._endpoint = endpoint

    async def get(self, path: str, /, **query: Any) -> dict[str, Any]:
        return await self._request("GET", path, params=without_nulls(query))

    async def text(self, path: str, **query: Any) -> str:
        async with self.stream("GET", path, params=without_nulls(query)) as response:
            await response.aread()
        return response.text

    async def get_all(self, path: str, **query: Any) -> dict[str, Any]:
        """Returns every page's `results`, as one page."""
        page = await self.get(path, **query)
        results = page["results"]
        while page["cursor"]:
            page = await self.get(path, **query, cursor=page["cursor"])
            results += page["results"]
        return page | {"results": results}

    async def post(self, path: str, **body: Any) -> dict[str, Any]:
        # The JSON has ASCII escapes, since a command line can hold bytes that are not text.
        return await self._request("POST", path, content=json.dumps(without_nulls(body)))

    async def put(self, path: str, **body: Any) -> dict[str, Any]:
        return await self._request("PUT", path, content=json.dumps(without_nulls(body)))

    async def delete(self, path: str, **query: Any) -> dict[str, Any]:
        return await self._request("DELETE", path, params=without_nulls(query))

    async def form(self, path: str, **fields: str) -> dict[str, Any]:
        """Posts a form to an OAuth route, and returns an OAuth error as it does any other reply."""
        async with connection.stream(self._endpoint, "POST", path, data=fields) as response:
            await response.aread()
        with suppress(ValueError, TypeError):
            if response.is_client_error and "error" in response.json():
                return dict(response.json())
        return responses.json_object(self.url, response)

    async def upload(self, path: str, chunks: AsyncIterable[bytes], **query: Any) -> dict[str, Any]:
        """Posts a body of any size, and waits for as long as the server takes."""
        patient = Client(self._endpoint._replace(timeout=None))
        return await patient._request("POST", path, content=chunks, params=without_nulls(query))

    async def _request(self, method: str, path: str, **arguments: Any) -> dict[str, Any]:
        async with connection.stream(self._endpoint, method, path, **arguments) as response:
            await response.aread()
        return responses.json_object(self.url, response)

    @asynccontextmanager
    async def stream(
        self, method: str, path: str, **arguments: Any
    ) -> AsyncIterator[httpx.Response]:
        """Yields a successful reply whose body is still to be read."""
        async with connection.stream(self._endpoint, method, path, **arguments) as response:
            if not response.is_success:
                await response.aread()
                responses.require_success(self.url, response)
            yield response


def without_nulls(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def memory_path(id: str, action: str = "") -> str:
    """The id is checked here, since a bad one could name another route."""
    with blaming("id"):
        MemoryId.parse(str(id))
    return f"/api/memory/{segment(str(id).strip())}{action and '/'}{action}"


def intention_path(id: str, action: str = "") -> str:
    with blaming("id"):
        return f"/api/intentions/{loop_id(str(id))}{action and '/'}{action}"


def segment(text: str) -> str:
    """Escapes one segment of a path. Dots are escaped too, or a URL would lose a segment `..`."""
    return quote(text, safe=":", errors="replace").replace(".", "%2E")
