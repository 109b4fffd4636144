"""The user's capture rules: ignored projects, pauses, and sessions that are kept out.

They are in the user's config folder, never in a repository.
"""

from __future__ import annotations

import json
import os
import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path

from afterword_hooks import HookError, clock, clues, files
from afterword_hooks.config import config_folder
from afterword_hooks.repository import behind_alias, in_main_checkout, plain_name, real_remote

_PATH = re.compile(r"[/~]|[A-Za-z]:[\\/]|\\\\")


class Rules:
    # Every hook reads the rules, and `dataclasses` takes a tenth of its time to load.
    def __init__(self, /, **given: object) -> None:
        self.ignore: list[str] = []
        """Projects and paths. Each may be a glob."""
        self.opt_in = False
        self.allow: list[str] = []
        """With `opt_in`, the only projects and paths that are captured."""
        self.pauses: list[list[str | None]] = []
        """Each pause's start and end, kept so that no import takes what was said in one."""
        if unknown := given.keys() - vars(self).keys():
            raise ValueError(f"unexpected key {min(unknown)!r}")
        vars(self).update(given)

    def paused_at(self, moment: float) -> bool:
        return any(_within(moment, *pause) for pause in self.pauses)

    def pause(self, now: float, until: float | None = None) -> None:
        self.resume(now)
        self.pauses.append([clock.iso(now), clock.iso(until) if until else None])

    def resume(self, now: float) -> None:
        for pause in self.pauses:
            if _within(now, *pause):
                pause[1] = clock.iso(now)

    def refusal(self, folder: str | None, names: Sequence[str]) -> str | None:
        """Says why work in this folder, of the project with these names, stays out, if it does."""
        paths = [path for path in (folder, *names) if path and is_path(path)]
        if self.ignores(paths, names):
            return "ignored"
        own = clues.without_clues(names)
        if self.opt_in and not (_holds_any(self.allow, paths) or _names_any(self.allow, own)):
            return "not opted in"
        return None

    def ignores(self, paths: Iterable[str], names: Sequence[str] = ()) -> bool:
        """An entry also covers a remote's other spellings, and a repository's submodules."""
        every_name = clues.every_name(list(names))
        if _holds_any(self.ignore, [*paths, *filter(is_path, every_name)]):
            return True
        real = [_real_entry(entry) for entry in self.ignore if every_name and not is_path(entry)]
        return _names_any([*self.ignore, *real], every_name)

    def ignores_slug(self, slug: str | None) -> bool:
        """Whether a folder that is known only by its slug is ignored. In doubt, it is."""
        wanted = [slug_of(os.path.expanduser(entry)) for entry in self.ignore]
        wanted += [
            slug_of(plain_name(entry).rpartition("/")[2])
            for entry in self.ignore
            if not is_path(entry)
        ]
        return bool(slug) and any(f"-{part}-" in f"-{slug_of(slug or '')}-" for part in wanted)


def rules_file() -> Path:
    return config_folder() / "capture.json"


def load_rules() -> Rules:
    """A file that cannot be understood is an error, so that a typo never lets anything in."""
    try:
        content = rules_file().read_bytes()
        rules = Rules(**json.loads(content)) if content.strip() else Rules()
        _check(rules)
    except FileNotFoundError:
        return Rules()
    except (OSError, ValueError, TypeError) as error:
        raise HookError(
            f"Nothing is captured until {rules_file()} is repaired or deleted: {error}."
        ) from None
    return rules


@contextmanager
def changing_rules() -> Iterator[Rules]:
    with files.locked(rules_file().with_suffix(".lock")):
        rules = load_rules()
        yield rules
        files.write_json(rules_file(), vars(rules))


def kept_out() -> set[str]:
    """Reads the ids of sessions that stay out, and of turns, which a fork may hold too."""
    try:
        return set(_kept_out_file().read_text(errors="replace").splitlines())
    except FileNotFoundError:
        return set()


