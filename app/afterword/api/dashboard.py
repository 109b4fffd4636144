"""Serves the dashboard's files and `/docs`. They hold no data, so they need no key."""

import re
from pathlib import Path

from starlette.responses import Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from afterword.api.pages import hash_source

PREFIX = "/dashboard/"
_FOLDER = Path(__file__).parents[1] / "dashboard"
# The system's own table may call these plain text.
_TYPES = {".js": "text/javascript", ".mjs": "text/javascript", ".css": "text/css"}
_PAGE = (_FOLDER / "index.html").read_text("utf-8")
# The one script in the page is its import map.
_MAP = re.findall(r'<script type="importmap">(.*?)</script>', _PAGE, re.DOTALL)[0]
_DOCS = (_FOLDER / "docs.html").read_text("utf-8")
_NOTHING = tuple(
    f"{use} 'none'" for use in ("default-src", "base-uri", "form-action", "frame-ancestors")
)
_POLICY = (
    *_NOTHING,
    f"script-src 'self' {hash_source(_MAP)}",
    *(f"{kind}-src 'self'" for kind in ("style", "img", "connect")),
    # The browser then refuses to parse any string as HTML.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
)
# Swagger UI parses HTML, and draws its icons from data URLs.
_DOCS_POLICY = (
    *_NOTHING,
    *(f"{kind}-src 'self'" for kind in ("script", "style", "connect")),
    "img-src 'self' data:",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Opener-Policy": "same-origin",
    # After an upgrade, no old script meets a new one.
    "Cache-Control": "no-cache",
}


class _Files(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(_HEADERS)
        if kind := _TYPES.get(Path(path).suffix):
            response.headers["Content-Type"] = f"{kind}; charset=utf-8"
        return response


def is_own(path: str) -> bool:
    return path == "/" or path.startswith(PREFIX)


def routes() -> list[BaseRoute]:
    async def page(_: object) -> Response:
        return Response(_PAGE, headers=_HEADERS, media_type="text/html")

    async def docs(_: object) -> Response:
        policy = {"Content-Security-Policy": "; ".join(_DOCS_POLICY)}
        return Response(_DOCS, headers=_HEADERS | policy, media_type="text/html")

    files = Mount(PREFIX.rstrip("/"), _Files(directory=_FOLDER))
    return [Route("/", page), Route("/docs", docs), files]
