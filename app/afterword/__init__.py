"""Long-term memory for coding agents. `Memory` and `AsyncMemory` are its Python client."""

from importlib import import_module
from importlib.metadata import version
from typing import TYPE_CHECKING

from afterword.core.errors import (
    AfterwordError,
    CannotStart,
    Conflict,
    Forbidden,
    Invalid,
    Malformed,
    NotFound,
    TooLarge,
    Unauthorized,
    Unavailable,
)

__version__ = version("afterword")
__all__ = [
    "AfterwordError",
    "AsyncMemory",
    "CannotStart",
    "Conflict",
    "FlushTimeout",
    "Forbidden",
    "Invalid",
    "JobsParked",
    "Malformed",
    "Memory",
    "NotFound",
    "TooLarge",
    "Unauthorized",
    "Unavailable",
    "__version__",
]

if TYPE_CHECKING:
    from afterword.client.blocking import Memory
    from afterword.client.flush import FlushTimeout, JobsParked
    from afterword.client.methods import AsyncMemory
else:
    # Every command, server and worker imports this package, and none of them needs the client.
    _LAZY = {
        "Memory": "blocking",
        "AsyncMemory": "methods",
        "FlushTimeout": "flush",
        "JobsParked": "flush",
    }

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.client.{_LAZY[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
