"""Says where the configured database is."""

import atexit
import os
import shutil
import tempfile
from functools import cache
from pathlib import Path

from afterword.config.settings import Settings
from afterword.db.connection import Address

EMBEDDED_ROLE = "afterword"
EMBEDDED_PORT = 5432
# A socket's path holds 107 bytes on Linux and 103 on macOS.
_SOCKET_PATH_BYTES = 103


def data_folder(settings: Settings) -> Path:
    """The embedded cluster's folder, which holds its socket too."""
    return settings.home / "postgres"


def locate(settings: Settings) -> Address:
    if settings.database_url is None:
        return Address(
            {
                "host": [str(_socket_folder(data_folder(settings)))],
                "port": EMBEDDED_PORT,
                "user": EMBEDDED_ROLE,
                "database": "postgres",
                # Stated, so that the user's PG* variables have no say.
                "ssl": False,
                "target_session_attrs": "any",
            }
        )
    arguments = {"dsn": settings.database_url.get_secret_value()}
    if settings.database_password_file:
        arguments["password"] = settings.database_password_file.read_text("utf-8-sig").strip()
    return Address(arguments)


@cache
def _socket_folder(folder: Path) -> Path:
    if len(os.fsencode(folder / f".s.PGSQL.{EMBEDDED_PORT}")) <= _SOCKET_PATH_BYTES:
        return folder
    private = tempfile.mkdtemp(prefix="afterword-", dir="/tmp")
    atexit.register(shutil.rmtree, private, ignore_errors=True)
    link = Path(private, "db")
    link.symlink_to(folder)
    return link
