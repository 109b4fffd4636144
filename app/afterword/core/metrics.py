"""Defines the metrics that server and worker share. A label's values are fixed in the code."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector

from afterword.core import traces

REGISTRY = CollectorRegistry()
ProcessCollector(registry=REGISTRY)

QUICK_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
_SLOW_SECONDS = (0.01, 0.05, 0.25, 1, 2.5, 10, 30, 120, 600)


@dataclass
class Run:
    outcome: str = ""
    """If the block leaves this empty, the outcome is `ok`, `error` or `cancelled`."""


class Timer:
    """Times a kind of work, by its labels and its outcome, and gives each run a span."""

    def __init__(
        self, name: str, description: str, *labels: str, buckets: tuple[float, ...] = _SLOW_SECONDS
    ) -> None:
        self._name = name
        self._seconds = Histogram(
            f"afterword_{name}_seconds",
            description,
            [*labels, "outcome"],
            registry=REGISTRY,
            buckets=buckets,
        )

    @contextmanager
    def __call__(self, *labels: str) -> Iterator[Run]:
        run, started, default = Run(), time.perf_counter(), "error"
        with traces.span(" ".join([self._name, *labels])) as span:
            try:
                yield run
                default = "ok"
            except BaseException as error:
                default = "error" if isinstance(error, Exception) else "cancelled"
                raise
            finally:
                span.set_attribute("outcome", outcome := run.outcome or default)
                self._seconds.labels(*labels, outcome).observe(time.perf_counter() - started)


recall_stage = Timer("recall_stage", "One stage of a recall.", "stage", buckets=QUICK_SECONDS)
provider_call = Timer(
    "provider_call", "A call to an LLM, or a remote embedder or reranker.", "role"
)
job_step = Timer("job_step", "One step of a job.", "kind")
upkeep = Timer("upkeep", "One user's sweep or nightly dream.", "task")
