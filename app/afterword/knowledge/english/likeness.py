"""How alike two short texts are, by their words alone."""

from functools import lru_cache
from typing import NamedTuple

from afterword.knowledge.claims import singles_out
from afterword.knowledge.english import meaning
from afterword.knowledge.english.clauses import clauses_of
from afterword.knowledge.english.tokens import tokens_of

# A longer text holds several things, and another seldom holds them all.
LONGEST_CHARS = 400
_NEAR_SHARE = 0.4


class _Outline(NamedTuple):
    words: frozenset[str]
    specifics: list[str]
    negative: bool
    subject: frozenset[str]
    verb: str


@lru_cache(maxsize=256)
def _outline(text: str) -> _Outline:
    tokens, first = tokens_of(text), next(iter(clauses_of(text)), None)
    gist = meaning.gist_of(tokens)
    return _Outline(
        gist.words,
        list(dict.fromkeys(value.key for value in meaning.specifics(tokens))),
        gist.negative,
        meaning.gist_of(first.subject if first else ()).words,
        f"{first.verb} {first.tense}" if first else "",
    )


def may_be_same(one: str, other: str) -> bool:
    """No name, number, negation or role differs. A small model overlooks each of those."""
    a, b = _outline(one), _outline(other)
    if (
        not a.words & b.words
        or a.negative != b.negative
        or any(map(singles_out, a.words ^ b.words))
    ):
        return False
    if a.verb == b.verb and a.subject and b.subject and not a.subject & b.subject:
        return False
    in_order = [key for key in a.specifics if key in b.specifics]
    same_order = in_order == [key for key in b.specifics if key in a.specifics]
    named_in_both = set(a.specifics) <= b.words and set(b.specifics) <= a.words
    return named_in_both and (same_order or a.verb != b.verb)


def has_same_words(one: str, other: str) -> bool:
    a, b = _outline(one), _outline(other)
    return a.words == b.words and meaning.in_order(one) == meaning.in_order(other)


def is_near(one: str, other: str) -> bool:
    a, b = _outline(one).words, _outline(other).words
    return len(a & b) >= max(1, _NEAR_SHARE * max(len(a), len(b)))
