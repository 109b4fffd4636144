"""Calls the REST API, and turns whatever goes wrong into one line."""

import json
from collections.abc import Mapping
from typing import Any

import httpx

from afterword.core.errors import AfterwordError, Unavailable
from afterword_hooks.repository import without_credentials

_TIMEOUT = httpx.Timeout(300, connect=5)


class NoServer(Unavailable):
    """Nothing listens at the address."""


class Client:
    def __init__(
        self, url: str, headers: httpx.Headers, transport: httpx.AsyncBaseTransport | None = None
    ) -> None:
        self.url = without_credentials(url)
        self._address = url
        self._headers = headers
        self._transport = transport

    async def get(self, path: str, **query: Any) -> dict[str, Any]:
        return await self._request("GET", path, params=_given(query))

    async def post(self, path: str, **body: Any) -> dict[str, Any]:
        # With ASCII escapes, since a command line can hold bytes that are not text.
        return await self._request("POST", path, content=json.dumps(_given(body)))

    async def put(self, path: str, **body: Any) -> dict[str, Any]:
        return await self._request("PUT", path, content=json.dumps(_given(body)))

    async def delete(self, path: str, **query: Any) -> dict[str, Any]:
        return await self._request("DELETE", path, params=_given(query))

    async def _request(self, method: str, path: str, **arguments: Any) -> dict[str, Any]:
        try:
            async with self._http() as http:
                # Neither the key nor the text goes to a stranger that has taken the port.
                health = await http.get("/health/live", timeout=10)
                if self._document(health).get("service") != "afterword":
                    raise self._stranger(health)
                response = await http.request(method, path, headers=self._headers, **arguments)
        except httpx.ConnectError as error:
            raise NoServer(
                f"No server answers at {self.url} ({error}). Start one with `afterword serve`, "
                "or set AFTERWORD_URL."
            ) from None
        except httpx.HTTPError as error:
            raise Unavailable(
                f"The server at {self.url} did not reply ({type(error).__name__}). Try again, or "
                "run `afterword doctor`."
            ) from None
        return self._document(response)

    def _http(self) -> httpx.AsyncClient:
        # A client with a transport of its own ignores the proxy variables.
        return httpx.AsyncClient(
            base_url=self._address, transport=self._transport, timeout=_TIMEOUT
        )

    def _document(self, response: httpx.Response) -> dict[str, Any]:
        try:
            document = response.json()
        except ValueError:
            document = None
        if isinstance(document, dict) and response.is_success:
            return document
        if isinstance(document, dict) and {"title", "detail"} <= document.keys():
            raise AfterwordError(document["detail"])
        raise self._stranger(response)

    def _stranger(self, response: httpx.Response) -> AfterwordError:
        return AfterwordError(
            f"What answers at {self.url} is not afterword (HTTP {response.status_code}). Check "
            "AFTERWORD_URL and AFTERWORD_PORT."
        )


def _given(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
