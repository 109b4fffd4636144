"""Reads, writes and locks the small files that the hooks share, and reads untrusted JSON."""

from __future__ import annotations

import hashlib
import json
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

Json = dict[str, Any]


def digest(*texts: object) -> str:
    """Hashes any values to a short text that is safe as a file's name."""
    return hashlib.sha256(json.dumps(texts, default=str).encode()).hexdigest()[:24]


def read_json(path: Path) -> Json:
    """Reads state that can be made again. It is empty if the file is missing or damaged."""
    try:
        return parse_json(path.read_bytes())
    except OSError:
        return {}


def parse_json(content: bytes) -> Json:
    """Parses a JSON object. Anything else gives an empty one."""
    value = parsed(content)
    return value if isinstance(value, dict) else {}


def parsed(text: Any) -> Any:
    """Parses any JSON value. Anything else gives None."""
    try:
        return json.loads(text)
    except (TypeError, ValueError, RecursionError):
        return None


def write_json(path: Path, value: Json) -> None:
    write(path, json.dumps(value, indent=2).encode() + b"\n")


def write(path: Path, content: bytes, mode: int = 0o600) -> None:
    """Replaces the file atomically, through a link if it is one, and keeps its mode."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
    try:
        with open(os.open(draft, _flags(os.O_TRUNC), mode), "wb") as file:
            file.write(content)
        if path.exists():
            draft.chmod(path.stat().st_mode & 0o777)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def append(path: Path, line: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(os.open(path, _flags(os.O_APPEND), 0o600), "ab") as file:
        file.write(line.encode(errors="replace") + b"\n")


def modified(path: Path) -> float:
    """Returns when a file was last written, or 0 if there is no such file."""
    try:
        return path.stat().st_mtime
    except OSError:
        return 0


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Holds an exclusive lock, after waiting for it. The system frees a killed process's lock."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(os.open(path, _flags(0), 0o600), "wb") as file:
        while not try_lock(file.fileno()):
            time.sleep(0.02)
        yield


def try_lock(descriptor: int) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True


def _flags(more: int) -> int:
    return os.O_WRONLY | os.O_CREAT | getattr(os, "O_BINARY", 0) | more


def string(mapping: Any, key: str) -> str | None:
    """Returns a field that should be a text, or None if it is blank or anything else."""
    value = mapping.get(key) if isinstance(mapping, dict) else None
    return value if isinstance(value, str) and value.strip() else None


def mapping(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
