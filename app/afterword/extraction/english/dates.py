"""Finds words such as "last Tuesday", and resolves them against the time they were said."""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import NamedTuple

from dateutil.relativedelta import relativedelta

from afterword.core.times import FIRST_YEAR
from afterword.facts.statements import Precision, Span
from afterword.index.traits import MONTHS

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_COUNTS = {"a": 1, "an": 1, "a couple of": 2, "a couple": 2, "a few": 3, "several": 3} | {
    word: number
    for number, word in enumerate(
        "one two three four five six seven eight nine ten eleven twelve".split(),  # noqa: SIM905
        1,
    )
}
_LENGTHS: dict[Precision, relativedelta] = {
    "day": relativedelta(days=1),
    "week": relativedelta(weeks=1),
    "month": relativedelta(months=1),
    "year": relativedelta(years=1),
}
_MONTH = "|".join([*MONTHS, "sept", *(month[:3] for month in MONTHS)])
_DAY = "|".join([*_DAYS, "tues?", "weds?", "thu(?:rs?)?", "fri"])
_NTH = r"\d{1,2}(?:st|nd|rd|th)?"
_YEAR = r"(?:19|20)\d\d"
_OF_YEAR = rf"(?:,? (?P<year>{_YEAR}))?"
_COUNT = "|".join([*_COUNTS, r"\d{1,3}"])
_PART = r"(?: (?:morning|afternoon|evening|night))?"
_AHEAD = timedelta(days=90)

Resolved = tuple[date, Precision]


class Dated(NamedTuple):
    span: Span
    words: str


def _ago(found: re.Match[str], today: date) -> Resolved:
    count, unit = _COUNTS.get(found[1]) or int(found[1]), found[2]
    precision = next((length for length in _LENGTHS if length == unit), None)
    return (today - count * _LENGTHS[precision], precision) if precision else (today, "day")


def _last(found: re.Match[str], today: date) -> Resolved:
    precision = next(length for length in _LENGTHS if length == found[2])
    return (today - _LENGTHS[precision] if found[1] == "last" else today), precision


def _weekday(found: re.Match[str], today: date) -> Resolved:
    wanted = next(n for n, day in enumerate(_DAYS) if day.startswith(found[2][:3]))
    if found[3]:
        return today - timedelta(days=today.weekday() + 7 - wanted), "day"
    back = (today.weekday() - wanted) % 7
    return today - timedelta(days=back if found[1] == "this" else back or 7), "day"


def _weekend(_: re.Match[str], today: date) -> Resolved:
    return today - timedelta(days=(today.weekday() - 5) % 7), "day"


def _calendar(found: re.Match[str], today: date) -> Resolved:
    """Without a year, the latest such date that has come."""
    parts = found.groupdict()
    name, day = parts.get("month") or "1", (parts.get("day") or "").rstrip("stndrh")
    month = int(name) if name.isdigit() else [m[:3] for m in MONTHS].index(name[:3]) + 1
    year = int(parts.get("year") or today.year)
    precision: Precision = "day" if day else "month" if parts.get("month") else "year"
    latest = today.replace(day=1) - timedelta(days=1) if parts.get("last") else today
    if not parts.get("year") and (month, int(day or 1)) > (latest.month, latest.day):
        year -= 1
        if not parts.get("last") and date(year + 1, month, 1) - today < _AHEAD:
            raise ValueError("it is more likely to come than to have been")
    return date(year, month, int(day or 1)), precision


def _nth(found: re.Match[str], today: date) -> Resolved:
    month = today - relativedelta(months=int(found[1]) > today.day)
    return month.replace(day=int(found[1])), "day"


def _days_back(count: int) -> Callable[[re.Match[str], date], Resolved]:
    return lambda _, today: (today - timedelta(days=count), "day")


