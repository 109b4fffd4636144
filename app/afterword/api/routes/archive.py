"""Routes for export and restore."""

import asyncio
import logging
import tempfile
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Annotated, Literal

import anyio
from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse
from starlette.types import Message, Receive, Scope, Send

from afterword.api.bodies import JsonRoute, chunks_of
from afterword.api.dependencies import Call, FromQuery
from afterword.api.routes.context import Markdown
from afterword.api.routes.recall import InQuery
from afterword.core.errors import Unavailable
from afterword.core.logs import describe
from afterword.db.connection import STALLED_SECONDS
from afterword.lifecycle.archive.export import export
from afterword.lifecycle.archive.restore import Restored, RestoreRequest, restore
from afterword.memory.filters import Filter
from afterword.reports.pages import ProjectPage, pages
from afterword.schemas.replies import Page
from afterword.schemas.requests import any_case

logger = logging.getLogger(__name__)
router = APIRouter(tags=["move data"], route_class=JsonRoute)
uploads = APIRouter(tags=["move data"])

Format = Literal["jsonl", "markdown"]
_JSONL = "application/jsonl"
_BYTES = {"schema": {"type": "string", "format": "binary"}}
_UPLOAD = {"requestBody": {"content": {"application/octet-stream": _BYTES}, "required": True}}


class FilterQuery(Filter, InQuery):
    pass


class ExportQuery(FilterQuery):
    format: Annotated[Format, any_case(Format)] = "jsonl"


class _Lines(StreamingResponse):
    """A streamed export, which closes its database transaction however the response ends."""

    def __init__(self, first: bytes, rest: AsyncGenerator[bytes]) -> None:
        async def whole() -> AsyncGenerator[bytes]:
            piece = first
            while piece:
                yield piece
                # Without the shield, a client's disconnect would cancel the rollback too.
                with anyio.CancelScope(shield=True):
                    piece = await anext(rest, b"")

        name = {"Content-Disposition": 'attachment; filename="afterword.jsonl"'}
        super().__init__(whole(), headers=name, media_type=_JSONL)
        self._rest = rest

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_in_time(message: Message) -> None:
            async with asyncio.timeout(STALLED_SECONDS):
                await send(message)

        try:
            async with aclosing(self._rest):
                await super().__call__(scope, receive, send_in_time)
        except (TimeoutError, Unavailable) as error:
            logger.warning("An export was cut off: %s", describe(error))


@router.get("/api/export", response_class=Response, responses={200: {"content": {_JSONL: _BYTES}}})
async def export_memory(call: Call, query: FromQuery[ExportQuery]) -> Response:
    """Exports everything but vectors, as JSON lines that end with their count, or as Markdown."""
    if query.format == "markdown":
        return Markdown("\n".join(p.markdown for p in (await export_pages(call, query)).results))
    pieces = export(call.database, call.scope(query), query)
    return _Lines(await anext(pieces), pieces)


@router.get("/api/export/pages")
async def export_pages(call: Call, query: FromQuery[FilterQuery]) -> Page[ProjectPage]:
    """Returns the Markdown export, as one page for each project."""
    async with call.database.connection() as db:
        return Page(results=await pages(db, call.scope(query), query))


@uploads.post("/api/restore", openapi_extra=_UPLOAD)
async def restore_memory(
    call: Call, request: Request, query: FromQuery[RestoreRequest]
) -> Restored:
    """Restores the export file in the body. All of it is applied, or nothing."""
    scope = call.settings.scope(call.scope(query).user_id, call.clock())
    # The file is received in full first, so that a slow link never holds the user's lock.
    try:
        with tempfile.TemporaryFile(dir=call.settings.home) as file:
            async for chunk in chunks_of(request):
                await asyncio.to_thread(file.write, chunk)
            return await restore(call.database, scope, query, file)
    except OSError as error:
        raise Unavailable(f"The server cannot hold the file ({error.strerror}).") from None
