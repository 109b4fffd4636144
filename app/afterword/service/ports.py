"""Takes the server's port, or another if a different account has it."""

import errno
import socket
from contextlib import suppress

from afterword.config.settings import Settings
from afterword.core.errors import CannotStart
from afterword_hooks import accounts
from afterword_hooks.server import is_loopback


def listen(settings: Settings, last_port: int) -> socket.socket:
    """`last_port` is where the service last listened. A displaced one goes back there if it can."""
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
    """This account's clients follow the run file. A tunnel, GitHub and other machines cannot."""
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
