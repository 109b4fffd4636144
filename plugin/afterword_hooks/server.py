"""The hooks' HTTP client. It first checks that the server is afterword, and the right account's."""

from __future__ import annotations

import ipaddress
import json
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException, HTTPResponse
from typing import Any
from urllib.parse import quote, unquote_to_bytes, urlencode, urlsplit

from afterword_hooks import HookError, files
from afterword_hooks.address import without_credentials
from afterword_hooks.config import Config
from afterword_hooks.destination import Destination, destination_of, named_url
from afterword_hooks.files import Json
from afterword_hooks.listeners import ForeignListener, require_trusted

PROJECT_HEADER = "X-Afterword-Project"
ALIASES_HEADER = "X-Afterword-Project-Aliases"
_HEALTH_SECONDS = 3.0
_CALL_SECONDS = 300.0


class NotListening(HookError):
    """No server of this account's answers at the address."""


class Rejected(HookError):
    """The server works, and would refuse this request again."""


class Conflicting(HookError):
    """The server would take this request if its store changed, so it is kept to be sent again."""


_REFUSALS = {400: Rejected, 409: Conflicting, 413: Rejected, 422: Rejected}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def project_headers(project: Sequence[str]) -> dict[str, str]:
    names = [quote(without_credentials(name), safe="/:@", errors="replace") for name in project]
    return {PROJECT_HEADER: names[0], ALIASES_HEADER: ",".join(names[1:])} if names else {}


class Server:
    def __init__(self, config: Config, patience: float = _HEALTH_SECONDS) -> None:
        """`patience` is how many seconds the server may take to say who it is."""
        self._config = config
        self._patience = patience

    @property
    def destination(self) -> Destination:
        """The destination, found anew each time, since the local service may start or move."""
        return destination_of(self._config)

    @property
    def url(self) -> str:
        return self.destination.url

    @property
    def name(self) -> str:
        """A key for the server, which stays the same if this account's own takes another port."""
        named = named_url(self._config)
        return files.digest(named.replace("localhost", "127.0.0.1")) if named else "own"

    def check(self) -> None:
        """Raises unless afterword answers, so nothing goes to another program on the port."""
        self._check(self.destination)

    def _check(self, destination: Destination) -> None:
        status, content = self._open(destination, "/health/live", None, {}, self._patience)
        if files.parse_json(content).get("service") != "afterword":
            raise HookError(
                f"What answers at {self.url} is not afterword (HTTP {status}). Set AFTERWORD_PORT "
                "or AFTERWORD_URL to another."
            )

    def get(self, path: str, project: Sequence[str] = (), **query: Any) -> bytes:
        parameters = {name: value for name, value in query.items() if value not in (None, "")}
        return self._accepted(f"{path}?{urlencode(parameters, errors='replace')}", None, project)

    def post(self, path: str, project: Sequence[str] = (), /, **body: Any) -> Json:
        reply = files.parse_json(self._accepted(path, json.dumps(body).encode(), project))
        if not reply:
            raise HookError(f"The reply from {self.url} is not afterword's. Check its proxy.")
        return reply

    def call(self, path: str, body: bytes | None, headers: Mapping[str, str]) -> tuple[int, bytes]:
        self._check(destination := self.destination)
        sent = {"Content-Type": "application/json", **headers}
        if destination.key:
            sent["X-API-Key"] = destination.key
        return self._open(destination, path, body, sent, _CALL_SECONDS)

    def _accepted(self, path: str, body: bytes | None, project: Sequence[str]) -> bytes:
        status, content = self.call(path, body, project_headers(project))
        if not 200 <= status < 300:
            raise self.refusal(status, content)
        return content

    def refusal(self, status: int, content: bytes) -> HookError:
        if status == 401:
            return HookError(
                f"The server at {self.url} wants a valid key. Run `afterword login`, or set "
                "AFTERWORD_TOKEN or the plugin's token."
            )
        detail = str(files.parse_json(content).get("detail", "no reason given")).rstrip(".")
        cure = "Upgrade the server." if status == 404 else "Run `afterword doctor`."
        kind = _REFUSALS.get(status, HookError)
        return kind(f"The server at {self.url} said HTTP {status}: {detail[:300]}. {cure}")

    def _open(
        self,
        destination: Destination,
        path: str,
        body: bytes | None,
        headers: dict[str, str],
        seconds: float,
    ) -> tuple[int, bytes]:
        url = destination.url
        try:
            if urlsplit(url).scheme not in ("http", "https"):
                raise ValueError
            # For a proxy in front of the server, as httpx does in the command line.
            if login := urlsplit(self._config.text("URL")).netloc.rpartition("@")[0]:
                headers["Authorization"] = f"Basic {b64encode(unquote_to_bytes(login)).decode()}"
            with _reply(destination, path, body, headers, seconds) as reply:
                return reply.status, reply.read()
        except ForeignListener as error:
            if destination.is_own:
                raise NotListening(str(error)) from None
            raise
        except ValueError:
            # Its message would quote the key.
            raise HookError("AFTERWORD_URL or AFTERWORD_TOKEN is malformed.") from None
        except (OSError, HTTPException) as error:
            cause = getattr(error, "reason", error)
            if isinstance(cause, ConnectionRefusedError):
                cure = "Run `afterword serve --detach`" if destination.is_own else "Start it"
                raise NotListening(f"No server answers at {url}. {cure}.") from None
            raise HookError(
                f"The server at {url} did not reply ({type(cause).__name__}). Run "
                "`afterword doctor`."
            ) from None


@contextmanager
def _reply(
    destination: Destination, path: str, body: bytes | None, headers: dict[str, str], seconds: float
) -> Iterator[HTTPResponse]:
    """It follows no redirect, since one would take the key along."""
    url = urlsplit(destination.url)
    if destination.is_local and url.scheme == "http":
        with closing(HTTPConnection(url.netloc, timeout=seconds)) as connection:
            connection.connect()
            ends = connection.sock.getpeername()[:2], connection.sock.getsockname()[:2]
            require_trusted(destination, *ends)
            connection.request("GET" if body is None else "POST", url.path + path, body, headers)
            with connection.getresponse() as reply:
                yield reply
        return
    # It knows proxies, but takes longer to load than a local call does.
    from urllib.request import HTTPHandler, HTTPSHandler, OpenerDirector, ProxyHandler, Request

    opener = OpenerDirector()
    proxies = ProxyHandler({} if destination.is_local else None)
    for handler in (HTTPHandler(), HTTPSHandler(), proxies):
        opener.add_handler(handler)
    with opener.open(Request(destination.url + path, body, headers), timeout=seconds) as reply:
        yield reply
