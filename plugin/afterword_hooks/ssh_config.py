"""Reads which host and user an SSH alias stands for.

`ssh -G` would say so too, but it runs the commands of `Match exec` and may ask DNS.
"""

from __future__ import annotations

import glob
import os
import re
import shlex
from collections.abc import Iterator
from fnmatch import fnmatchcase

_LINE = re.compile(r"\s*(host|match|include|hostname|user)(?:\s*=\s*|\s+)(.+)", re.IGNORECASE)
_FILES = ("~/.ssh/config", "/etc/ssh/ssh_config")


def host_and_user(alias: str) -> tuple[str, str | None]:
    """Returns the alias's `HostName`, or else the alias, and its `User` if it has one."""
    settings: dict[str, str] = {}
    for path in map(os.path.expanduser, _FILES):
        _read(path, os.path.dirname(path), alias, settings, ())
    return settings.get("hostname", alias), settings.get("user")


def _read(
    path: str, base: str, alias: str, settings: dict[str, str], including: tuple[str, ...]
) -> None:
    """Adds the file's settings for the alias. As in ssh, the first value of each one wins."""
    applies = True
    for keyword, values in _lines(path):
        if keyword == "host":
            applies = _matches(alias, values)
        elif keyword == "match":
            applies = _meets(values, alias, settings.get("hostname", alias))
        elif applies and keyword == "include":
            for pattern in map(os.path.expanduser, values):
                for included in sorted(glob.glob(os.path.join(glob.escape(base), pattern))):
                    if included not in including:
                        _read(included, base, alias, settings, (*including, included))
        elif applies:
            settings.setdefault(keyword, values[0].replace("%h", alias))


def _lines(path: str) -> Iterator[tuple[str, list[str]]]:
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            lines = file.read().replace("\0", "").splitlines()
    except OSError:
        return
    for line in filter(None, map(_LINE.match, lines)):
        try:
            values = shlex.split(line[2], comments=True)
        except ValueError:
            values = [line[2]]
        if values:
            yield line[1].lower(), values


def _matches(host: str, patterns: list[str]) -> bool:
    matching = [pattern for pattern in patterns if fnmatchcase(host, pattern.lstrip("!").lower())]
    return bool(matching) and not any(pattern.startswith("!") for pattern in matching)


def _meets(criteria: list[str], alias: str, host: str) -> bool:
    """Whether a `Match` line holds. One that needs more than the host's name is taken not to."""
    hosts = {"host": host.lower(), "originalhost": alias}
    words = [word.lower() for word in criteria]
    return words == ["all"] or all(
        criterion in hosts and _matches(hosts[criterion], patterns.split(","))
        for criterion, patterns in zip(words[::2], [*words[1::2], ""])
    )
