"""What ranking knows of a memory before there is a question."""

import re
from enum import IntEnum


class Trait(IntEnum):
    """Stored as bits, so a member keeps its value."""

    STANDING = 1
    """The user states a lasting rule or preference."""
    FIGURE = 2
    """The user gives a number."""
    DATED = 4
    """The user says when something happened or will."""
    ENDS_ASKING = 8
    """Its last words are a question, so the next turn is likely the answer."""
    ASKS_LATE = 16
    """There is a question near its end."""


MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)

_STANDING = re.compile(r"\b(?:always|never|prefer|from now on)\b", re.IGNORECASE)
_DATED = re.compile(
    r"\b(?:yesterday|today|tonight|tomorrow|ago|last|next|recently|since|"
    rf"(?:mon|tues|wednes|thurs|fri|satur|sun)day|{'|'.join(MONTHS)})\b",
    re.IGNORECASE,
)
_END_CHARS = 200


def traits_of(user_words: str, last_words: str) -> int:
    found = {
        Trait.STANDING: _STANDING.search(user_words),
        Trait.FIGURE: re.search(r"\d", user_words),
        Trait.DATED: _DATED.search(user_words),
        Trait.ENDS_ASKING: last_words.endswith(("?", "？")),
        Trait.ASKS_LATE: re.search("[?？]", last_words[-_END_CHARS:]),
    }
    return sum(trait for trait, present in found.items() if present)
