"""Follows a session from branch to branch, since a rollout names only the one it began on."""

from __future__ import annotations

import os
import re

_MOVES_OR_COMMITS = re.compile(r"\bgit (?:-C \S+ )?(?:checkout|switch|commit)\b|\bgh pr checkout\b")
_ELSEWHERE = re.compile(r"""(?:\bcd|\bpushd|\bgit -C) +("[^"]*"|'[^']*'|[^\s;&|)]+)""")
_NAMED = re.compile(
    r"^(?:Switched to (?:and reset |a new )?branch|Already on) '(\S+)'\r?$"
    r"|^\[(\S+) (?:\(root-commit\) )?[0-9a-f]{7,}\] ",
    re.MULTILINE,
)


def branch_after(command: str, output: str, folder: str, workdir: str) -> str | None:
    """Returns the branch that git last named, if the command ran in the session's own folder."""
    if not _MOVES_OR_COMMITS.search(command):
        return None
    places = [workdir, *(place.strip("\"'") for place in _ELSEWHERE.findall(command))]
    own = os.path.normpath(folder)
    if any(os.path.normpath(os.path.join(own, place)) != own for place in places):
        return None
    return next(("".join(groups) for groups in _NAMED.findall(output)[-1:]), None)
