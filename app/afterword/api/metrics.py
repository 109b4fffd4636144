"""Counts, times, traces and logs requests, and is the last to catch an error."""

import logging
import time

from opentelemetry.trace import StatusCode
from prometheus_client import Counter, Histogram
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from afterword.api.problems import problem
from afterword.api.scrape import DATABASE_UP as DATABASE_UP
from afterword.api.scrape import HYBRID as HYBRID
from afterword.api.scrape import JOBS as JOBS
from afterword.core import traces
from afterword.core.errors import AfterwordError
from afterword.core.metrics import QUICK_SECONDS
from afterword.core.metrics import REGISTRY as REGISTRY

logger = logging.getLogger(__name__)

_REQUESTS = Counter(
    "afterword_requests", "HTTP requests.", ["method", "route", "status"], registry=REGISTRY
)
_SECONDS = Histogram(
    "afterword_request_seconds",
    "Time to answer a request.",
    ["route"],
    registry=REGISTRY,
    buckets=sorted({*QUICK_SECONDS, *Histogram.DEFAULT_BUCKETS}),
)

_METHODS = ("GET", "POST", "PUT", "DELETE")


class Observe:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started = time.perf_counter()
        with traces.span("request", Headers(scope=scope)) as span:
            status = await self._answer(scope, receive, send)
            seconds, route = time.perf_counter() - started, _route(scope)
            method = scope["method"] if scope["method"] in _METHODS else "other"
            _REQUESTS.labels(method, route, status).inc()
            _SECONDS.labels(route).observe(seconds)
            span.update_name(f"{method} {route}")
            span.set_attributes({"http.route": route, "http.response.status_code": status})
            span.set_status(StatusCode.ERROR if status >= 500 else StatusCode.UNSET)
            own = {"method": method, "route": route, "status": status}
            own["milliseconds"] = round(1000 * seconds, 1)
            return logger.debug("%s %s %d, %.1f ms", *own.values(), extra=own)

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> int:
        status = 0

        async def sending(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, sending)
        except Exception:
            logger.exception("%s failed", _route(scope), extra={"route": _route(scope)})
            if not status:
                failure = AfterwordError("This is a fault in afterword. The server's log has it.")
                await problem(failure)(scope, receive, sending)
            return AfterwordError.status
        return status


def _route(scope: Scope) -> str:
    """The route's pattern. The path itself could hold a user's name."""
    return getattr(scope.get("route"), "path", "none")
