"""Runs the whole service as one context: the database, the models, the worker and HTTP."""

import asyncio
import errno
import gc
import logging
import socket
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from urllib.parse import urlsplit

import uvicorn

from afterword.api.app import create_app
from afterword.config.settings import Settings
from afterword.core import runfile, traces
from afterword.core.errors import CannotStart
from afterword.core.processes import background
from afterword.db import backups
from afterword.db.connection import Database, locate
from afterword.inference.models import Models
from afterword.recall.resources import Resources
from afterword.service import processes
from afterword.service.secret_files import make_private_secret, make_secret
from afterword.service.store import open_store, owning_home
from afterword_hooks import accounts, files
from afterword_hooks.address import local_url
from afterword_hooks.credentials import OWNER_KEY_FILE
from afterword_hooks.destination import LAUNCHER
from afterword_hooks.server import is_loopback

logger = logging.getLogger(__name__)

# On a slow link the server listens after this long, and recalls by words until the models land.
_MODEL_WAIT_SECONDS = 120
_DRAIN_SECONDS = 5
_OBJECTS_BETWEEN_COLLECTIONS = 20_000


@asynccontextmanager
async def running(settings: Settings) -> AsyncIterator[str]:
    """Yields the service's URL once it listens. On exit, all that it started has ended."""
    _require_key(settings)
    async with AsyncExitStack() as stack:
        stack.enter_context(owning_home(settings))
        stack.enter_context(traces.exporting(settings.trace_collector, "server"))
        runfile.announce(settings.home, None)
        stack.callback(runfile.withdraw, settings.home)
        make_private_secret(settings.home / OWNER_KEY_FILE)
        last_port = _record_launcher(settings)
        # The port is tried first, so that a port in use is reported before any download.
        _take_port(settings, last_port).close()
        if postgres := await stack.enter_async_context(open_store(settings)):
            supervisor = processes.supervise("Postgres", postgres.run)
            await stack.enter_async_context(background(supervisor))
        await stack.enter_async_context(background(backups.keep_expiring(settings.home)))
        database = await stack.enter_async_context(Database(locate(settings)))
        models = Models(settings)
        await stack.enter_async_context(background(models.keep_ready()))
        await stack.enter_async_context(background(models.keep_unloading_idle()))
        with suppress(TimeoutError):
            await asyncio.wait_for(models.tried.wait(), _MODEL_WAIT_SECONDS)
        if settings.worker:
            await stack.enter_async_context(background(processes.keep_worker(settings)))
        listener = stack.enter_context(_take_port(settings, last_port))
        port = listener.getsockname()[1]
        _record_launcher(settings, ports=[settings.port, port])
        if settings.port not in (0, port):
            logger.info("Port %d is taken, so this service is on port %d.", settings.port, port)
        await stack.enter_async_context(_serving(Resources(settings, database, models), listener))
        # All that is loaded by now stays, and a recall makes thousands of short-lived objects.
        gc.freeze()
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        url = local_url(settings.host, port)
        runfile.announce(settings.home, url)
        yield url


def _record_launcher(settings: Settings, **more: list[int]) -> int:
    """Records how the plugin can start this service, and returns the port that it last had."""
    path = settings.home / LAUNCHER
    launcher = files.read_json(path) | {"python": sys.executable} | more
    files.write_json(path, launcher)
    match launcher.get("ports"):
        case [_, int(last_port)]:
            return last_port
    return 0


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


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leaves the signals to the caller, which has more than HTTP to stop."""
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


def _take_port(settings: Settings, last_port: int) -> socket.socket:
    """Listens on the configured port, or on another if a different account has that one.

    A displaced service goes back to `last_port` if it can.
    """
    host, port = settings.host, settings.port
    try:
        return _listening(host, port)
    except OSError as error:
        if error.errno != errno.EADDRINUSE or not _may_move(settings):
            raise CannotStart(
                f"Cannot listen on {host}:{port} ({error.strerror}). Set AFTERWORD_PORT or "
                "AFTERWORD_HOST to another."
            ) from None
    with suppress(OSError, OverflowError):
        return _listening(host, last_port)
    return _listening(host, 0)


def _may_move(settings: Settings) -> bool:
    """Local clients follow the run file to a new port, but a tunnel or another machine cannot."""
    if settings.public_url or settings.has_sign_in or not is_loopback(settings.host):
        return False
    host = settings.host if ":" in settings.host else socket.gethostbyname(settings.host)
    return not accounts.is_mine(accounts.of_listener((host, settings.port)))


def _listening(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    # asyncio turns Nagle's algorithm off only for a socket that names its protocol.
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host, port))
        # Two servers can both bind a port, and only the first can listen on it.
        listener.listen()
    except BaseException:
        listener.close()
        raise
    return listener
