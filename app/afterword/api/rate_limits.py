"""Middleware that answers with a 429 when a caller uses a sign-in route too often."""

from http import HTTPStatus

from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from afterword.api.problems import MEDIA_TYPE, Problem
from afterword.api.routes import sign_in
from afterword.auth.rate_limits import REQUESTS_A_MINUTE, RateLimit


class Throttle:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._limit = RateLimit()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["path"] in sign_in.PATHS:
            address, _ = scope.get("client") or ("", 0)
            now = scope["app"].state.resources.clock()
            if seconds := self._limit.seconds_to_wait(address, scope["path"], now):
                return await _refusal(scope["path"], seconds)(scope, receive, send)
        return await self._app(scope, receive, send)


def _refusal(path: str, seconds: int) -> Response:
    """Build a problem document that is also OAuth's `slow_down`, so a device flow keeps polling."""
    status = HTTPStatus.TOO_MANY_REQUESTS
    detail = (
        f"{path} takes {REQUESTS_A_MINUTE} requests a minute from one address. Try again in "
        f"{seconds} s."
    )
    document = Problem(title=status.phrase, status=status, detail=detail).model_dump()
    document |= {"error": "slow_down", "error_description": detail, "retry_after": seconds}
    headers = {
        "Retry-After": str(seconds),
        "Cache-Control": "no-store",
        # The MCP SDK opens its routes to clients that run in a web page.
        "Access-Control-Allow-Origin": "*",
        "Access-Control-Expose-Headers": "Retry-After",
    }
    return JSONResponse(document, status, headers, MEDIA_TYPE)
