"""Reads times as people write them."""

import re
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from dateutil import parser

FIRST_YEAR, LAST_YEAR = 1000, 9000
TICK = timedelta(microseconds=1)
"""The least step between two stored times."""
_EPOCH = re.compile(r"\d{9,10}(\.\d+)?|\d{12,13}")
_DAY_OR_MONTH_FIRST = re.compile(r"(\d{1,2})[-/.](\d{1,2})[-/.]\d{2,4}\b")
_SECONDS = re.compile(r"\d:\d\d:\d\d|T\d{6}")
_MIDNIGHT = re.compile(r"[T ]00:00:00(?!\.0*[1-9])")
_DAYS_BACK = {"today": 0, "yesterday": 1}
_UNIVERSAL_ZONES = ("UTC", "GMT", "Z")


def parse_time(
    text: str, zone: tzinfo, *, end_of_day: bool = False, now: datetime | None = None
) -> datetime:
    """Returns the instant that `text` names, in UTC. A text without a zone is read in `zone`.

    A date alone is that day's first instant, or with `end_of_day` its last. "today" and
    "yesterday" are dates too, counted from `now` in `zone`.
    """
    text = text.strip()
    if (back := _DAYS_BACK.get(text.lower())) is not None:
        text = str((now or datetime.now(UTC)).astimezone(zone).date() - timedelta(days=back))
    try:
        moment = _read(text, time.max if end_of_day else time.min)
        moment = (moment if moment.tzinfo else moment.replace(tzinfo=zone)).astimezone(UTC)
    except _Ambiguous:
        raise
    except (ValueError, ArithmeticError):
        raise ValueError(
            f"{text[:40]!r} is not a time; write it as 2026-03-02 or 2026-03-02T09:00:00Z"
        ) from None
    if not FIRST_YEAR <= moment.year <= LAST_YEAR:
        raise ValueError(f"the year {moment.year} is out of range")
    return moment


def is_exact(text: str, zone: tzinfo) -> bool:
    """Whether a valid time is given to the second. Midnight is how programs write a date alone."""
    if not (_SECONDS.search(text) or _EPOCH.fullmatch(text.strip())):
        return False
    moment = parse_time(text, zone)
    is_midnight = time.min in (moment.time(), moment.astimezone(zone).time())
    return not (is_midnight or _MIDNIGHT.search(text))


def to_the_minute(moment: datetime, zone: tzinfo) -> str:
    return f"{moment.astimezone(zone):%Y-%m-%d %H:%M}"


class _Ambiguous(ValueError):
    pass


def _read(text: str, default_time: time) -> datetime:
    if len(text) > 80:
        raise ValueError
    if _EPOCH.fullmatch(text):
        number = float(text)
        return datetime.fromtimestamp(number / 1000 if number >= 1e11 else number, UTC)
    # In a query string, the "+" of an offset arrives as a space.
    text = re.sub(r"(T[\d:.]+) (\d\d:?\d\d)$", r"\1+\2", text)
    try:
        return datetime.combine(date.fromisoformat(text), default_time)
    except ValueError:
        pass
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return _read_spelled(text, default_time)


def _read_spelled(text: str, default_time: time) -> datetime:
    if match := _DAY_OR_MONTH_FIRST.match(text):
        first, second = int(match[1]), int(match[2])
        if first != second and max(first, second) <= 12:
            raise _Ambiguous(f"{text!r} could be day first or month first; write it as YYYY-MM-DD")
    # dateutil reads "GMT+2" as POSIX does, two hours behind; people mean ahead.
    text = re.sub(r"\b(?:GMT|UTC)(?=[+-]\d)", "", text)
    # What the text leaves out comes from the default, so two defaults show what is missing.
    one, other = (
        parser.parse(text, default=datetime.combine(day, clock), tzinfos=_zone)
        for day, clock in ((date(2004, 1, 1), time(0)), (date(2008, 3, 3), time(1)))
    )
    if one.date() != other.date():
        raise ValueError
    return one if one.hour == other.hour else datetime.combine(one.date(), default_time)


def _zone(name: str | None, offset: int | None) -> int | None:
    if offset is None and name and name not in _UNIVERSAL_ZONES:
        raise _Ambiguous(f"the zone {name!r} is ambiguous; give an offset such as +02:00")
    return offset
