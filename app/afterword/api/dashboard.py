"""Serves the dashboard's files and `/docs`. They hold no data, so they need no key."""

import base64
import hashlib
import re
from pathlib import Path

from starlette.responses import Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import Scope


def hash_source(inline: str) -> str:
    """Return the Content-Security-Policy source that allows this inline script or style."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(inline.encode()).digest()).decode()}'"


PREFIX = "/dashboard/"
_FOLDER = Path(__file__).parents[1] / "dashboard"
# The system's MIME table may map these extensions to plain text.
_TYPES = {".js": "text/javascript", ".mjs": "text/javascript", ".css": "text/css"}
_PAGE = (_FOLDER / "index.html").read_text("utf-8")
# The one script in the page is its import map.
_IMPORT_MAP = re.findall(r'<script type="importmap">(.*?)</script>', _PAGE, re.DOTALL)[0]
_DOCS = (_FOLDER / "docs.html").read_text("utf-8")
_DENY_ALL = tuple(
    f"{use} 'none'" for use in ("default-src", "base-uri", "form-action", "frame-ancestors")
)
_POLICY = (
    *_DENY_ALL,
    f"script-src 'self' {hash_source(_IMPORT_MAP)}",
    *(f"{kind}-src 'self'" for kind in ("style", "img", "connect")),
    # The browser then refuses to parse any string as HTML.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
)
# Swagger UI parses HTML, and draws its icons from data URLs.
_DOCS_POLICY = (
    *_DENY_ALL,
    *(f"{kind}-src 'self'" for kind in ("script", "style", "connect")),
    "img-src 'self' data:",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Opener-Policy": "same-origin",
    # Browsers revalidate each file, so that an upgrade never mixes old and new scripts.
    "Cache-Control": "no-cache",
}


class _Files(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(_HEADERS)
        if kind := _TYPES.get(Path(path).suffix):
            response.headers["Content-Type"] = f"{kind}; charset=utf-8"
        return response


def is_dashboard_path(path: str) -> bool:
    return path == "/" or path.startswith(PREFIX)


def routes() -> list[BaseRoute]:
    async def page(_: object) -> Response:
        return Response(_PAGE, headers=_HEADERS, media_type="text/html")

    async def docs(_: object) -> Response:
        policy = {"Content-Security-Policy": "; ".join(_DOCS_POLICY)}
        return Response(_DOCS, headers=_HEADERS | policy, media_type="text/html")

    files = Mount(PREFIX.rstrip("/"), _Files(directory=_FOLDER))
    return [Route("/", page), Route("/docs", docs), files]
