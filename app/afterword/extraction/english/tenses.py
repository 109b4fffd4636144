"""Decides by its tense, verb and object whether a clause states a lasting fact."""

import re
from collections.abc import Sequence

from afterword.extraction.english import claims
from afterword.extraction.english.clauses import Clause
from afterword.text.english import lexicon
from afterword.text.english.lexicon import words
from afterword.text.english.tokens import Token

_LENGTH = re.compile(r"(?i)\b(?:hour|day|week|fortnight|month|year)s?\b")
_REGULARLY = re.compile(
    r"(?i)\b(?:every|each|all|per|hourly|daily|nightly|weekly|monthly|overnight)\b"
)
_PASSING_STATES = words(
    """do finish fix break complete merge push commit stick block resolve pass fail queue start stop
    cancel kill attach paste show confuse worry interest excite tire suppose concern surprise
    annoy satisfy please expect intend mean plan recommend corrupt miss leave lose verify test
    update apply create add delete remove save restart approve reject close open finalize double
    address handle implement clean review schedule"""
)
_OPINIONS = words(
    """win good great bad nice better best worse worst mess lot bit little fan pain idea problem
    issue bug question huge big tiny quick simple easy hard common real classic reasonable solid
    useful interesting important same right wrong waste nightmare disaster joke mystery start typo
    blast beast priority challenge must"""
)
_STATES = words(
    """enabled disabled optional required mandatory public private deprecated stateless immutable
    idempotent forbidden banned enough encrypted vegetarian vegan allergic remote responsible gone
    off colorblind colourblind dyslexic monthly weekly daily hourly nightly compliant"""
)
_READINGS = re.compile(r"(?i)\d ?%|\b(?:loss|accuracy|usage|latency|lag|epoch|score is|cpu is)\b")
_ONGOING = words("use run host go stick build store keep move switch standardize standardise work")


_DUTIES = words("support comply keep stay retain use meet follow")


def holds(clause: Clause) -> bool:
    """For a clause that has a subject, and is not in the past."""
    return _BY_TENSE[clause.tense](clause)


def _present(clause: Clause) -> bool:
    rest = clause.rest_words
    # "Unit tests for the parser" has no verb.
    if clause.verb in lexicon.ALSO_NOUNS and rest[:1] in (["("], ["for"], ["of"], [":"]):
        return clause.verb in ("run", "last", "work") and claims.has_name(clause)
    if clause.verb in ("look", "happen", "leave", "stick", "cut") and rest[1:]:
        is_regular = bool(_REGULARLY.search(clause.text)) or rest[0] in ("after", "on", "around")
        return (
            is_regular and (claims.has_name(clause) or rest[0] == "after")
        ) or clause.who == "we"
    if (
        clause.verb in ("last", "cost", "work")
        and clause.who != "i"
        and _LENGTH.search(clause.text)
    ):
        return True
    if clause.verb == "get" and rest and "participle" in lexicon.verb(rest[0])[1]:
        return claims.has_name(clause) and lexicon.verb(rest[0])[0] not in _PASSING_STATES
    if not rest or clause.verb in lexicon.PASSING | lexicon.ORDERS - lexicon.ALSO_NOUNS:
        return (
            "now" in clause.helpers and bool(rest) and clause.verb not in ("work", "pass", "look")
        )
    if clause.verb in ("need", "have") and rest[0] == "to":
        return clause.who != "i" and len(rest) > 1 and rest[1] in _DUTIES
    if clause.verb == "keep" and "ing" in lexicon.verb(rest[0])[1]:
        return False
    if clause.who == "i":
        if clause.verb == "have":
            return bool(
                re.search(r"\b(?:allergy|kids?|children|dog|cat|son|daughter)\b", clause.text)
            )
        return clause.verb in words(
            "use live work own maintain run lead manage speak teach study report"
        )
    if clause.verb in words("have need get take do go come return work start stop end open load"):
        if clause.verb == "do" and clause.who == "we":
            return bool(clause.helpers & {"always", "never", "only"})
        if clause.verb == "do":
            return not clause.negated and rest[0] in ("all", "the", "our")
        return claims.has_name(clause) and not (
            clause.who == "we" and clause.verb in ("need", "get")
        )
    if clause.helpers & {"always", "never", "only", "now"} or clause.who == "we":
        return True
    definite = clause.subject[0].word in ("the", "our") and clause.verb in words(
        "call read post store"
    )
    is_agent = clause.verb in words("run sign review lead back power") and _is_a_name(
        clause.subject
    )
    regular = (
        definite or is_agent or claims.has_name(clause) or bool(_REGULARLY.search(clause.text))
    )
    return clause.verb in lexicon.STANDING or (regular and not clause.negated)


