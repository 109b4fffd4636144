"""Serves the dashboard's files. They hold no data, so they need no key."""

import re
from pathlib import Path

from starlette.responses import Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from afterword.api.policy import hash_source

PREFIX = "/dashboard/"
_FOLDER = Path(__file__).parents[1] / "dashboard"
# The system's own table may call these plain text.
_TYPES = {".js": "text/javascript", ".mjs": "text/javascript", ".css": "text/css"}
_PAGE = (_FOLDER / "index.html").read_text("utf-8")
# The one script in the page is its import map.
_MAP = re.findall(r'<script type="importmap">(.*?)</script>', _PAGE, re.DOTALL)[0]
_POLICY = (
    "default-src 'none'",
    f"script-src 'self' {hash_source(_MAP)}",
    *(f"{kind}-src 'self'" for kind in ("style", "img", "connect")),
    *(f"{use} 'none'" for use in ("base-uri", "form-action", "frame-ancestors")),
    # The browser then refuses to parse any string as HTML.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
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

    return [Route("/", page), Mount(PREFIX.rstrip("/"), _Files(directory=_FOLDER))]
