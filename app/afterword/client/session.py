"""The state of one `Memory`: its server, user and project, and how each of its calls is made."""

import json
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlencode

import httpx
from pydantic import SecretStr, ValidationError

from afterword.client.arguments import ForUser, Place, as_json
from afterword.client.connect import endpoint_of, own_user, resolve_project
from afterword.client.connection import Connections, Endpoint
from afterword.client.responses import require_success
from afterword.client.rest import without_nulls
from afterword.client.server_hold import Hold
from afterword.config.settings import Settings, load_settings
from afterword.core.errors import AfterwordError, CannotStart, Invalid
from afterword.schemas.replies import Reply
from afterword.schemas.requests import faults_of

Model = TypeVar("Model", bound=Reply)

# These settings describe the user's usual store, and must not lead another one astray.
_OWN_STORE = {
    "url": None,
    "public_url": None,
    "github_client_id": None,
    "github_client_secret": None,
    "host": "127.0.0.1",
    "port": 0,
    "database_url": None,
    "database_password_file": None,
    "worker": True,
}


class Session:
    def __init__(
        self,
        connections: Connections,
        url: str | None,
        api_key: str | None,
        user_id: str | None,
        project: Place | None,
        storage_path: Place | None,
        timeout: float | None,
    ) -> None:
        given = {"url": url, "api_key": api_key, "storage_path": storage_path, "project": project}
        for name, value in given.items():
            if value is not None and not os.fspath(value).strip():
                raise Invalid.field(name, "must not be empty; leave it out, or give None")
        if url and storage_path:
            raise Invalid.field("storage_path", "give `url` or `storage_path`, not both")
        if api_key and not (api_key.isascii() and api_key.strip().isprintable()):
            raise Invalid.field("api_key", "a key is one line of ASCII")
        if timeout is not None and not 0 < timeout < math.inf:
            raise Invalid.field("timeout", "give seconds above 0, or None for no limit")
        if url and (not isinstance(url, str) or url.startswith((".", "/", "~"))):
            raise Invalid.field("url", "expected a URL; give a folder as `storage_path`")
        key = SecretStr(api_key) if api_key else None
        self.connections = connections
        self._settings = (
            _store_settings(storage_path, key) if storage_path else _server_settings(url, key)
        )
        self._project = resolve_project(project) if project else []
        self._hold = Hold(self._settings) if storage_path else None
        self._user_id = user_id
        self._timeout = timeout
        self._closed = False

    async def start(self) -> None:
        """Starts the store's server, if there is a store and none runs."""
        self._require_open()
        try:
            await self._endpoint()
        except BaseException:
            await self.close()
            raise

    async def close(self) -> None:
        self._closed = True
        try:
            await self.connections.close()
        finally:
            if self._hold:
                await self.connections.run_blocking(self._hold.release)

    def user(self, fields: ForUser) -> str:
        """Returns a call's user, for a route that must name one."""
        named = [name for name in (fields.get("user_id"), self._user_id) if name is not None]
        user = str(named[0] if named else own_user(self._settings)).strip()
        if not user:
            raise Invalid.field("user_id", "must not be empty")
        return user

    async def post(self, model: type[Model], path: str, /, **fields: object) -> Model:
        return _read(model, await self._send("POST", path, fields))

    async def put(self, model: type[Model], path: str, /, **fields: object) -> Model:
        return _read(model, await self._send("PUT", path, fields))

    async def get(self, model: type[Model], path: str, /, **fields: object) -> Model:
        return _read(model, await self._send("GET", path, fields))

    async def delete(self, model: type[Model], path: str, /, **fields: object) -> Model:
        return _read(model, await self._send("DELETE", path, fields))

    async def text(self, path: str, /, **fields: object) -> str:
        return (await self._send("GET", path, fields)).text

    async def _send(self, method: str, path: str, fields: Mapping[str, Any]) -> httpx.Response:
        self._require_open()
        given = without_nulls(fields)
        if self._user_id is not None:
            given.setdefault("user_id", self._user_id)
        if isinstance(project := given.get("project"), str | os.PathLike):
            given["project"] = resolve_project(project)[0]
        body = as_json(given)
        content: bytes | None = body.encode()
        if method not in ("POST", "PUT"):
            query = urlencode(json.loads(body), doseq=True, errors="replace")
            path, content = f"{path}?{query}", None
        endpoint = await self._endpoint()
        response = await self.connections.send(endpoint, method, path, content)
        require_success(endpoint.url, response)
        return response

    async def _endpoint(self) -> Endpoint:
        """Finds the server before each call, since a local one may come back on another port."""
        if self._hold and not self._hold.url():
            await self.connections.run_blocking(self._hold.start)
        endpoint = endpoint_of(self._settings, self._project)
        return endpoint._replace(timeout=self._timeout, cure="give `url` or `storage_path`")

    def _require_open(self) -> None:
        if self._closed:
            raise AfterwordError("This client is closed. Make a new one.")


def _read(model: type[Model], response: httpx.Response) -> Model:
    try:
        return model.model_validate_json(response.content)
    except ValidationError as error:
        raise AfterwordError(
            f"The server's reply is not one that this client knows ({faults_of(error.errors())[0]}"
            "). Upgrade the older of the two."
        ) from None


def _server_settings(url: str | None, key: SecretStr | None) -> Settings:
    usual = load_settings()
    try:
        settings = load_settings(url=url) if url else usual
    except CannotStart as error:
        raise Invalid.field("url", str(error).partition(": ")[2]) from None
    # The token belongs to the server that the settings name.
    token = usual.token if usual.url in (None, settings.url) else None
    return settings.model_copy(update={"token": key or token})


def _store_settings(folder: Place, key: SecretStr | None) -> Settings:
    usual = load_settings(home=Path(folder))
    overrides: dict[str, Any] = dict(_OWN_STORE)
    if key:
        overrides |= {"token": key, "api_keys": [key], "api_key_file": None}
    elif usual.url or usual.api_keys or usual.api_key_file:
        overrides["token"] = None
    return usual.model_copy(update=overrides)