def _be(clause: Clause) -> bool:
    rest = clause.rest_words
    if not rest or _READINGS.search(clause.text) or set(rest[:3]) & _OPINIONS:
        return False
    if clause.negated:
        return rest[0] in _STATES or ("longer" in clause.helpers and claims.has_name(clause))
    if claims.names_a_setting(clause):
        return True
    if rest[0] in _STATES or (rest[0].count("-") and rest[0].replace("-", "").isalpha()):
        return True
    if clause.who == "i":
        is_role = rest[0] in ("a", "an", "the")
        return is_role or (rest[0] in ("on", "in", "from", "at") and claims.has_name(clause))
    if rest[0] in ("to", "that", "about", "like", "down", "up", "back", "because"):
        return rest[:2] == ["back", "on"] and claims.has_name(clause)
    if rest[0] in ("a", "an") and claims.is_a_tool(clause.subject):
        return False
    if (
        rest[0] == "in"
        and rest[1:2]
        and rest[1] in words("cents seconds milliseconds utc euros dollars")
    ):
        return True
    if rest[0] in ("a", "an", "our", "my", "the"):
        return len(rest) > 1
    return bool(claims.specifics(clause.rest[:4]))


def _passive(clause: Clause) -> bool:
    if clause.who == "i":
        return clause.verb in ("base", "locate")
    if clause.verb in (
        "allow",
        "permit",
        "forbid",
        "require",
        "support",
        "enable",
        "disable",
        "go",
    ):
        return True
    if clause.negated:
        return bool(clause.helpers & {"never", "longer"})
    if clause.verb in _PASSING_STATES:
        placed = any(token.word in ("with", "by", "via", "for", "as") for token in clause.rest[:1])
        return placed and claims.has_name(clause)
    return bool(clause.rest) or clause.verb in ("deprecate", "retire", "encrypt")


def _progressive(clause: Clause) -> bool:
    if "being" in clause.helpers or clause.verb not in _ONGOING or not claims.has_name(clause):
        return False
    first = clause.rest[0].word
    if clause.verb == "go":
        return first in ("with", "by", "through", "via")
    if clause.verb == "work":
        return first in ("at", "for", "as")
    if clause.verb == "run":
        return clause.who in ("we", "i") or first == "on"
    return clause.verb not in ("move", "switch") or clause.who == "we"


def _modal(clause: Clause) -> bool:
    if clause.who == "nobody" or clause.who.startswith("only "):
        return bool(clause.helpers & {"can", "may"}) and clause.verb not in lexicon.PASSING
    if "can" in clause.helpers and re.search(
        r"\b(?:at most|max(?:imum)?|up to|only be)\b", clause.text
    ):
        return clause.who != "i" and claims.has_name(clause)
    if "must" in clause.helpers:
        # "It must be hard" is a guess.
        is_guess = "have" in clause.helpers or clause.verb in ("feel", "seem", "look")
        if clause.verb == "be" and not clause.negated:
            first = clause.rest[0].word if clause.rest else ""
            is_guess = not (
                claims.has_name(clause) or first in _STATES or first.endswith(("ble", "ique"))
            )
        return clause.who != "i" and not is_guess and bool(clause.rest or clause.negated)
    if "will" in clause.helpers and (clause.who == "we" or "instead" in clause.words):
        return clause.verb in ("use", "go", "stick") and _progressive(clause)
    forbidden = (
        clause.negated and "can" in clause.helpers and clause.verb in ("have", "use", "exceed")
    )
    return forbidden and clause.who != "i"


def _is_a_name(subject: Sequence[Token]) -> bool:
    return len(subject) == 1 and (subject[0].text.istitle() or claims.is_a_tool(subject))


_BY_TENSE = {
    "present": _present,
    "be": _be,
    "passive": _passive,
    "progressive": _progressive,
    "modal": _modal,
}
