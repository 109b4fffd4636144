"""Reads tokens as content words: names, numbers with their units, states and plain words."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from afterword.facts.claims import NAME, NUMBER, STATE, Value
from afterword.index.traits import MONTHS
from afterword.text.english import lexicon, names
from afterword.text.english.lexicon import words
from afterword.text.english.tokens import Token
from afterword.text.terms import token_terms

_LIGHT = (
    lexicon.DETERMINERS
    | (lexicon.PREPOSITIONS - words("before after without until against"))
    | lexicon.PRONOUNS
    | lexicon.AUXILIARIES
    | lexicon.BE
    | lexicon.ADVERBS
    | (lexicon.LEAD_INS - words("first second third update context background note"))
    | lexicon.WH
    | words(
        """'s or me us them here instead rather than anymore days nowadays fwiw though again back
        please if whole thing things stuff one new current long enough let like most more server
        servers service services app application system project repo repository codebase team
        setting value rate limit link layer provider backed based version number count everything
        everywhere total plain single way place side forward going ahead well
        default rid use using uses"""
    )
)
_LABELLED = words("service server number note record step case task issue phase")
_MEASURES = words(
    "port level size timeout maximum minimum max min around roughly exactly least may march"
)
_SYNONYMS = {
    **dict.fromkeys(("db", "databases", "datastore"), "database"),
    **dict.fromkeys(("production", "live"), "prod"),
    **dict.fromkeys(("development",), "dev"),
    **dict.fromkeys(("locally",), "local"),
    **dict.fromkeys(("home",), "me"),
    **dict.fromkeys(("retention", "retained", "kept", "keep"), "retain"),
    **dict.fromkeys(("need", "needs", "needed"), "require"),
    **dict.fromkeys(("deployment", "deployments"), "deploy"),
    **dict.fromkeys(("email", "emails", "e-mail"), "mail"),
    **dict.fromkeys(("expiry", "expiration", "ttl", "lifetime"), "expire"),
    **dict.fromkeys(("max",), "maximum"),
    **dict.fromkeys(("min",), "minute"),
    **dict.fromkeys(("configuration",), "config"),
    **dict.fromkeys(("authentication",), "auth"),
    **dict.fromkeys(("pr", "prs"), "pull"),
}
_NUMBER_WORDS = {
    word: str(number)
    for number, word in enumerate(
        "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
    )
}
_NUMBER = re.compile(r"(?:([$€£])|v)?(\d[\d,]*(?:[.:x]\d+)*)(?:\+|\.x)?(%|/?[a-z/]{1,8})?")
_SECONDS = {
    unit: seconds
    for units, seconds in {
        "ms millisecond": 0.001,
        "s sec second": 1,
        "m min minute": 60,
        "h hr hour": 3_600,
        "d day": 86_400,
        "week": 604_800,
        "month": 2_592_000,
        "year": 31_536_000,
    }.items()
    for unit in units.split()
}
STATES = {
    **dict.fromkeys(("enable", "enabled"), Value("enabled", f"{STATE} switch")),
    **dict.fromkeys(("disable", "disabled"), Value("disabled", f"{STATE} switch")),
    **{month: Value(month, f"{STATE} month") for month in MONTHS if month not in ("may", "march")},
    **{word: Value(word, f"{STATE} access") for word in ("public", "private")},
    **{word: Value(word, f"{STATE} duty") for word in ("optional", "required", "mandatory")},
    **{word: Value(word, f"{STATE} pace") for word in ("hourly", "daily", "weekly", "monthly")},
    **{
        f"{day}day{plural}": Value(f"{day}day", f"{STATE} weekday")
        for day in ("mon", "tues", "wednes", "thurs", "fri", "satur", "sun")
        for plural in ("", "s")
    },
}


class Item(NamedTuple):
    """A value, or a plain word, and where it stands among some tokens."""

    place: int
    key: str
    value: Value | None = None
    exclusive: bool = False


def stem(word: str) -> str:
    word = _SYNONYMS.get(word, word)
    return next(iter(token_terms(word)), word)


def items_of(tokens: Sequence[Token]) -> Iterator[Item]:
    named = {mention.first: mention for mention in names.named_in(tokens)}
    place, tool = 0, None
    while place < len(tokens):
        word, mention = tokens[place].word, named.get(place)
        following = tokens[place + 1].word if tokens[place + 1 :] else ""
        count = mention.length if mention else 1
        if word in ("after", "around") and (
            following[:1].isdigit() or word == "around" or not place
        ):
            pass
        elif word in STATES:
            yield Item(place, STATES[word].key, STATES[word])
        elif number := _number(word, following, tool):
            value, count = number
            is_label = word.isdigit() and not tool and _is_label(tokens, place, value)
            yield Item(place, value.key, None if is_label else value)
            count = 1 if is_label else count
        elif mention:
            key = mention.entity.key
            value = Value(key, f"tool {mention.tool.category}" if mention.tool else NAME)
            yield Item(place, key, value, bool(mention.tool and mention.tool.exclusive))
            if mention.version and (number := _number(mention.version, "", key)):
                yield Item(place, number[0].key, number[0])
        elif word[0].isalnum() and (word not in _LIGHT or (place and tokens[place].text == "A")):
            yield Item(place, stem(word))
        tool = (
            mention.entity.key if mention else tool if word in ("to", "from", "version") else None
        )
        place += count


def _is_label(tokens: Sequence[Token], place: int, value: Value) -> bool:
    """In "ticket 12" the number says which, and in "port 8080" how much."""
    noun = tokens[place - 1].word if place else ""
    if noun in _LABELLED:
        return True
    others = _LIGHT | _MEASURES | lexicon.PREPOSITIONS
    return value.sort == NUMBER and noun.isalpha() and not (noun in others or lexicon.verb(noun)[1])


def _number(word: str, following: str, tool: str | None) -> tuple[Value, int] | None:
    """The value, and how many tokens it takes."""
    if word == "one" and (following in _LIGHT or not following):
        return None
    found = _NUMBER.fullmatch(_NUMBER_WORDS.get(word, word.strip("`")))
    if not found:
        return None
    amount, unit = found[2].replace(",", ""), found[1] or found[3]
    is_word = following.isalpha() and (following not in _LIGHT or following == "days")
    count = 1 + (not unit and is_word)
    unit = unit or (following if is_word else "")
    if ":" in amount or unit in ("am", "pm"):
        return Value(amount + unit if unit in ("am", "pm") else amount, f"{NUMBER} clock"), count
    if tool and not unit:
        return Value(amount, f"{NUMBER} version {tool}"), 1
    seconds = _SECONDS.get(unit) or _SECONDS.get(unit.removesuffix("s"))
    if seconds and re.fullmatch(r"\d+(\.\d+)?", amount):
        return Value(f"{float(amount) * seconds:.15g}s", f"{NUMBER} duration"), count
    if unit.lower() in ("kb", "mb", "gb", "tb", "kib", "mib", "gib", "gi", "mi"):
        return Value(amount + unit, f"{NUMBER} size"), count
    # A noun that is counted is part of the topic.
    return Value(amount, f"{NUMBER} {stem(unit)}" if unit and "/" not in unit else NUMBER), (
        count if len(unit) <= 4 else 1
    )
