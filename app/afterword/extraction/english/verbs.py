"""Finds the verb among a clause's tokens, and its tense."""

import re
from collections.abc import Sequence
from typing import Literal

from afterword.text.english import lexicon
from afterword.text.english.lexicon import (
    ADVERBS,
    AUXILIARIES,
    DETERMINERS,
    PREPOSITIONS,
    PRONOUNS,
    WH,
    words,
)
from afterword.text.english.tokens import Token

Tense = Literal["present", "past", "perfect", "progressive", "passive", "was", "be", "modal"]
SUBORDINATE = WH | words("that if whether unless until once")
_PLURALS = words("i we they you people data everyone")
_LONGEST_SUBJECT = 9


def has_object_at_once(tokens: Sequence[Token], lead: int, finite: int) -> bool:
    """ "Check the api is up" is an order, and "Build times are long" is not."""
    word = tokens[lead].word
    if not lexicon.verb(word)[1] & {"base", "past"}:
        return False
    if lead and tokens[lead - 1].word in ("always", "never", "not"):
        return True
    if finite <= lead + 1:
        return (
            word in lexicon.CHANGES - lexicon.ALSO_NOUNS and tokens[finite].word not in AUXILIARIES
        )
    objects = DETERMINERS | PRONOUNS | PREPOSITIONS | {"me", "us", "sure", "them"}
    after = tokens[lead + 1].word
    if finite == lead + 2 and after.endswith("s") and after not in objects:
        return (
            "s" in lexicon.verb(tokens[finite].word)[1] and tokens[finite].word not in AUXILIARIES
        )
    is_noun_too = word in lexicon.ALSO_NOUNS or word in words("commit list change update switch")
    return (
        bool(lead) or tokens[lead + 1].word in objects or not (is_noun_too or word.endswith("ed"))
    )


def place_of_finite(tokens: Sequence[Token]) -> int | None:
    """The place of the verb that follows the subject. One that may be a noun is a last resort."""
    doubtful: list[int] = []
    for place in range(1, min(len(tokens), _LONGEST_SUBJECT + 1)):
        word, before = tokens[place].word, _before(tokens, place)
        if word in SUBORDINATE or word in PRONOUNS - {"this", "these", "those"}:
            break
        if word == "," or (doubtful and word in PREPOSITIONS | DETERMINERS):
            break
        if before in (DETERMINERS - PRONOUNS) | PREPOSITIONS | {"'s"} or tokens[place].is_code:
            continue
        lemma, forms = forms_of(tokens[place])
        plural = before in _PLURALS or (before.endswith("s") and not before.endswith("ss"))
        plural = plural or any(token.word == "and" for token in tokens[:place])
        if before == "we" and word.isalpha() and word not in ADVERBS | PREPOSITIONS:
            return place
        agrees = "s" in forms or ("base" in forms and plural) or "past" in forms
        if word in ("get", "gets") and agrees:
            return place
        if (word in AUXILIARIES and tokens[place].text != "CAN") or (agrees and before in PRONOUNS):
            return place
        if agrees and "past" not in forms and lemma in lexicon.STANDING:
            return place
        if agrees:
            doubtful.append(place)
    return _likeliest(tokens, doubtful) or _unknown_verb(tokens)


def forms_of(token: Token) -> tuple[str, frozenset[lexicon.Form]]:
    """Memcached is no participle."""
    if (token.start and token.text.istitle()) or token.word == "memcached":
        return token.word, frozenset()
    return lexicon.verb(token.word)


def _unknown_verb(tokens: Sequence[Token]) -> int | None:
    """ "The importer dedupes on email": a word in -s between a noun and what a verb would take."""
    for place in range(2, min(len(tokens) - 1, 5) if tokens[0].word in DETERMINERS else 0):
        word, following = tokens[place].word, tokens[place + 1].word
        if tokens[place - 1].word in PREPOSITIONS or tokens[place - 1].word.endswith("s"):
            break
        if (
            re.fullmatch(r"[a-z]{3,}[^sug]s", word)
            and following in (PREPOSITIONS - {"of"}) | DETERMINERS
        ):
            return place
    return None


def _likeliest(tokens: Sequence[Token], doubtful: list[int]) -> int | None:
    """In "our builds run on", the last of a run. In "the api stores logs", the first."""
    for place in doubtful:
        if place + 1 < len(tokens):
            forms = lexicon.verb(tokens[place + 1].word)[1]
            if not (place + 1 in doubtful and forms & {"base", "past"}):
                return place
    return doubtful[-1] if doubtful and "past" in lexicon.verb(tokens[-1].word)[1] else None


def _before(tokens: Sequence[Token], place: int) -> str:
    last = next((t for t in reversed(tokens[:place]) if t.word not in ADVERBS), None)
    # In "service A listens", that is no article.
    return "the" if last is None else last.text if last.text == "A" and last.start else last.word


def tense_of(
    helpers: frozenset[str], forms: frozenset[str], word: str, before: str
) -> Tense | None:
    """None where the last auxiliary is itself the main verb."""
    if helpers & lexicon.MODALS:
        return "modal" if forms else None
    if helpers & lexicon.BE:
        if "being" in helpers or "ing" in forms:
            return "progressive"
        if "participle" not in forms:
            return None
        if helpers & lexicon.HAVE:
            return "perfect"
        return "was" if helpers & {"was", "were"} else "passive"
    if helpers & lexicon.HAVE:
        return "perfect" if "participle" in forms and word != "got" else None
    if helpers & lexicon.DO:
        if "base" not in forms and "not" not in helpers:
            return None
        return "past" if "did" in helpers else "present"
    is_past = "past" in forms and (word != "read" or before == "i")
    return "past" if is_past else "present"
