"""Serves the worker's metrics."""

from contextlib import suppress

from prometheus_client import start_http_server

from afterword.config.settings import Settings
from afterword.core import runfile
from afterword.core.errors import CannotStart
from afterword.core.metrics import REGISTRY


def serve_metrics(settings: Settings, *, started_by_server: bool) -> None:
    """Opens the metrics port. A server's own worker is scraped through that server's `/metrics`."""
    if started_by_server:
        # Jobs must run even if this fails, as it does on a full disk.
        with suppress(OSError):
            listener, _ = start_http_server(0, "127.0.0.1", REGISTRY)
            url = f"http://127.0.0.1:{listener.server_port}"
            runfile.announce(settings.home, url, runfile.WORKER_FILE)
    elif port := settings.worker_metrics_port:
        try:
            start_http_server(port, settings.host, REGISTRY)
        except OSError as error:
            raise CannotStart(
                f"Cannot listen on {settings.host}:{port} ({error.strerror}). Set "
                "AFTERWORD_WORKER_METRICS_PORT to another."
            ) from None
