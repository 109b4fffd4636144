"""Reads a request's body within the limits, as JSON whatever its Content-Type says."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.routing import APIRoute
from starlette.requests import ClientDisconnect

from afterword.core import limits
from afterword.core.errors import Invalid, Malformed, TooLarge
from afterword.core.json_text import decode, parse_json

Handler = Callable[[Request], Coroutine[Any, Any, Response]]

# A larger body is parsed off the event loop.
_INLINE_BYTES = 50_000


class JsonRoute(APIRoute):
    """A route that adds the query string's fields to the JSON body, so that none is ignored."""

    def parse(self, raw: bytes) -> Any:
        return parse_json(raw)

    def get_route_handler(self) -> Handler:
        handler = super().get_route_handler()

        async def handle(request: Request) -> Response:
            raw = await read_body(request)
            if request.method not in ("POST", "PUT"):
                if raw.strip() not in (b"", b"{}"):
                    raise Invalid.field("body", f"a {request.method} takes its fields in the URL")
                return await handler(request)
            if len(raw) > _INLINE_BYTES:
                value = await asyncio.to_thread(self._value, raw, request)
            else:
                value = self._value(raw, request)
            return await handler(_Parsed(request, value))

        return handle

    def _value(self, raw: bytes, request: Request) -> dict[str, Any]:
        value = self.parse(raw) if raw.strip() else {}
        if not isinstance(value, dict):
            raise Invalid.field("body", "expected a JSON object")
        for name in request.query_params:
            given = request.query_params.getlist(name)
            if value.get(name) not in (None, given[0]):
                raise Invalid.field(name, "it is in both the URL and the body")
            value[name] = given[0] if len(given) == 1 else given
        return value


class TranscriptRoute(JsonRoute):
    """A route whose body may also be a transcript: the file itself, or an array of its records."""

    def parse(self, raw: bytes) -> Any:
        try:
            value = super().parse(raw)
        except (Malformed, TooLarge):
            # A file that is still being written may end in the middle of a character.
            if _is_transcript(text := decode(raw)):
                return {"records": text}
            raise
        records = value if isinstance(value, list) else [value]
        return {"records": records} if any(map(_is_record, records)) else value


def _is_transcript(text: str) -> bool:
    # Several lines are tried, because the first may be incomplete.
    for line in [line for line in text.split("\n", 100) if line.strip()][:3]:
        try:
            if line.lstrip("\ufeff").startswith("{") and _is_record(parse_json(line)):
                return True
        except (Malformed, TooLarge):
            continue
    return False


def _is_record(value: Any) -> bool:
    return isinstance(value, dict) and "type" in value and not {"turns", "records"} & set(value)


class _Parsed(Request):
    def __init__(self, request: Request, value: dict[str, Any]) -> None:
        others = [pair for pair in request.scope["headers"] if pair[0] != b"content-type"]
        request.scope["headers"] = [*others, (b"content-type", b"application/json")]
        super().__init__(request.scope, request.receive)
        self._value = value

    async def body(self) -> bytes:
        return b"{}"

    async def json(self) -> Any:
        return self._value


async def read_body(request: Request, max_bytes: int | None = None) -> bytes:
    allowed_bytes = max_bytes or limits.BODY_BYTES
    mebibytes = allowed_bytes // 2**20
    limit = f"{max_bytes:,} bytes" if max_bytes else f"{mebibytes} MiB; send it in parts"
    too_large = TooLarge(f"the body is over the limit of {limit}")
    if int(request.headers.get("content-length", 0)) > allowed_bytes:
        raise too_large
    body = bytearray()
    async for chunk in chunks_of(request):
        body += chunk
        if len(body) > allowed_bytes:
            raise too_large
    return bytes(body)


async def chunks_of(request: Request) -> AsyncIterator[bytes]:
    if request.headers.get("content-encoding", "identity") != "identity":
        raise Malformed("Content-Encoding: a compressed body is not supported")
    try:
        async for chunk in request.stream():
            yield chunk
    except ClientDisconnect:
        raise Malformed("the client left before the end of the body") from None
