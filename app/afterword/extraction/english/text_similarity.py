"""Compares two short texts by their words, to tell a restatement from a look-alike."""

import re
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from afterword.extraction.english import claims
from afterword.extraction.english.clauses import clauses_of
from afterword.extraction.english.content_words import stem
from afterword.facts.claims import singles_out
from afterword.text.english import lexicon
from afterword.text.english.tokens import tokens_of

# A longer text holds several things, and another seldom holds them all.
LONGEST_CHARS = 400
_NEAR_SHARE = 0.4
_MOST_OTHER_WORDS = 2
# Texts that share this much of their order are one frame, filled in two ways.
_SAME_FRAME = 0.6
_AFFIX_CHARS = 3

# Signs, flags, and small words on which a meaning turns.
_TURNING = re.compile(
    r"[^\w\s.,;:'’\"“”`()!?-]|!=|(?<!\S)--?\w+|\b(?:GET|PUT|POST|PATCH|DELETE|HEAD)\b"
    r"|(?i:\b(?:least|most|more|less|only|some|may|might|or|over|under|above|below|off|out|up|down)\b)"
)
_SAME_VERBS = [
    {stem(word) for word in group.split()}
    for group in (
        "ship shipped release launch publish deploy",
        "require depend",
        "fix repair resolve solve",
        "move migrate switch",
        "run ran execute",
        "store keep save live persist",
        "choose chose pick select decide",
        "begin began start",
        "finish complete end",
        "delete remove drop",
        "buy bought purchase",
    )
]


class _Outline(NamedTuple):
    words: frozenset[str]
    verbs: frozenset[str]
    """Those of its words that may be verbs."""
    specifics: list[str]
    turning: frozenset[str]
    negative: bool
    subject: frozenset[str]
    verb: str


@lru_cache(maxsize=256)
def _outline(text: str) -> _Outline:
    tokens, first = tokens_of(text), next(iter(clauses_of(text)), None)
    gist = claims.gist_of(tokens)
    return _Outline(
        gist.words,
        frozenset(stem(token.word) for token in tokens if lexicon.verb(token.word)[1]),
        list(dict.fromkeys(value.key for value in claims.specifics(tokens))),
        frozenset(match if match[0] == "-" else match.lower() for match in _TURNING.findall(text))
        | frozenset(re.findall(r"[=<>&|*+]{2,}", text)),
        gist.negative,
        claims.gist_of(first.subject if first else ()).words,
        f"{first.verb} {first.tense}" if first else "",
    )


def may_be_same(one: str, other: str) -> bool:
    """No name, number, sign, negation or role differs. A small model overlooks each of those."""
    a, b = _outline(one), _outline(other)
    if not a.words & b.words or (a.negative, a.turning) != (b.negative, b.turning):
        return False
    if a.verb == b.verb and a.subject and b.subject and not a.subject & b.subject:
        return False
    in_order = [key for key in a.specifics if key in b.specifics]
    if a.verb == b.verb and in_order != [key for key in b.specifics if key in a.specifics]:
        return False
    named_in_both = set(a.specifics) <= b.words and set(b.specifics) <= a.words
    return named_in_both and not _swaps_a_word(one, other)


def _swaps_a_word(one: str, other: str) -> bool:
    """Whether one has "login" where the other has "logout"."""
    a, b = _outline(one), _outline(other)
    ours, others = set(a.words - b.words), set(b.words - a.words)
    for group in _SAME_VERBS:
        if ours & group and others & group:
            ours, others = ours - group, others - group
    if any(map(singles_out, ours | others)) or max(len(ours), len(others)) > _MOST_OTHER_WORDS:
        return True
    if not (ours and others):
        return False
    siblings = any(
        x[:_AFFIX_CHARS] == y[:_AFFIX_CHARS] or x[-_AFFIX_CHARS:] == y[-_AFFIX_CHARS:]
        for x, y in product(ours, others)
    )
    frame = SequenceMatcher(None, one.lower().split(), other.lower().split()).ratio()
    return siblings or frame >= _SAME_FRAME or bool(ours - a.verbs and others - b.verbs)


def has_same_words(one: str, other: str) -> bool:
    a, b = _outline(one), _outline(other)
    return a.words == b.words and claims.in_order(one) == claims.in_order(other)


def is_near(one: str, other: str) -> bool:
    a, b = _outline(one).words, _outline(other).words
    return len(a & b) >= max(1, _NEAR_SHARE * max(len(a), len(b)))
