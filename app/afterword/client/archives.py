"""Downloads an export and uploads one to restore, without holding the file in memory."""

import gzip
import hashlib
import os
import re
import sys
import zlib
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from afterword.client.rest import Client, without_nulls
from afterword.core.errors import AfterwordError, Unavailable

Progress = Callable[[int], object]
"""A callback that gets the size of each chunk, in bytes."""
_CHUNK_BYTES = 2**20
_END = re.compile(rb'\n\{"type":"end","lines":(\d+)\}\n\Z')


async def download(client: Client, path: Path | None, on_progress: Progress, **query: Any) -> int:
    """Writes an export to `path`, or to standard output, and returns its number of lines."""
    tail = b""
    async with client.stream("GET", "/api/export", params=without_nulls(query)) as reply:
        with _atomic_file(path) as file:
            async for chunk in reply.aiter_bytes():
                file.write(chunk)
                tail = (tail + chunk)[-100:]
                on_progress(len(chunk))
            if not (end := _END.search(tail)):
                raise Unavailable("The export was cut off. The server's log says why; try again.")
    return int(end[1])


async def upload(
    client: Client, file: IO[bytes], on_progress: Progress, **query: Any
) -> dict[str, Any]:
    """Sends an export, which may be gzipped, to be restored."""

    async def chunks() -> AsyncIterator[bytes]:
        chunk = file.read(_CHUNK_BYTES)
        unzip = _Unzipper() if chunk.startswith(b"\x1f\x8b") else bytes
        while chunk:
            on_progress(len(chunk))
            yield unzip(chunk)
            chunk = file.read(_CHUNK_BYTES)

    return await client.upload("/api/restore", chunks(), **query)


class _Unzipper:
    """Decompresses a gzip file in chunks. It may have several members, as `bgzip` writes them."""

    def __init__(self) -> None:
        self._member = zlib.decompressobj(wbits=31)

    def __call__(self, chunk: bytes) -> bytes:
        parts = []
        while chunk:
            if self._member.eof:
                self._member = zlib.decompressobj(wbits=31)
            try:
                parts.append(self._member.decompress(chunk))
            except zlib.error:
                raise AfterwordError("The gzip file is damaged. Nothing was restored.") from None
            chunk = self._member.unused_data
        return b"".join(parts)


def page_paths(folder: Path, pages: list[dict[str, Any]]) -> list[Path]:
    """Gives each project's Markdown page a file name of its own."""
    paths: list[Path] = []
    for page in pages:
        project = page["project"]
        name = re.sub(r"[^\w.-]+", "-", project or "global").strip(".-").lower()[-60:]
        if not name or folder / f"{name}.md" in paths or (project and name == "global"):
            name += f"-{hashlib.sha256(project.encode()).hexdigest()[:8]}"
        paths.append(folder / f"{name}.md")
    return paths


def save_pages(folder: Path, pages: list[dict[str, Any]]) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for path, page in zip(page_paths(folder, pages), pages, strict=True):
        with _atomic_file(path) as file:
            file.write(page["markdown"].encode())


@contextmanager
def _atomic_file(path: Path | None) -> Iterator[IO[bytes] | gzip.GzipFile]:
    """Opens a file that appears whole or not at all, and that only its owner can read."""
    if path is None or (path.exists() and not path.is_file()):
        with path.open("wb") if path else open(sys.stdout.fileno(), "wb", closefd=False) as file:
            yield file
        return
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
    try:
        with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            if path.suffix.lower() == ".gz":
                with gzip.GzipFile(path.stem, "wb", 6, file) as zipped:
                    yield zipped
            else:
                yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
