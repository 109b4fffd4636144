"""Writes and reads the clues that travel among a repository's names, as `@kind=value`.

A clue is no name of the repository. It helps the server to find the project that the repository
belongs to, and it never opts anything in.
"""

from __future__ import annotations

from collections.abc import Iterable

REMOTE = "@remote="
"""The remote without its SSH alias, or before git rewrote it."""
CHECKOUT = "@checkout="
"""A fingerprint of this clone, which stays the same when its remote changes."""
SINCE = "@since="
"""The Unix time at which this clone was made, if it may have had another remote since."""
BESIDE = "@beside="
"""Another remote of this clone, such as the one that it is a fork of."""
WITHIN = "@within="
"""A name or clue of the project that takes this repository's work, such as its superproject."""
BETWEEN = "@between="
"""The strongest name of a submodule that lies between this one and the outermost repository."""

_KINDS = (REMOTE, CHECKOUT, SINCE, BESIDE, WITHIN, BETWEEN)


def of_kind(kind: str, names: Iterable[str]) -> list[str]:
    values = (name[len(kind) :].strip() for name in names if name.startswith(kind))
    return list(filter(None, values))


def without_clues(names: Iterable[str]) -> list[str]:
    return [name for name in names if not name.startswith(_KINDS)]


def every_name(names: list[str]) -> list[str]:
    """Lists each spelling of the repository, and of the repositories that hold it."""
    found = [*names, *of_kind(WITHIN, names), *of_kind(BETWEEN, names)]
    return [*without_clues(found), *of_kind(REMOTE, found)]
