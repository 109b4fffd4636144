"""Notices a model's file that has changed. One that still loads would give wrong vectors."""

import json
import zlib
from contextlib import suppress
from pathlib import Path

from afterword.core.errors import CannotStart
from afterword_hooks import files

_SUMS = "checksums.json"
_PIECE_BYTES = 2**20


def verify(folder: Path) -> None:
    """A folder that has no checksums gets them."""
    found = {path.name: _crc(path) for path in folder.iterdir() if _SUMS not in path.name}
    if not (kept := files.read_json(folder / _SUMS)):
        with suppress(OSError):
            files.write(folder / _SUMS, json.dumps(found).encode(), 0o644)
    elif changed := [name for name in kept if found.get(name) != kept[name]]:
        raise CannotStart(f"{changed[0]} has changed")


def _crc(path: Path) -> int:
    value = 0
    with suppress(IsADirectoryError), path.open("rb") as file:
        while piece := file.read(_PIECE_BYTES):
            value = zlib.crc32(piece, value)
    return value
