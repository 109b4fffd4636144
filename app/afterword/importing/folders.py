"""Finds the folder that a client named by turning all but its letters and digits into hyphens."""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from afterword_hooks.rules import slug_of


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
