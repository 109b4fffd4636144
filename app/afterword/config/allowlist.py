"""Reads which GitHub logins may sign in, and whose memory each gets. No I/O."""

import re
from collections.abc import Sequence

from afterword.core import limits
from afterword.core.scope import DEFAULT_USER

_ENTRY = re.compile(rf"@?([\w-]+)(?:\s*[=:]\s*(\S.{{0,{limits.NAME_CHARS - 1}}}))?")


def users_by_login(entries: Sequence[str]) -> dict[str, str]:
    """An entry is `login=user`, or a login alone. Raises a `ValueError` that names a bad one."""
    users: dict[str, str] = {}
    alone = set()
    for entry in entries:
        if not (found := _ENTRY.fullmatch(entry.strip())):
            raise ValueError(f"{entry.strip()[:60]!r} is neither a login nor login=user")
        login, user = found[1].lower(), found[2] or DEFAULT_USER
        if users.setdefault(login, user) != user:
            raise ValueError(f"{login} is given two users")
        if not found[2]:
            alone.add(login)
    if len(alone) > 1:
        one, other = sorted(alone)[:2]
        raise ValueError(
            f"{one} and {other} would share one memory; write {other}={other} for one of its "
            f"own, or {other}={DEFAULT_USER} to share"
        )
    return users
