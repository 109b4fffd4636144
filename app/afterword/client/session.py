"""What every method does: adds the user, sends the fields, and reads the reply."""

import json
import os
from collections.abc import Callable, Mapping
from typing import Any, TypeVar
from urllib.parse import urlencode

import httpx
from pydantic import ValidationError

from afterword.client.arguments import ForUser, as_json
from afterword.client.replies import Reply
from afterword.client.repository import names_of
from afterword.client.wire import Wire
from afterword.core.errors import AfterwordError, Invalid
from afterword.core.scope import DEFAULT_USER
from afterword.schemas.requests import faults_of

Shape = TypeVar("Shape", bound=Reply)


class Session:
    def __init__(
        self, wire: Wire, user_id: str | None, otherwise: Callable[[], str] = lambda: DEFAULT_USER
    ) -> None:
        """`otherwise` gives the user that the key stands for."""
        self._otherwise = otherwise
        self.wire = wire
        self._user_id = user_id
        self._closed = False

    async def start(self) -> None:
        self._require_open()
        try:
            await self.wire.start()
        except BaseException:
            await self.close()
            raise

    async def close(self) -> None:
        self._closed = True
        await self.wire.close()

    def user(self, fields: ForUser) -> str:
        """For a route that must name the user."""
        named = [name for name in (fields.get("user_id"), self._user_id) if name is not None]
        user = str(named[0] if named else self._otherwise()).strip()
        if not user:
            raise Invalid.field("user_id", "must not be empty")
        return user

    async def post(self, shape: type[Shape], path: str, /, **fields: object) -> Shape:
        return _read(shape, await self._send("POST", path, fields))

    async def put(self, shape: type[Shape], path: str, /, **fields: object) -> Shape:
        return _read(shape, await self._send("PUT", path, fields))

    async def get(self, shape: type[Shape], path: str, /, **fields: object) -> Shape:
        return _read(shape, await self._send("GET", path, fields))

    async def delete(self, shape: type[Shape], path: str, /, **fields: object) -> Shape:
        return _read(shape, await self._send("DELETE", path, fields))

    async def text(self, path: str, /, **fields: object) -> str:
        return (await self._send("GET", path, fields)).text

    async def _send(self, method: str, path: str, fields: Mapping[str, Any]) -> httpx.Response:
        self._require_open()
        given = {name: value for name, value in fields.items() if value is not None}
        if self._user_id is not None:
            given.setdefault("user_id", self._user_id)
        if isinstance(project := given.get("project"), str | os.PathLike):
            given["project"] = names_of(project)[0]
        body = as_json(given)
        if method in ("POST", "PUT"):
            return await self.wire.send(method, path, body.encode())
        query = urlencode(json.loads(body), doseq=True, errors="replace")
        return await self.wire.send(method, f"{path}?{query}", None)

    def _require_open(self) -> None:
        if self._closed:
            raise AfterwordError("This client is closed. Make a new one.")


def _read(shape: type[Shape], response: httpx.Response) -> Shape:
    try:
        return shape.model_validate_json(response.content)
    except ValidationError as error:
        raise AfterwordError(
            f"The server's reply is not one that this client knows ({faults_of(error.errors())[0]}"
            "). Upgrade the older of the two."
        ) from None
