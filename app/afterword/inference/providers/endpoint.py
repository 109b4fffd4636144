"""Posts JSON to a provider, and sorts its failures into outages and refusals.

It never retries: the job queue does, and a user who waits is better served without the provider.
"""

import asyncio
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import Any, TypeVar

import httpx
from pydantic import BaseModel, ValidationError

from afterword import __version__
from afterword.db.jobs import PermanentError
from afterword.inference.circuit_breaker import Outage
from afterword_hooks.server import is_loopback

Reply = TypeVar("Reply", bound=BaseModel)

_CONNECT_SECONDS = 10
_KEEP_ALIVE_SECONDS = 60
_REFUSAL_STATUSES = (400, 413, 422)
# A provider's message may quote the request or the key, so only a code such as this is shown.
_CODE = re.compile(r"[a-z]+(_[a-z]+){1,6}")
# Anthropic says these with a 400, though no other request would fare better.
_NO_CREDIT = re.compile(r"credit balance is too low|reached your specified.{0,30}usage limits")
# llama.cpp says this with a 500, though it is the request's fault.
_TOO_LARGE = "too large to process"


class Refusal(PermanentError):
    """The provider rejected this one request. Its reply can be searched, but is never shown."""

    def __init__(self, cause: str, body: str) -> None:
        super().__init__(cause)
        self._body = body.lower()

    def mentions(self, *words: str) -> bool:
        return any(word in self._body for word in words)


class Endpoint:
    def __init__(
        self, url: str, role: str, headers: Mapping[str, str], seconds: float, problem: str | None
    ) -> None:
        """`role` is the word in this provider's settings: `LLM`, `EMBED` or `RERANK`.

        With a `problem`, nothing is ever sent.
        """
        self.problem = problem
        self._url = httpx.URL(url)
        self._role = role
        self._headers = {"user-agent": f"afterword/{__version__}", **headers}
        self._seconds = seconds
        self.host = self._url.netloc.decode()

    @cached_property
    def _client(self) -> httpx.AsyncClient:
        return httpx.AsyncClient(
            headers=self._headers,
            timeout=httpx.Timeout(None, connect=_CONNECT_SECONDS),
            limits=httpx.Limits(keepalive_expiry=_KEEP_ALIVE_SECONDS),
            trust_env=not is_loopback(self._url.host),
        )

    async def post(self, body: Mapping[str, Any], reply: type[Reply]) -> Reply:
        if self.problem:
            raise Outage(self.problem)
        try:
            async with asyncio.timeout(self._seconds):
                response = await self._client.post(self._url, json=body)
        except TimeoutError:
            cause = f"{self.host} gave no answer within {self._seconds:g} s."
            raise Outage(cause, began=True) from None
        except httpx.HTTPError as error:
            unsent = httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError
            cause = f"{self.host} cannot be reached ({type(error).__name__})."
            raise Outage(cause, began=not isinstance(error, unsent)) from None
        except (ImportError, OSError, ValueError) as error:
            # httpx cannot use some proxies, such as SOCKS, or cannot read SSL_CERT_FILE.
            cause = f"No connection to {self.host} can be set up ({type(error).__name__})."
            raise Outage(f"{cause} Check the proxy and certificate variables.") from None
        if not response.is_success:
            raise self._failure(response)
        try:
            return reply.model_validate_json(response.content)
        except ValidationError:
            raise self.wrong_shape() from None

    def wrong_shape(self) -> Outage:
        cure = f"Check AFTERWORD_{self._role}_PROVIDER and AFTERWORD_{self._role}_URL."
        return Outage(f"The reply of {self.host} has another API's shape. {cure}", began=True)

    def _failure(self, response: httpx.Response) -> Outage | Refusal:
        status, setting = response.status_code, f"AFTERWORD_{self._role}"
        cause = f"{self.host} answered {status}{_code_of(response)}."
        if status == 402 or _NO_CREDIT.search(response.text):
            return Outage(f"{cause} The account has no credit left.")
        if status in _REFUSAL_STATUSES or (status == 500 and _TOO_LARGE in response.text):
            return Refusal(cause, response.text)
        if status in (401, 403):
            return Outage(f"{cause} Check its key, or set {setting}_KEY.")
        if status < 500 and status not in (408, 409, 424, 429):
            return Outage(f"{cause} Check {setting}_URL and {setting}_MODEL.")
        return Outage(cause, seconds=retry_after(response.headers), began=status == 500)


def route_url(base: str, version: str, route: str) -> str:
    """Builds a route's URL from `base`, which may be a bare host, the API's root or the route."""
    url = httpx.URL(base)
    path = url.path.rstrip("/")
    if not path.endswith(f"/{route}"):
        path = "/".join(filter(None, (path.lstrip("/") or version, route)))
    return str(url.copy_with(path=f"/{path.lstrip('/')}"))


def retry_after(headers: httpx.Headers) -> float | None:
    """Reads how many seconds to wait, from a number, a date, or OpenAI's milliseconds."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if math.isfinite(seconds := float(headers[name]) * unit):
                return seconds
    with suppress(KeyError, ValueError, TypeError):
        return (parsedate_to_datetime(headers["retry-after"]) - datetime.now(UTC)).total_seconds()
    return None


def _code_of(response: httpx.Response) -> str:
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        error = response.json()["error"]
        for code in (error.get("code"), error.get("type")):
            if isinstance(code, str) and _CODE.fullmatch(code):
                return f" ({code})"
    return ""
