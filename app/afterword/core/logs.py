"""Logging that never holds a user's text."""

import logging
import traceback
from types import TracebackType

from afterword.core.errors import AfterwordError

_ExcInfo = tuple[type[BaseException], BaseException, TracebackType | None] | tuple[None, None, None]


def describe(error: BaseException) -> str:
    """An error's kind. A foreign error's message is left out: it may quote a row or a request."""
    if isinstance(error, AfterwordError):
        return str(error)
    detail = getattr(error, "sqlstate", None) or getattr(error, "strerror", None)
    return f"{type(error).__name__} ({detail})" if detail else type(error).__name__


class _Formatter(logging.Formatter):
    def formatException(self, ei: _ExcInfo) -> str:
        _, error, trace = ei
        return "".join(traceback.format_tb(trace)) + (describe(error) if error else "")


def start_logging(process: str, level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(
        _Formatter(f"%(asctime)s {process} %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%S")
    )
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    for package in ("afterword", "afterword_worker"):
        logging.getLogger(package).setLevel(level.upper())
    # These libraries quote a tool's arguments in their messages.
    for library in ("fastmcp", "mcp"):
        logging.getLogger(library).handlers = [logging.NullHandler()]
        logging.getLogger(library).propagate = False
