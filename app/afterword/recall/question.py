"""Parses a query into its search terms, identifiers and entities, and the time that it names."""

import re
from dataclasses import dataclass
from datetime import datetime, tzinfo

from afterword.core.scope import Scope
from afterword.extraction.english import dates
from afterword.extraction.english.entities import entities_of
from afterword.index.traits import MONTHS
from afterword.text.terms import identifier_terms, query_terms

# A pasted log is searched by this many of its distinct terms, from its start.
_MOST_TERMS = 512

# "May" and "March" are verbs too: they count after a preposition, or next to a number.
_MONTH = re.compile(
    rf"\b(?:(?:in|on|of|during|since|last|early|late|\d+(?:st|nd|rd|th)?)\s+(may|march)"
    rf"|(may|march)(?=,?\s+\d)|({'|'.join(m for m in MONTHS if m not in ('may', 'march'))}))\b"
)
_YEAR = re.compile(r"\b(?:19|20)\d\d\b")
_ISO_MONTH = re.compile(r"\b(?:19|20)\d\d-(0[1-9]|1[0-2])\b")
_ISO_DAY = re.compile(r"\b(?:19|20)\d\d-\d\d-\d\d\b")
_ASKS_WHEN = re.compile(
    r"\b(?:when|how long|(?:what|which) (?:date|day|week|month|year)"
    r"|how many (?:days|weeks|months|years))\b"
)
_PAST = re.compile(
    r"\b(?:before|previous(?:ly)?|original(?:ly)?|initial(?:ly)?"
    r"|formerly|used to|at first|back then"
    r"|why did|old)\b"
)
_ENTITY_CHARS = 500


@dataclass(frozen=True)
class Question:
    terms: list[str]
    identifiers: list[str]
    identifier_share: float
    """How much of the query its identifiers are, from 0 to 1."""
    focus: list[str]
    months: frozenset[int]
    years: frozenset[int]
    asks_when: bool
    entities: tuple[str, ...] = ()
    asks_of_the_past: bool = False
    period: tuple[datetime, datetime] | None = None
    """The day, week or other span that the query names. Its end is exclusive."""
    undated: str = ""
    """The query without words such as "yesterday". This is what is embedded."""

    def names_the_time_of(self, moment: datetime) -> bool:
        return self.period is not None and self.period[0] <= moment < self.period[1]

    def names_the_month_of(self, moment: datetime, zone: tzinfo) -> bool:
        if not self.months:
            return False
        local = moment.astimezone(zone)
        return local.month in self.months and (not self.years or local.year in self.years)


def parse_question(query: str, focus: list[str], scope: Scope) -> Question:
    """Dates and words such as "last week" are read by the scope's clock and time zone."""
    lowered = query.lower()
    identifiers, share = identifier_terms(query)
    months = {MONTHS.index("".join(groups)) + 1 for groups in _MONTH.findall(lowered)}
    period, undated = None, query
    dated = dates.find(query[:_ENTITY_CHARS], scope.now, scope.zone)
    # A month's name sets no period, since it has a signal of its own.
    if dated and not (months and dated.span.precision == "month"):
        period = dated.span.start, scope.now if "since" in dated.words else dated.span.end
        # Another turn's "yesterday" is another day, but its "3 March" is the same.
        undated = query if months or _YEAR.search(dated.words) else dates.without(query) or query
    return Question(
        terms=_terms(undated)[:_MOST_TERMS],
        identifiers=identifiers[:_MOST_TERMS],
        identifier_share=share,
        focus=query_terms(" ".join(focus))[:_MOST_TERMS],
        months=frozenset(months | set(map(int, _ISO_MONTH.findall(lowered)))),
        years=frozenset(map(int, _YEAR.findall(lowered))),
        asks_when=bool(_ASKS_WHEN.search(lowered)),
        entities=tuple(entity.key for entity in entities_of(query[:_ENTITY_CHARS])),
        asks_of_the_past=bool(
            months or _PAST.search(lowered) or (period and period[1] < scope.now)
        ),
        period=period,
        undated=undated,
    )


def _terms(query: str) -> list[str]:
    """A date counts whole: the 11 of 2026-03-11 is not that of "ticket 11"."""
    days = _ISO_DAY.findall(query)
    parts = {part for day in days for part in day.split("-")}
    parts -= set(query_terms(_ISO_DAY.sub(" ", query))) if days else set()
    return [term for term in query_terms(query) if term not in parts]
