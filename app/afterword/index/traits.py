"""Features of a memory that do not depend on the query, and are stored for ranking."""

import re
from enum import IntEnum


class Trait(IntEnum):
    """A feature's bit in the stored mask. A member's value must never change."""

    STANDING = 1
    """The user states a lasting rule or preference."""
    FIGURE = 2
    """The user gives a number."""
    DATED = 4
    """The user says when something happened or will."""
    ENDS_ASKING = 8
    """The memory ends with a question, so the next turn is likely the answer."""
    ASKS_LATE = 16
    """There is a question near the memory's end."""


MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)

_LASTING_RULE = re.compile(r"\b(?:always|never|prefer|from now on)\b", re.IGNORECASE)
_DATED = re.compile(
    r"\b(?:yesterday|today|tonight|tomorrow|ago|last|next|recently|since|"
    rf"(?:mon|tues|wednes|thurs|fri|satur|sun)day|{'|'.join(MONTHS)})\b",
    re.IGNORECASE,
)
_END_CHARS = 200


def traits_of(user_words: str, last_words: str) -> int:
    found = {
        Trait.STANDING: _LASTING_RULE.search(user_words),
        Trait.FIGURE: re.search(r"\d", user_words),
        Trait.DATED: _DATED.search(user_words),
        Trait.ENDS_ASKING: last_words.endswith(("?", "？")),
        Trait.ASKS_LATE: re.search("[?？]", last_words[-_END_CHARS:]),
    }
    return sum(trait for trait, present in found.items() if present)
