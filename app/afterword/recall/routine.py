"""Tells what a prompt is about from the words that only steer an agent. No I/O."""

import re
from typing import NamedTuple

from afterword.index.terms import query_terms

_STEERING = frozenset(
    query_terms(
        """
        yes yeah yep yup y n no nope not don't can't won't doesn't didn't isn't ok okay k sure fine
        right wrong correct exactly great good nice perfect cool awesome better thanks thank thx
        sorry hi hello hey hmm oops wait stop lgtm sounds looks seems like maybe really just only
        also too still again now next first second third last previous other another same both all
        each every everything anything something nothing whatever one two three more less most much
        rest else instead before after back up down out over off away ahead here about once until
        while way thing stuff part option step idea actually already yet very quick quickly never
        mind go let let's get got give take make made keep leave left put use try retry redo undo
        skip continue carry proceed resume start begin finish done need want think know mean see
        look show tell say explain summarize summary describe list print read open check double
        verify help work fix broken break add remove delete change update edit write rewrite apply
        implement handle move clean cleanup tidy simplify run rerun ran short shorter long new old
        detail example recommend suggest
        """
    )
)
# Any coding session is full of these. They can narrow a subject, but are none by themselves.
_WORKADAY = frozenset(
    query_terms(
        """
        test suite build lint linter format type typecheck commit message push pull merge rebase
        revert stash squash amend pr branch main master diff status git repo code file line function
        error bug issue problem fail failure pass warning output result comment review plan refactor
        rename install dependency package restart server dev deploy ship release version bump log
        docs readme changelog debug edge case ci app project
        """
    )
)
# A word with a capital, within a sentence.
_NAME = re.compile(r"(?<=[\w,;] )[A-Z]\w+")
_QUESTION = re.compile(
    r"(?:^|[.,;?] )\W{0,3}(?:what|which|why|where|when|who|how)\b", re.IGNORECASE
)


class Subject(NamedTuple):
    """A prompt's search terms, less those that steer."""

    specific: list[str]
    workaday: list[str]
    names: list[str]
    """Those of the specific ones that are written as names."""
    asks: bool
    """Whether it is a question."""


def subject_of(prompt: str) -> Subject:
    terms = [t for t in _terms(prompt) if t not in _STEERING and not (t.isdigit() and len(t) < 3)]
    specific = [term for term in terms if term not in _WORKADAY]
    names = [] if prompt.isupper() else _terms(" ".join(_NAME.findall(prompt)))
    return Subject(
        specific=specific,
        workaday=[term for term in terms if term in _WORKADAY],
        names=[term for term in names if term in specific],
        asks=bool(_QUESTION.search(prompt)),
    )


def _terms(text: str) -> list[str]:
    # With this word the function words are dropped, even from a text that has no other.
    return query_terms(f"ok {text}")
