"""Counts and times requests, and is the last to catch an error."""

import logging
import time

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from afterword.api.problems import problem
from afterword.core.errors import AfterwordError

logger = logging.getLogger(__name__)

REGISTRY = CollectorRegistry()
ProcessCollector(registry=REGISTRY)
_REQUESTS = Counter(
    "afterword_requests", "HTTP requests.", ["method", "route", "status"], registry=REGISTRY
)
_SECONDS = Histogram(
    "afterword_request_seconds", "Time to answer a request.", ["route"], registry=REGISTRY
)
JOBS = Gauge("afterword_jobs", "Unfinished jobs of all users.", ["state"], registry=REGISTRY)
DATABASE_UP = Gauge("afterword_database_up", "1 if the database answers.", registry=REGISTRY)
HYBRID = Gauge("afterword_hybrid_retrieval", "1 if the embedder is loaded.", registry=REGISTRY)

_METHODS = ("GET", "POST", "PUT", "DELETE")


class Observe:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status = time.perf_counter(), 0

        async def sending(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, sending)
        except Exception:
            logger.exception("%s failed", _route(scope))
            if not status:
                failure = AfterwordError("This is a fault in afterword. The server's log has it.")
                await problem(failure)(scope, receive, sending)
        method = scope["method"] if scope["method"] in _METHODS else "other"
        _REQUESTS.labels(method, _route(scope), status).inc()
        return _SECONDS.labels(_route(scope)).observe(time.perf_counter() - started)


def _route(scope: Scope) -> str:
    """The route's pattern. The path itself could hold a user's name."""
    return getattr(scope.get("route"), "path", "none")
