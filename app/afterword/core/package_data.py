"""Finds the folders that a wheel holds inside the package, and a clone beside it."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]


def packaged(in_wheel: str, in_clone: str) -> Path:
    folder = _PACKAGE / in_wheel
    return folder if folder.exists() else _PACKAGE.parents[1] / in_clone
