"""OpenTelemetry traces. They are off unless a setting of ours names where they go.

The provider is never the global one, so no library adds spans, which could quote a request.
"""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from urllib.parse import unquote

from opentelemetry import trace
from opentelemetry.trace import Span, SpanKind, StatusCode, Tracer
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from afterword import __version__
from afterword.config.settings import Settings

_PATH = "/v1/traces"
_SECONDS = 3
_tracers: list[Tracer] = []


@contextmanager
def exporting(settings: Settings, process: str) -> Iterator[None]:
    """What is left is sent on exit."""
    if (place := destination(settings)) is None:
        yield
        return
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    # An agent that started this server may have its own collector's key in these.
    for name in ("OTEL_EXPORTER_OTLP_HEADERS", "OTEL_EXPORTER_OTLP_TRACES_HEADERS"):
        os.environ.pop(name, None)
    about = Resource({"service.name": f"afterword-{process}", "service.version": __version__})
    provider = TracerProvider(resource=about, shutdown_on_exit=False)
    exporter = OTLPSpanExporter(place[0], headers=place[1], timeout=_SECONDS)
    provider.add_span_processor(BatchSpanProcessor(exporter))
    _tracers.append(provider.get_tracer("afterword"))
    try:
        yield
    finally:
        _tracers.pop()
        provider.shutdown()


def destination(settings: Settings) -> tuple[str, dict[str, str]] | None:
    """A URL, and the headers for it."""
    url, given = settings.otlp_url, settings.otlp_headers
    pairs = (pair.partition("=") for pair in given.get_secret_value().split(",")) if given else ()
    headers = {name.strip(): unquote(value).strip() for name, _, value in pairs if name.strip()}
    if settings.logfire_token:
        headers["Authorization"] = token = settings.logfire_token.get_secret_value().strip()
        region = "eu" if re.match(r"pylf_v\d+_eu_", token) else "us"
        url = url or f"https://logfire-{region}.pydantic.dev"
    return (url.removesuffix(_PATH) + _PATH, headers) if url else None


@contextmanager
def span(name: str, headers: Mapping[str, str] | None = None) -> Iterator[Span]:
    """With a request's `headers`, it goes on with the caller's trace."""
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
    ) as own:
        try:
            yield own
        except Exception as error:
            own.set_status(StatusCode.ERROR, type(error).__name__)
            raise