def keep_out(*ids: str | None) -> None:
    if new := set(filter(None, ids)) - kept_out():
        files.append(_kept_out_file(), "\n".join(sorted(new)))


def headless_mark(hook_id: str | None) -> str:
    """Returns the entry among the kept-out ids that says that a script ran this turn."""
    return f"headless:{hook_id}"


def _kept_out_file() -> Path:
    return config_folder() / "kept-out.txt"


def is_path(entry: str) -> bool:
    return bool(_PATH.match(entry))


def slug_of(path: str) -> str:
    """Turns a path into a slug, as a client does to name a folder after it."""
    return re.sub(r"[^a-z0-9]+", "-", path.lower()).strip("-")


def _check(rules: Rules) -> None:
    for name in ("ignore", "allow"):
        entries = getattr(rules, name)
        if not isinstance(entries, list) or not all(isinstance(entry, str) for entry in entries):
            raise ValueError(f"`{name}` must be a list of texts")
    if not isinstance(rules.opt_in, bool):
        raise ValueError("`opt_in` must be true or false")
    for start, end in rules.pauses:
        if not _seconds(start) or (end is not None and not _seconds(end)):
            raise ValueError("a pause must be two ISO 8601 times, or one and null")


_seconds = lru_cache(maxsize=None)(clock.seconds)


def _within(moment: float, start: str | None, end: str | None) -> bool:
    return (_seconds(start) or 0) <= moment < (_seconds(end) or float("inf"))


def _holds_any(entries: Sequence[str], paths: Iterable[str]) -> bool:
    """An entry that is no absolute path matches folders of that name anywhere, as in .gitignore."""
    if not entries:
        return False
    forms = [f"{form}/" for path in paths for form in _forms(path)]
    for entry in filter(None, map(str.strip, entries)):
        anywhere = not is_path(entry)
        relative = f"/{_spelled(entry).removeprefix('./')}"
        # An ignored worktree does not stand for its main checkout.
        for spelling in [relative] if anywhere else _forms(entry)[:2]:
            # Plain text is compared first, since a folder's name can hold a glob's brackets.
            if any(
                (f"{spelling}/" in form if anywhere else form.startswith(f"{spelling}/"))
                or fnmatchcase(form, f"*{spelling}/*" if anywhere else f"{spelling}/*")
                for form in forms
            ):
                return True
    return False


def _names_any(entries: Sequence[str], names: Sequence[str]) -> bool:
    """A name's end will do, and so will its owner: `shop`, `acme/shop`, `github.com/acme`."""
    known = [f"/{plain_name(name)}/" for name in names if not is_path(name)]
    wanted = [plain_name(entry.strip()) for entry in entries if not is_path(entry)]
    return any(fnmatchcase(name, f"*/{entry}/*") for name in known for entry in wanted if entry)


@lru_cache(maxsize=4096)
def _real_entry(entry: str) -> str:
    """Respells an entry whose host is an SSH alias. Any other entry keeps its meaning."""
    name = plain_name(entry.strip())
    parts = re.fullmatch(r"([^/:]+)[/:](.+)", name)
    return real_remote(behind_alias(f"git@{parts[1]}:{parts[2]}")) if parts else name


@lru_cache(maxsize=4096)
def _forms(path: str) -> list[str]:
    """Spells a path as it is written, with its links followed, and as in the main checkout."""
    path = os.path.normpath(os.path.expanduser(path.replace("\0", "")))
    try:
        real = os.path.realpath(path) if Path(path).is_absolute() else path
    except (OSError, ValueError):
        real = path
    return list(map(_spelled, (path, real, in_main_checkout(real))))


def _spelled(path: str) -> str:
    path = path.replace("\\", "/").rstrip("/")
    if sys.platform == "darwin":
        # There a folder is found with its accents composed or apart, and Finder writes them apart.
        path = unicodedata.normalize("NFC", path)
    return path.casefold() if sys.platform in ("darwin", "win32") else path
