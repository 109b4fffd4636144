"""Describes a file or chat that can be imported, opens it, and finds the folder it belongs to."""

import gzip
import json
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

PLAIN_TEXT = "Plain text"
"""The label of a source that is no client's."""
_UNPACKERS: dict[str, Callable[..., Any]] = {".zst": zstd.open, ".gz": gzip.open}
COMPRESSED = tuple(_UNPACKERS)
UNREADABLE = (OSError, EOFError, zlib.error, zstd.ZstdError)
"""The errors that a damaged or forbidden file raises."""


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
    """The kind of source, as the plan shows it."""
    size: int
    modified: float

    @property
    def file(self) -> str:
        return self.name


@dataclass(frozen=True)
class Conversation(Source):
    open: Opener
    """It opens the conversation at the offset where an earlier import stopped."""
    chat_id: str | None = None
    """The chat's id, if it is one of many in a client's store."""
    open_tail: Opener | None = None
    """It reads from any offset below `size`, and never goes back for a turn's context.

    A source that cannot skip ahead has none.
    """
    begun: float | None = None
    """The time of its first record, if it has one. A copied file's own time says nothing."""

    @property
    def file(self) -> str:
        return self.name.removesuffix(f"#{self.chat_id}") if self.chat_id else self.name


@dataclass(frozen=True)
class Document(Source):
    """A text that becomes notes."""

    folder: str | None
    read: Callable[[], Iterator[Json]]
    slug: str | None = None
    """A memory file's project, as its client names it."""
    is_memory: bool = False
    other_folders: tuple[str, ...] = ()
    """The further folders whose sessions write to the same memory file."""


@contextmanager
def opened(path: Path) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """Yields the content, unpacked and as UTF-8, and the file whose position shows progress."""
    with ExitStack() as stack:
        raw = stack.enter_context(path.open("rb"))
        unpack = _UNPACKERS.get(path.suffix.lower())
        file = cast("IO[bytes]", stack.enter_context(unpack(raw)) if unpack else raw)
        # Two bytes hold a BOM. More would make a file that starts with NULs look like UTF-32.
        encoding = json.detect_encoding(file.read(2))
        file.seek(0)
        if encoding == "utf-16":
            copy = stack.enter_context(tempfile.TemporaryFile("w+", encoding="utf-8", newline=""))
            text = stack.enter_context(TextIOWrapper(file, encoding, "replace", newline=""))
            shutil.copyfileobj(text, copy)
            copy.seek(0)
            file = raw = cast("BufferedReader", copy.buffer)
        yield file, raw


@cache
def folder_of_slug(slug: str) -> str | None:
    """Finds the folder that a client named by turning all but its letters and digits into hyphens.

    Returns None unless exactly one folder on this machine has that name.
    """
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
