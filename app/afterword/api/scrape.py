"""What `/metrics` says: this process's metrics, the database's state, and its own worker's."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import httpx
import psutil
from prometheus_client import Gauge, generate_latest
from prometheus_client.metrics_core import Metric
from prometheus_client.parser import text_string_to_metric_families

from afterword.core.errors import Unavailable
from afterword.core.metrics import REGISTRY
from afterword.core.runfile import WORKER_FILE, running_server
from afterword.db import jobs, schema
from afterword.db.connection import Connection
from afterword.index import health
from afterword.recall.resources import Resources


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


class _Families(NamedTuple):
    families: list[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.families


async def scrape(resources: Resources) -> bytes:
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
    for family in await _of_worker(resources.settings.home):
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


async def _of_worker(home: Path) -> list[Metric]:
    """The one that this server runs listens on a port of its own choice."""
    if (worker := running_server(home, WORKER_FILE)) and worker.url:
        with suppress(httpx.HTTPError, ValueError):
            transport = httpx.AsyncHTTPTransport(verify=False)
            async with httpx.AsyncClient(transport=transport, timeout=_WORKER_SECONDS) as http:
                text = (await http.get(worker.url)).text
            families = text_string_to_metric_families(text)
            return [family for family in families if not family.name.endswith("_created")]
    return []
