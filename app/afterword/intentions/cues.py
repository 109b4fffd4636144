"""Reads a cue as it is written, and says when a timed one is due. No I/O."""

import difflib
import posixpath
import re
from datetime import UTC, datetime, timedelta, tzinfo
from typing import NamedTuple

from cronsim import CronSim, CronSimError

from afterword.core import limits
from afterword.core.scope import Scope
from afterword.schemas.intentions import CueKind
from afterword.text.patterns import compile_pattern
from afterword.text.redaction import redact
from afterword_hooks.patterns import without_place

EVENT_KINDS: tuple[CueKind, ...] = ("file_open", "branch_switch", "error_pattern")

_FORMS = "time:<ISO time>, cron:<5 fields> or event:<type>:<value>"
_CRON_FIELDS = ("minute", "hour", "day-of-month", "month", "day-of-week")
_CRON_NAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}
_DELAY = re.compile(
    r"(?:\+|in )? ?(\d{1,5}) ?(m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?)", re.IGNORECASE
)
_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
# Each further wildcard can multiply the time of a match by the path's length.
_MOST_WILDCARDS = 4


class Cue(NamedTuple):
    kind: CueKind
    value: str

    def __str__(self) -> str:
        cue = f"{self.kind}:{self.value}"
        return f"event:{cue}" if self.kind in EVENT_KINDS else cue


def parse(text: str, scope: Scope) -> Cue:
    """Parses a cue, or raises a `ValueError` that names the part that is wrong."""
    if len(text) > limits.PATTERN_CHARS:
        raise ValueError(f"it is over {limits.PATTERN_CHARS:,} characters")
    if redact(text) != text:
        raise ValueError("it holds what looks like a secret, which is never stored")
    kind, value = _split(text)
    if kind == "event":
        kind, value = _split(value)
        if kind not in EVENT_KINDS:
            near = difflib.get_close_matches(kind, EVENT_KINDS, n=1, cutoff=0.5)
            cure = f"did you mean {near[0]}?" if near else f"use {', '.join(EVENT_KINDS)}"
            raise ValueError(f"the event's type {kind[:40]!r} is unknown; {cure}")
    elif kind not in ("time", "cron", *EVENT_KINDS):
        raise ValueError(f"the kind {kind[:40]!r} is unknown; write {_FORMS}")
    return checked(kind, value, scope)


def checked(kind: str, value: str, scope: Scope) -> Cue:
    """Validates and normalises the value of a cue whose kind is known."""
    if kind != "error_pattern":
        value = value.strip("\"'`")
    if not branch_of(value):
        raise ValueError(f"the value after {kind}: is missing")
    if kind == "time":
        return Cue("time", parse_time(value, scope).isoformat().replace("+00:00", "Z"))
    if kind == "cron":
        return Cue("cron", _cron(value, scope))
    if kind == "file_open":
        return Cue("file_open", _glob(path_of(without_place(value))))
    if kind == "branch_switch":
        return Cue("branch_switch", _glob(_branch(value)))
    if compile_pattern(value).search(""):
        raise ValueError("the pattern matches an empty text; for every error, write `.`")
    return Cue("error_pattern", value)


def parse_time(text: str, scope: Scope, *, end_of_day: bool = False) -> datetime:
    """Parses a time, "tomorrow", or a delay such as `+2h`."""
    if delay := _DELAY.fullmatch(text.strip()):
        return scope.now + timedelta(**{_UNITS[delay[2][0].lower()]: int(delay[1])})
    tomorrow = scope.day_of(scope.now) + timedelta(days=1)
    text = re.sub(r"(?i)^\s*tomorrow(?: at\b)?", str(tomorrow), text)
    return scope.end_time(text) if end_of_day else scope.time(text)


def next_tick(expression: str, after: datetime, zone: tzinfo) -> datetime | None:
    """Returns a cron expression's next time.

    A time that the clocks skip comes when they have changed, and one that they repeat comes once.
    """
    # In the hour that is repeated, the library can give a tick from its first round.
    ticks = (tick.astimezone(UTC) for tick in CronSim(expression, after.astimezone(zone)))
    return next((tick for tick in ticks if tick > after), None)


def path_of(text: str) -> str:
    path = posixpath.normpath(text.strip("\"'`").replace("\\", "/"))
    if path.startswith("~"):
        raise ValueError("the path starts with ~; give it from the project's root")
    if path == ".." or path.startswith("../"):
        raise ValueError("the path leads out of the project")
    return "**" if path == "." else path


def branch_of(text: str) -> str:
    return text.strip().removeprefix("refs/heads/")


def _split(text: str) -> tuple[str, str]:
    kind, _, value = text.partition(":")
    return kind.strip(" \t\r\n\ufeff").lower().replace("-", "_"), value.strip()


def _branch(text: str) -> str:
    if wrong := re.search(r"[\s~^:\\]|\.\.", branch := branch_of(text)):
        raise ValueError(f"the branch holds {wrong[0]!r}, which git does not allow")
    return branch


def _glob(pattern: str) -> str:
    if re.search(r"\{[^{}]*,[^{}]*\}", pattern):
        raise ValueError("braces are no wildcards; give a cue for each choice")
    if len(re.findall(r"\*\*?", pattern)) > _MOST_WILDCARDS:
        raise ValueError(f"it has over {_MOST_WILDCARDS} wildcards")
    return pattern


def _cron(text: str, scope: Scope) -> str:
    fields = _CRON_NAMES.get(text.lower(), text).split()
    if len(fields) != len(_CRON_FIELDS):
        raise ValueError(f"cron takes 5 fields ({', '.join(_CRON_FIELDS)}), not {len(fields)}")
    expression = " ".join(fields).upper()
    try:
        if next_tick(expression, scope.now, scope.zone) is None:
            raise ValueError("that day never comes")
    except CronSimError as error:
        name = str(error).removeprefix("Bad ")
        given = dict(zip(_CRON_FIELDS, fields, strict=True)).get(name, text)
        raise ValueError(f"the {name} field {given[:40]!r} is not valid") from None
    return expression