_ON = rf"(?:(?:back )?on |since )?(?:(?:{_DAY}),? )?(?:the )?"
_RULES = [
    (re.compile(rf"(?<![\w./-]){pattern}(?![\w/'’]|[-.:]\w)"), resolve)
    for pattern, resolve in {
        rf"{_ON}(?P<year>{_YEAR})-(?P<month>\d\d)-(?P<day>\d\d)": _calendar,
        rf"{_ON}(?P<day>{_NTH}) (?:of )?(?P<month>{_MONTH}){_OF_YEAR}": _calendar,
        rf"{_ON}(?P<month>{_MONTH})\.? (?:the )?(?P<day>{_NTH}){_OF_YEAR}": _calendar,
        rf"(?:(?:back )?in |since |(?P<last>last) )(?:early |late |mid-)?(?P<month>{_MONTH})"
        rf"(?: (?:of )?(?P<year>{_YEAR}))?": _calendar,
        rf"(?:back )?in (?P<year>{_YEAR})": _calendar,
        r"on the (\d{1,2})(?:st|nd|rd|th)(?! \w+(?:try|attempt|run|time))": _nth,
        rf"(?:about )?({_COUNT}) (hour|day|week|month|year)s? (?:ago|back)": _ago,
        r"(?:the )?day before yesterday": _days_back(2),
        rf"(?:since )?(?:yesterday{_PART}|last night)": _days_back(1),
        r"(?:earlier )?today|this (?:morning|afternoon|evening)|tonight": _days_back(0),
        rf"(?:on )?(last|this past|this|on|since) ({_DAY}){_PART}( (?:of )?last week)?": _weekday,
        r"(?:last|this past|over the|at the|on the) weekend": _weekend,
        r"(?:earlier |since )?(?<!the )(last|this) (week|month|year)": _last,
    }.items()
    for pattern in [f"(?:{pattern})"]
]

# Every rule needs one of these, and most texts have none.
_HINT = re.compile(
    rf"\d|day|night|morning|noon|evening|week|month|year|hour|\b(?:{_MONTH}|{_DAY})\b"
)
# A deadline, or a date that is only mentioned.
_NOT_WHEN = re.compile(
    r"\b(?:by|to|through|until|till|for|from|before|after|of|starting|due|and) $"
)


def find(text: str, said_at: datetime, zone: tzinfo) -> Dated | None:
    """The past time that the text names, in the speaker's zone."""
    today, lowered = said_at.astimezone(zone).date(), text.lower()
    for pattern, resolve in _RULES if _HINT.search(lowered) else ():
        if found := pattern.search(lowered):
            if _NOT_WHEN.search(lowered, max(found.start() - 12, 0), found.start()):
                continue
            try:
                span = span_of(*resolve(found, today), zone)
            except (ValueError, OverflowError):
                continue
            return (
                Dated(span, found[0])
                if span.start.year >= FIRST_YEAR and span.start <= said_at
                else None
            )
    return None


def span_of(day: date, precision: Precision, zone: tzinfo) -> Span:
    """The day, week, month or year that holds this day."""
    first = _first_day(day, precision)
    ends = (first, first + _LENGTHS[precision])
    start, end = (datetime.combine(bound, time(), zone).astimezone(UTC) for bound in ends)
    return Span(start, end, precision)


def at_start(text: str) -> re.Match[str] | None:
    lowered = text[:60].lower()
    rules = _RULES if _HINT.search(lowered) else ()
    return next(filter(None, (pattern.match(lowered) for pattern, _ in rules)), None)


def only_a_time(text: str) -> bool:
    found = at_start(text)
    return bool(found and found.end() == len(text))


def without(text: str) -> str:
    """The text without its words of time."""
    lowered = text.lower()
    for pattern, _ in _RULES if len(lowered) == len(text) else ():
        found = pattern.search(lowered)
        if found and not _NOT_WHEN.search(lowered, max(found.start() - 12, 0), found.start()):
            text = text[: found.start()] + text[found.end() :]
            break
    return " ".join(text.split())


def _first_day(day: date, precision: Precision) -> date:
    if precision == "week":
        return day - timedelta(days=day.weekday())
    if precision == "day":
        return day
    return day.replace(day=1, month=1 if precision == "year" else day.month)
