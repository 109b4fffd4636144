"""The whole service, as one block: database, models, worker and HTTP."""

import asyncio
import gc
import logging
import socket
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from urllib.parse import urlsplit

import uvicorn

from afterword.api.app import create_app
from afterword.core import runfile, traces
from afterword.core.errors import CannotStart
from afterword.core.processes import background
from afterword.core.settings import Settings, is_loopback
from afterword.db import backups
from afterword.db.connection import Database
from afterword.db.locate import locate
from afterword.inference.models import Models
from afterword.recall.resources import Resources
from afterword.remote.connect import local_url
from afterword.service import supervise
from afterword.service.secret_files import make_secret
from afterword.service.store import open_store, owning_home
from afterword_hooks import files
from afterword_hooks.launch import LAUNCHER

logger = logging.getLogger(__name__)

# On a slow link the server listens after this long, and recalls by words until the models land.
_MODEL_WAIT_SECONDS = 120
_DRAIN_SECONDS = 5
_OBJECTS_BETWEEN_COLLECTIONS = 20_000


@asynccontextmanager
async def running(settings: Settings) -> AsyncIterator[str]:
    """Gives the service's URL once it listens. On exit, all that it started has ended."""
    _require_key(settings)
    async with AsyncExitStack() as stack:
        stack.enter_context(owning_home(settings))
        stack.enter_context(traces.exporting(settings, "server"))
        runfile.announce(settings.home, None)
        # So that a plugin, which has no afterword of its own, can start this one.
        files.write_json(settings.home / LAUNCHER, {"python": sys.executable})
        stack.callback(runfile.withdraw, settings.home)
        # Bound first, so that a port in use is reported before any download.
        listener = stack.enter_context(_bound(settings.host, settings.port))
        if postgres := await stack.enter_async_context(open_store(settings)):
            await stack.enter_async_context(background(supervise.keep_postgres(postgres)))
        await stack.enter_async_context(background(backups.keep_expiring(settings.home)))
        database = await stack.enter_async_context(Database(locate(settings)))
        models = Models(settings)
        await stack.enter_async_context(background(models.keep_ready()))
        await stack.enter_async_context(background(models.keep_lean()))
        with suppress(TimeoutError):
            await asyncio.wait_for(models.tried.wait(), _MODEL_WAIT_SECONDS)
        if settings.worker:
            await stack.enter_async_context(background(supervise.keep_worker(settings)))
        await stack.enter_async_context(_serving(Resources(settings, database, models), listener))
        # All that is loaded by now stays, and a recall makes thousands of short-lived objects.
        gc.freeze()
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        url = local_url(settings.host, listener.getsockname()[1])
        runfile.announce(settings.home, url)
        yield url


def _require_key(settings: Settings) -> None:
    if settings.api_key_file and make_secret(settings.api_key_file):
        logger.info("Made an API key in %s.", settings.api_key_file)
    if not settings.is_guarded and (settings.public_url or not is_loopback(settings.host)):
        raise CannotStart(
            f"Serving on {settings.public_url or settings.host} needs a key. Set "
            "AFTERWORD_API_KEYS, or keep to 127.0.0.1."
        )
    if settings.has_sign_in:
        _require_callback(settings)


def _require_callback(settings: Settings) -> None:
    url = urlsplit(settings.base_url)
    is_local = url.hostname in ("localhost", "127.0.0.1", "::1") and url.port != 0
    if not (url.scheme == "https" or is_local) or url.path or url.query or url.username:
        raise CannotStart(
            "Signing in with GitHub needs AFTERWORD_PUBLIC_URL to be an https address without a "
            "path, or a fixed port of 127.0.0.1."
        )
    if not settings.allowed_logins:
        logger.warning("AFTERWORD_GITHUB_ALLOWLIST is empty, so nobody can sign in.")


@contextmanager
def _bound(host: str, port: int) -> Iterator[socket.socket]:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    # asyncio turns Nagle's algorithm off only for a socket that names its protocol.
    with socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            listener.bind((host, port))
        except OSError as error:
            raise CannotStart(
                f"Cannot listen on {host}:{port} ({error.strerror}). Set AFTERWORD_PORT or "
                "AFTERWORD_HOST to another."
            ) from None
        yield listener


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The caller has the signals, since it has more than HTTP to stop."""
        yield


@asynccontextmanager
async def _serving(resources: Resources, listener: socket.socket) -> AsyncIterator[None]:
    config = uvicorn.Config(
        create_app(resources),
        ws="none",
        log_config=None,
        # A URL can hold a user's text.
        access_log=False,
        server_header=False,
        # The application reads forwarded headers itself, and never on a server without keys.
        proxy_headers=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=_DRAIN_SECONDS,
    )
    server = _Server(config)
    task = asyncio.create_task(server.serve([listener]))
    try:
        while not (server.started or task.done()):
            await asyncio.sleep(0.01)
        if not server.started:
            raise CannotStart("The HTTP server did not start; the lines above say why.")
        yield
    finally:
        server.should_exit = True
        await task
