"""The server's Prometheus metrics: the middleware that records requests, and the scrape."""

import logging
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import httpx
import psutil
from opentelemetry.trace import StatusCode
from prometheus_client import Counter, Gauge, Histogram, generate_latest
from prometheus_client.metrics_core import Metric
from prometheus_client.parser import text_string_to_metric_families
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from afterword.api.problems import problem
from afterword.core import traces
from afterword.core.errors import AfterwordError, Unavailable
from afterword.core.metrics import QUICK_SECONDS, REGISTRY
from afterword.core.runfile import WORKER_FILE, running_server
from afterword.db import jobs, schema
from afterword.db.connection import Connection
from afterword.index import health
from afterword.recall.resources import Resources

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


def _gauge(name: str, about: str, *labels: str) -> Gauge:
    return Gauge(f"afterword_{name}", about, labels, registry=REGISTRY)


JOBS = _gauge("jobs", "Unfinished jobs of all users.", "state")
DATABASE_UP = _gauge("database_up", "1 if the database answers.")
HYBRID = _gauge("hybrid_retrieval", "1 if the embedder is loaded.")
_QUEUE = _gauge("queue_jobs", "Unfinished jobs of all users, by kind.", "kind", "state")
_OLDEST = _gauge("queue_oldest_seconds", "How long the longest due job has been due.", "kind")
_WORKER_UP = _gauge("worker_up", "1 if any worker listens for jobs.")
_BROKEN = _gauge("broken_indexes", "Indexes that are missing or invalid.")
_FREE = _gauge("disk_free_bytes", "Room in the data folder's file system.")
_BYTES = _gauge("database_bytes", "The database's size.")
_WORKER_SECONDS = 2


class Observe:
    """Middleware that counts, times, traces and logs requests, and answers unhandled errors."""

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
            fields = {"method": method, "route": route, "status": status}
            fields["milliseconds"] = round(1000 * seconds, 1)
            return logger.debug("%s %s %d, %.1f ms", *fields.values(), extra=fields)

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
    """Return the route's pattern, since the path itself could contain a user's name."""
    return getattr(scope.get("route"), "path", "none")


class _Families(NamedTuple):
    families: list[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.families


async def scrape(resources: Resources) -> bytes:
    """Return the metrics of this process, its database and its worker, as `/metrics` shows."""
    HYBRID.set(resources.models.retrieval_mode == "hybrid")
    with suppress(OSError):
        _FREE.set(psutil.disk_usage(str(resources.settings.home)).free)
    try:
        async with resources.database.connection() as db:
            await _read_database(db)
        DATABASE_UP.set(1)
    except Unavailable:
        DATABASE_UP.set(0)
    families = {family.name: family for family in REGISTRY.collect()}
    for family in await _worker_metrics(resources.settings.home):
        samples = [s._replace(labels=s.labels | {"process": "worker"}) for s in family.samples]
        family.samples = []
        families.setdefault(family.name, family).samples += samples
    return generate_latest(_Families(list(families.values())))


async def _read_database(db: Connection) -> None:
    queues = await jobs.queues(db)
    _WORKER_UP.set(await jobs.has_worker(db))
    _BROKEN.set(len(await health.broken_indexes(db, schema.indexes())))
    _BYTES.set(await db.fetchval("SELECT pg_database_size(current_database())"))
    _QUEUE.clear()
    _OLDEST.clear()
    for state in ("pending", "failed"):
        JOBS.labels(state).set(sum(getattr(queue, state) for queue in queues))
        for queue in queues:
            _QUEUE.labels(queue.kind, state).set(getattr(queue, state))
            _OLDEST.labels(queue.kind).set(queue.oldest_seconds)


async def _worker_metrics(home: Path) -> list[Metric]:
    """Fetch the metrics of this server's worker, from the port that its run file names."""
    if (worker := running_server(home, WORKER_FILE)) and worker.url:
        with suppress(httpx.HTTPError, ValueError):
            transport = httpx.AsyncHTTPTransport(verify=False)
            async with httpx.AsyncClient(transport=transport, timeout=_WORKER_SECONDS) as http:
                text = (await http.get(worker.url)).text
            families = text_string_to_metric_families(text)
            return [family for family in families if not family.name.endswith("_created")]
    return []
