"""Records OpenTelemetry spans, and exports them if a collector is given.

The provider is never the global one, so no library adds spans, which could quote a request.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from opentelemetry import trace
from opentelemetry.trace import Span, SpanKind, StatusCode, Tracer
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from afterword import __version__

_EXPORT_TIMEOUT_SECONDS = 3
_tracers: list[Tracer] = []


class Collector(NamedTuple):
    """An endpoint that takes traces as OTLP over HTTP."""

    url: str
    headers: dict[str, str]


@contextmanager
def exporting(collector: Collector | None, process: str) -> Iterator[None]:
    """Exports the spans of the block, and sends the last ones when it ends."""
    if collector is None:
        yield
        return
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    # An agent that started this server may have its own collector's key in these.
    for name in ("OTEL_EXPORTER_OTLP_HEADERS", "OTEL_EXPORTER_OTLP_TRACES_HEADERS"):
        os.environ.pop(name, None)
    resource = Resource({"service.name": f"afterword-{process}", "service.version": __version__})
    provider = TracerProvider(resource=resource, shutdown_on_exit=False)
    exporter = OTLPSpanExporter(
        collector.url, headers=collector.headers, timeout=_EXPORT_TIMEOUT_SECONDS
    )
    provider.add_span_processor(BatchSpanProcessor(exporter))
    _tracers.append(provider.get_tracer("afterword"))
    try:
        yield
    finally:
        _tracers.pop()
        provider.shutdown()


@contextmanager
def span(name: str, headers: Mapping[str, str] | None = None) -> Iterator[Span]:
    """Opens a span. Given a request's `headers`, the span continues the caller's trace."""
    if not _tracers:
        yield trace.INVALID_SPAN
        return
    parent = None if headers is None else TraceContextTextMapPropagator().extract(headers)
    if parent is not None and not trace.get_current_span(parent).get_span_context().is_valid:
        parent = None
    kind = SpanKind.INTERNAL if headers is None else SpanKind.SERVER
    # An error's message may quote a user's text, so only its kind is kept.
    with _tracers[-1].start_as_current_span(
        name, parent, kind, record_exception=False, set_status_on_exception=False
    ) as current:
        try:
            yield current
        except Exception as error:
            current.set_status(StatusCode.ERROR, type(error).__name__)
            raise
