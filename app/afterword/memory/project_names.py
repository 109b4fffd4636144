"""Normalises the names of a project: a remote, a plain name, a root commit or a path."""

import hashlib
import posixpath
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from urllib.parse import unquote

from afterword.core.errors import Conflict
from afterword.text.redaction import redact
from afterword_hooks import clues
from afterword_hooks.repository import host_and_path, is_remote, real_remote

EVERYTHING = "*"
_COMMIT = "commit:"
CHECKOUT = "checkout:"
# An alias is a key, and a B-tree's entry holds about 2,700 bytes.
_INDEXED_BYTES = 1_200

# With two parts, as in `jane.doe/shop`, the first is more often an owner than a host.
_HOST_OWNER_NAME = re.compile(r"[^/]+\.[^/]+/[^/]+/.+")
_BEHIND_BARE_HOST = re.compile(r"[^./:]+[/:]([^/]+/.+)")
_UNIX_TIME = re.compile(r"[0-9]{1,10}(\.[0-9]{1,9})?")
_WINDOWS_PATH = re.compile(r"[A-Za-z]:[\\/]|\\\\")
# Folders that hold many projects. One can be a project, but it does not claim what lies below.
_CONTAINER = re.compile(
    r"(?:[a-z]:|/mnt/[a-z])?(?:/|/root|/(?:home|users)/[^/]+|/(?:private/|var/)?tmp|/opt|/srv)?"
    r"(?:/(?:code|dev|src|git|repos|projects|work|workspaces?|desktop|documents|downloads))?/?",
    re.IGNORECASE,
)


class Ambiguous(Conflict):
    """Several projects end in the name that was given."""


@dataclass(frozen=True)
class Identity:
    """What a client's names and clues say about the project that it means."""

    names: list[str]
    """The strongest name comes first, and a remote's real name before its other spellings."""
    checkout: str | None
    """The alias of the client's clone."""
    since: float | None
    """The Unix time at which the clone was made, if it may have had another remote since."""
    beside: list[str]
    """The clone's other remotes."""
    inner: list[str]
    """The names of the submodules that the client is in. Their projects are only read."""

    @property
    def remotes(self) -> list[str]:
        return [name for name in self.names if strength(name) == 2]

    @property
    def commits(self) -> list[str]:
        return [name for name in self.names if strength(name) == 1]

    @property
    def paths(self) -> list[str]:
        return list(filter(is_path, self.names))


def identity(given: Sequence[str]) -> Identity | None:
    """Reads a client's names. None stands for no project, or for all of them."""
    within = clues.of_kind(clues.WITHIN, given)
    main = within or given
    if EVERYTHING in given or not (names := _spellings(main)):
        return None
    own = _spellings(given) if within else []
    inner = [name for name in own if strength(name) == strength(own[0])]
    checkouts = [canonical(CHECKOUT + value) for value in clues.of_kind(clues.CHECKOUT, main)]
    times = filter(_UNIX_TIME.fullmatch, clues.of_kind(clues.SINCE, main))
    return Identity(
        names,
        checkout=next(iter(checkouts), None) if strength(names[0]) == 2 else None,
        since=next(map(float, times), None),
        beside=_spellings(clues.of_kind(clues.BESIDE, main)),
        inner=inner + _spellings(clues.of_kind(clues.BETWEEN, given)),
    )


def _spellings(given: Sequence[str]) -> list[str]:
    names = by_strength([*clues.of_kind(clues.REMOTE, given), *given])
    return list(dict.fromkeys(form for name in names for form in (real_remote(name), name)))


def differ_by_alias(first: str, second: str) -> bool:
    """Whether two remotes have one owner and name, and one's host is no domain, so an alias."""
    return any(
        (bare := _BEHIND_BARE_HOST.fullmatch(one))
        and re.split("[/:]", other, maxsplit=1)[-1] == bare[1]
        for one, other in ((first, second), (second, first))
    )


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
    names = dict.fromkeys(map(canonical, clues.without_clues(given)))
    return sorted(names, key=strength, reverse=True)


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
