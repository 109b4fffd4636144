"""Puts the briefing into a marked block of AGENTS.md or CLAUDE.md, and keeps every other byte."""

import os
import re
from codecs import BOM_UTF8
from pathlib import Path

from afterword.core.errors import AfterwordError
from afterword_hooks import files

_NAMES = ("AGENTS.md", "CLAUDE.md")
# `install` has a block of its own in the same files, which opens with `afterword:begin`.
_BEGIN = "<!-- afterword:brief:begin (written by `afterword brief --write`; edits are replaced) -->"
_END = "<!-- afterword:brief:end -->"
_MARKER = re.compile(rb"(?m)^[ \t]*(<!-- afterword:brief:(begin|end)\b[^\r\n]*?-->)")
_IMPORTS_AGENTS = re.compile(rb"(?<!\S)@(?:\./)?AGENTS\.md\b")


def targets_in(root: Path) -> list[Path]:
    """Returns the files that have the block, else those that exist, else a new AGENTS.md."""
    agents, claude = (root / name for name in _NAMES)
    existing = [path for path in (agents, claude) if os.path.lexists(path)]
    chosen = [path for path in existing if _MARKER.search(_content(path)[1])]
    if not chosen:
        is_imported = len(existing) == 2 and _IMPORTS_AGENTS.search(_content(claude)[1])
        chosen = [agents] if is_imported or not existing else existing
    for path in chosen:
        if not path.resolve().is_relative_to(root.resolve()):
            raise _unusable(path, f"it is a link that leaves {root}. To write it, pass --file")
    return list(dict.fromkeys(path.resolve() for path in chosen))


def check(path: Path) -> None:
    """Raises if the block cannot be written to this file."""
    _with_block(path, "")
    if not path.parent.is_dir():
        raise _unusable(path, f"there is no folder {path.parent}")
    if not all(os.access(place, os.W_OK) for place in (path, path.parent) if place.exists()):
        raise _unusable(path, "it or its folder is read-only")


def write(path: Path, text: str) -> bool:
    """Sets the block's text, and says whether that changed the file."""
    if _MARKER.search(text.encode()):
        raise _unusable(path, "the server's text holds one of the block's markers")
    new = _with_block(path, text)
    if changed := new != b"".join(_content(path)):
        files.write(path, new, 0o644)
    return changed


def _with_block(path: Path, text: str) -> bytes:
    """An empty text empties a block, and adds none."""
    bom, old = _content(path)
    markers = list(_MARKER.finditer(old))
    if [marker[2] for marker in markers] not in ([], [b"begin", b"end"]):
        raise _unusable(path, "it needs one afterword:brief:begin line and then one :end, or none")
    line_end = b"\r\n" if 2 * old.count(b"\r\n") > old.count(b"\n") else b"\n"
    lines = [_BEGIN, "", *text.splitlines(), "", _END] if text else [_BEGIN, _END]
    block = line_end.join(line.encode() for line in lines)
    if markers:
        return bom + old[: markers[0].start(1)] + block + old[markers[1].end() :]
    gap = line_end * (0 if not old else 1 if old.endswith(b"\n") else 2)
    return bom + old + (gap + block + line_end if text else b"")


def _content(path: Path) -> tuple[bytes, bytes]:
    """Returns the file's BOM, if it has one, and the rest. A missing file is empty."""
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        content = b""
    except OSError as error:
        raise _unusable(path, str(error.strerror).lower()) from None
    if b"\0" in content:
        raise _unusable(path, "it is not UTF-8")
    bom = BOM_UTF8 if content.startswith(BOM_UTF8) else b""
    return bom, content[len(bom) :]


def _unusable(path: Path, cause: str) -> AfterwordError:
    return AfterwordError(f"Nothing was written to {path}: {cause}.")
