"""Sets up logging so that no line holds a user's text."""

import json
import logging
import traceback
from datetime import UTC, datetime
from types import TracebackType

from afterword.core.errors import AfterwordError

_ExcInfo = tuple[type[BaseException], BaseException, TracebackType | None] | tuple[None, None, None]
# A JSON line takes only these fields from a record's `extra`.
_FIELDS = ("method", "route", "status", "milliseconds", "kind", "memory_id", "outcome")


def describe(error: BaseException) -> str:
    """Names an error. A library's message is left out, since it may quote a row or a request."""
    if isinstance(error, AfterwordError):
        return str(error)
    detail = getattr(error, "sqlstate", None) or getattr(error, "strerror", None)
    return f"{type(error).__name__} ({detail})" if detail else type(error).__name__


def _message(record: logging.LogRecord) -> str:
    """Returns a record's message. asyncio's further lines show a task, with its error's message."""
    message = record.getMessage()
    return message.partition("\n")[0] if record.name == "asyncio" else message


class _Formatter(logging.Formatter):
    def formatException(self, ei: _ExcInfo) -> str:
        _, error, trace = ei
        return "".join(traceback.format_tb(trace)) + (describe(error) if error else "")

    def formatMessage(self, record: logging.LogRecord) -> str:
        record.message = _message(record)
        return super().formatMessage(record)


class _JsonFormatter(_Formatter):
    def __init__(self, process: str) -> None:
        super().__init__()
        self._process = process

    def format(self, record: logging.LogRecord) -> str:
        from opentelemetry.trace import get_current_span

        trace = get_current_span().get_span_context()
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "process": self._process,
            "logger": record.name,
            "message": _message(record),
            **{name: getattr(record, name, None) for name in _FIELDS},
            "error": record.exc_info and self.formatException(record.exc_info),
            "trace_id": f"{trace.trace_id:032x}" if trace.is_valid else None,
        }
        return json.dumps({name: value for name, value in fields.items() if value is not None})


def start_logging(process: str, level: str, form: str = "text") -> None:
    handler = logging.StreamHandler()
    text = _Formatter(f"%(asctime)s {process} %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%S")
    handler.setFormatter(_JsonFormatter(process) if form == "json" else text)
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    # A full disk is no reason to print a traceback for each line.
    logging.raiseExceptions = False
    for package in ("afterword", "afterword_worker"):
        logging.getLogger(package).setLevel(level.upper())
    # These libraries quote a tool's arguments, or a form's bytes, in their messages.
    for library in ("fastmcp", "mcp", "python_multipart"):
        logging.getLogger(library).handlers = [logging.NullHandler()]
        logging.getLogger(library).propagate = False
