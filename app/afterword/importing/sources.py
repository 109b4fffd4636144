"""A source is one file or chat, with what is known of it before it is read.

Finds the folder that a client named by turning all but its letters and digits into hyphens."""

import gzip
import os
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from io import BufferedReader, TextIOWrapper
from pathlib import Path
from typing import IO, Any, cast

from afterword_hooks.files import Json
from afterword_hooks.rules import slug_of
from afterword_hooks.transcripts.reader import Reader, Stretch

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_UNPACKERS: dict[str, Callable[..., Any]] = {".zst": zstd.open, ".gz": gzip.open}
COMPRESSED = tuple(_UNPACKERS)
UNREADABLE = (OSError, EOFError, zlib.error, zstd.ZstdError)
"""What a damaged or forbidden file raises."""


@dataclass
class Opened:
    reader: Reader
    stretches: Iterator[Stretch]
    progress: Callable[[], int]
    """How much of the source's `size` has been read."""


Opener = Callable[[int], AbstractContextManager[Opened]]


@dataclass(frozen=True)
class Source:
    name: str
    label: str
    """Its kind, as a person calls it."""
    size: int
    modified: float


@dataclass(frozen=True)
class Conversation(Source):
    open: Opener
    """From an offset at which an earlier import stopped."""


@dataclass(frozen=True)
class Document(Source):
    """A text that becomes notes."""

    folder: str | None
    read: Callable[[], Iterator[Json]]
    slug: str | None = None
    """A memory file's project, as its client names it."""


@contextmanager
def opened(path: Path) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """The file's content as UTF-8, and the file itself."""
    with ExitStack() as stack:
        raw = stack.enter_context(path.open("rb"))
        unpack = _UNPACKERS.get(path.suffix.lower())
        file = cast("IO[bytes]", stack.enter_context(unpack(raw)) if unpack else raw)
        is_utf16 = file.read(2) in (b"\xff\xfe", b"\xfe\xff")
        file.seek(0)
        if is_utf16:
            copy = stack.enter_context(tempfile.TemporaryFile("w+", encoding="utf-8", newline=""))
            text = stack.enter_context(TextIOWrapper(file, "utf-16", "replace", newline=""))
            shutil.copyfileobj(text, copy)
            copy.seek(0)
            file = raw = cast("BufferedReader", copy.buffer)
        yield file, raw


@cache
def folder_of_slug(slug: str) -> str | None:
    """None unless exactly one folder on this machine has that name."""
    wanted, root = slug_of(slug), Path(os.sep)
    if os.name == "nt":
        root, wanted = Path(f"{wanted[:1]}:/"), wanted[2:]
    found = {folder.resolve(): folder for folder in _below(root, wanted)}
    return str(*found.values()) if len(found) == 1 else None


def _below(folder: Path, rest: str) -> Iterator[Path]:
    try:
        children = [(slug_of(child.name), child) for child in folder.iterdir()]
    except OSError:
        return
    for name, child in children:
        if name == rest and os.path.isdir(child):  # noqa: PTH112 (it never raises)
            yield child
        elif name and rest.startswith(f"{name}-"):
            yield from _below(child, rest[len(name) + 1 :])
