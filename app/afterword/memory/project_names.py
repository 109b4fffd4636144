"""Normalises the names of a project: a remote, a plain name, a root commit or a path."""

import hashlib
import posixpath
import re
from collections.abc import Iterable, Sequence
from urllib.parse import unquote

from afterword.core.errors import Conflict
from afterword.text.redaction import redact
from afterword_hooks.repository import host_and_path, is_remote

EVERYTHING = "*"
_COMMIT = "commit:"
# An alias is a key, and a B-tree's entry holds about 2,700 bytes.
_INDEXED_BYTES = 1_200

# With two parts, as in `jane.doe/shop`, the first is more often an owner than a host.
_HOST_OWNER_NAME = re.compile(r"[^/]+\.[^/]+/[^/]+/.+")
_WINDOWS_PATH = re.compile(r"[A-Za-z]:[\\/]|\\\\")
# Folders that hold many projects. One can be a project, but it does not claim what lies below.
_CONTAINER = re.compile(
    r"(?:[a-z]:|/mnt/[a-z])?(?:/|/root|/(?:home|users)/[^/]+|/(?:private/|var/)?tmp|/opt|/srv)?"
    r"(?:/(?:code|dev|src|git|repos|projects|work|workspaces?|desktop|documents|downloads))?/?",
    re.IGNORECASE,
)


class Ambiguous(Conflict):
    """Several projects end in the name that was given."""


def canonical(given: str) -> str:
    name = _normalised(given.strip())
    if len(encoded := name.encode()) <= _INDEXED_BYTES:
        return name
    start = encoded[: _INDEXED_BYTES - 20].decode(errors="ignore")
    return f"{start}…{hashlib.sha256(encoded).hexdigest()[:16]}"


def _normalised(name: str) -> str:
    if name.lower().startswith("file://"):
        name = unquote(name[len("file://") :])
    if _WINDOWS_PATH.match(name):
        name = name[0].lower() + name[1:].replace("\\", "/")
    if is_path(name):
        return redact(posixpath.normpath(name.replace("\\", "/")))
    name = host_and_path(name)
    return redact(name).lower().rstrip("/").removesuffix(".git") or name


def is_path(name: str) -> bool:
    return name.startswith(("/", "\\\\")) or name[1:3] == ":/"


def strength(name: str) -> int:
    """Ranks how surely a name identifies a project: a path can be reused, and a commit forked."""
    return 0 if is_path(name) else 1 if name.startswith(_COMMIT) else 2


def by_strength(given: Iterable[str]) -> list[str]:
    return sorted(dict.fromkeys(map(canonical, given)), key=strength, reverse=True)


def ending_in(given: Sequence[str], known: Iterable[str]) -> list[str]:
    """Returns the known names that end in the given one, as `acme/shop` does in `shop`.

    A remote, a root commit and an absolute path are whole, and so is a name that comes with
    aliases, since a client read those from a repository. No longer name stands for them.
    """
    if len(given) != 1:
        return []
    name = canonical(given[0])
    if is_path(name) or is_remote(given[0]) or _HOST_OWNER_NAME.fullmatch(name):
        return []
    return [longer for longer in known if longer.lower().endswith(f"/{name}")]


def in_full(given: Sequence[str], known: Iterable[str], field: str) -> str | None:
    """Returns the one known name that ends in the given one. Several raise `Ambiguous`."""
    candidates = ending_in(given, known)
    if len(candidates) > 1:
        raise Ambiguous(
            f"{field}: {canonical(given[0])} could be {' or '.join(candidates)}. Give more of "
            "the name."
        )
    return next(iter(candidates), None)


def is_container(path: str) -> bool:
    return bool(_CONTAINER.fullmatch(path))


def enclosing(path: str) -> list[str]:
    """Returns the folders whose project a path would belong to, nearest first."""
    folders = []
    while (path := path.rpartition("/")[0]) and not is_container(path):
        folders.append(path)
    return folders
