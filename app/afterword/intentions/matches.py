"""Says whether an event matches a cue, and whether an intention applies in a folder. No I/O."""

import posixpath
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from afterword.intentions import cues
from afterword.intentions.cues import Cue
from afterword.intentions.rows import StoredIntention
from afterword.memory.project_names import is_path
from afterword.schemas.intentions import CueKind
from afterword.text.patterns import compile_pattern
from afterword_hooks.patterns import path_matches, without_colours

_WORKTREE = re.compile(r"^(?:\.claude/|\.)worktrees/[^/]+(?:/|$)")
_NAMED_FILE = re.compile(r"[\w./\[\]@-]*\w\.[A-Za-z]\w*|(?:[\w.-]+/)+[\w.-]*\w")


class Place(NamedTuple):
    """A file or a folder."""

    given: str
    relative: str | None
    """The path from the project's root, or None if the root is not known."""

    def matches(self, pattern: str) -> bool:
        if is_path(pattern):
            ends_so = self.relative and pattern.casefold().endswith(f"/{self.relative}".casefold())
            is_its_end = bool(ends_so) and self.given == self.relative
            return is_its_end or path_matches(pattern, self.given)
        if self.relative is None:
            return path_matches(pattern, self.given, anywhere=True)
        return path_matches(pattern, self.relative)

    def is_above(self, folder: str) -> bool:
        """Says whether this holds `folder`. In doubt it does, so that no loop is hidden."""
        path = self.given if is_path(folder) else self.relative
        return path is None or path == "" or path_matches(path, folder)


def place_of(path: str, roots: Sequence[str]) -> Place:
    """Resolves a path against the first of the `roots` that holds it."""
    given = posixpath.normpath(path.replace("\\", "/"))
    if not is_path(given):
        return Place(given, "" if given == "." else given)
    for root in roots:
        if f"{given}/".casefold().startswith(f"{root.rstrip('/')}/".casefold()):
            return Place(given, _WORKTREE.sub("", given[len(root.rstrip("/")) + 1 :]))
    return Place(given, None)


def applies_in(intention: StoredIntention, folder: Place | None) -> bool:
    """A session above the intention's directory works there too."""
    if not (intention.directory and folder):
        return True
    return folder.matches(intention.directory) or folder.is_above(intention.directory)


def fires(cue: Cue, kind: CueKind, value: str, file: Place) -> bool:
    if cue.kind != kind:
        return False
    if kind == "file_open":
        return file.matches(cue.value)
    if kind == "branch_switch":
        return fnmatchcase(cues.branch_of(value), cue.value)
    return bool(compile_pattern(f"(?m){cue.value}").search(plain_output(value)))


def holds_on(cue: Cue, branch: str | None) -> bool:
    return not (branch and cue.kind == "branch_switch") or fnmatchcase(branch, cue.value)


def plain_output(output: str) -> str:
    return without_colours(output).replace("\r\n", "\n")


def related_files(intention: StoredIntention, files: Sequence[Place]) -> list[str]:
    """Returns the files that one of the intention's cues waits for, or that its text names."""
    waited = [stored.cue.value for stored in intention.cues if stored.cue.kind == "file_open"]
    named = [name.removeprefix("./") for name in _NAMED_FILE.findall(intention.text)]
    return [
        file.given
        for file in files
        if any(map(file.matches, waited))
        or any(path_matches(name, file.given, anywhere=True) for name in named)
    ]
