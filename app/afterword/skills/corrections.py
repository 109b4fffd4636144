"""Finds what the user keeps telling the agent. No I/O."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from afterword.extraction.english import lexicon, speech
from afterword.skills import clusters
from afterword.skills.clusters import Words
from afterword.skills.evidence import LEAST_SESSIONS, MOST_SOURCES, Finding, Line, Origin

_LONGEST_MESSAGE = 1_500
_LONGEST_SENTENCE = 200
_MOST_WORDINGS = 3

_OBJECTS = re.compile(
    r"(?i)^(?:(?:no+|nope|nah|(?:that['’]?s )?wrong|stop|wait|again|ugh|actually)"
    r"(?:[,.!:;]+| [-—–]+|$)\s*"
    r"|no (?=use|don|we |you |run )|not like that\W+"
    r"|(?:i (?:already |just )?(?:told you|said)|as i said|like i said|how many times)\b"
    r"(?: before| already| again)?(?: to| that)?\W*|you forgot(?: to)? |remember(?: to|[,:]) )+"
)
_RULES = re.compile(
    r"(?i)(?:^|[,;:] )(?:(?:oh|ok|and|but|also|please|hey|you|we|should|must),? )*"
    r"(?:don['’]?t|do not|never|always|avoid|(?:stop|quit) \w+ing)\b"
    r"|^(?:please |we )?use \S+ not\b|^no (?:more \w|\w+ (?:in|on) )|\bfrom now on\b"
)
# Only in an order or a few words: programs say "instead" too, in the messages that get pasted.
_CONTRASTS = re.compile(r"(?i)\binstead\b|\brather than\b|\w`?, not \S")
_FEW_WORDS = 6
_BEFORE_AN_ORDER = re.compile(r"(?i)^(?:(?:please|let['’]s|we|you|should|just) )+")
_MAY_CORRECT = re.compile(
    r"(?i)\b(?:no+|nope|nah|wrong|stop|wait|again|ugh|not|told|said|times|forgot|remember|don['’]?t"
    r"|actually|never|always|avoid|quit|instead|rather|from now)\b"
)
_PASSING = re.compile(
    r"(?i)\b(?:this time|for now|this once|right now|today|yet|never ?mind|worry|know|think"
    r"|understand|i don['’]?t (?:see|get))\b|…|\?"
)
_TURN = re.compile(
    r"(?i)([,;:.!—–]\s|\s-\s|\bbut\b)|\b(not|don['’]?t|never|no|avoid|stop|quit|without|instead of"
    r"|rather than)\b"
)
_CHOICE = re.compile(r"(?i)\bus(?:e|es|ing) `?(\w[\w.+-]*\w)")
_EMPTY = clusters.words_of(
    """instead rather told said remember forgot wrong right work works working good bad mean meant
    forget ever wait thanks fix change continue keep leave same doesn't didn't isn't still broken
    project repo file files code"""
)


class Correction(NamedTuple):
    text: str
    words: Words
    """Each after `+` if it is wanted, `-` if it is not, and `=` if it is the thing to use."""
    origin: Origin


def corrections_in(message: str, origin: Origin, *, is_aside: bool) -> Iterator[Correction]:
    """An order that interrupts the agent is a correction, however it is worded."""
    if len(message) > _LONGEST_MESSAGE or not (is_aside or _MAY_CORRECT.search(message)):
        return
    objected = False
    for sentence in speech.meant(message):
        objection = _OBJECTS.match(sentence.text)
        text = sentence.text[objection.end() if objection else 0 :]
        first = _BEFORE_AN_ORDER.sub("", text).partition(" ")[0].lower()
        orders = "base" in lexicon.verb(first)[1]
        contrasts = (orders or len(text.split()) <= _FEW_WORDS) and _CONTRASTS.search(text)
        is_meant = (
            objection or objected or (orders and is_aside) or contrasts or _RULES.search(text)
        )
        objected = bool(objection and not text)
        if not is_meant or len(text) > _LONGEST_SENTENCE or _PASSING.search(text):
            continue
        if words := _signed(text):
            yield Correction(text, words, origin)


def recurring(corrections: Sequence[Correction], project_id: int) -> Iterator[Finding]:
    """`corrections` are oldest first."""
    groups: defaultdict[int, list[Correction]] = defaultdict(list)
    leaders = clusters.groups_of([own.words for own in corrections], _likeness)
    for leader, correction in zip(leaders, corrections, strict=True):
        groups[leader].append(correction)
    by_word: defaultdict[str, list[Correction]] = defaultdict(list)
    for correction in corrections:
        for word in correction.words:
            by_word[word].append(correction)
    for group in groups.values():
        if len(group) < LEAST_SESSIONS:
            continue
        marks = clusters.common_words(own.words for own in group)
        # Only what was said since the user last said the opposite.
        against = (own for word in _opposite(marks) for own in by_word[word])
        since = max((own.origin.order for own in against if _reverses(own, marks)), default=-1)
        said = list({own.origin.session: own for own in group if own.origin.order > since}.values())
        if marks and len(said) >= LEAST_SESSIONS:
            yield _finding(said, marks, project_id)


def _finding(said: list[Correction], marks: Words, project_id: int) -> Finding:
    cited = said[-MOST_SOURCES:]
    typical = sorted(cited, key=lambda own: (-clusters.share(own.words, marks), -len(own.text)))
    wordings = list({own.text.lower().rstrip(".!"): own.text for own in typical}.values())
    wanted = {mark[1:] for mark in marks if mark[0] != "-"}
    label = [
        word if key in wanted or not wanted else f"not-{word}"
        for word in clusters.WORD.findall(wordings[0])
        if (key := clusters.key_of(word)) in {mark[1:] for mark in marks}
    ]
    opening = ["no"] if not wanted else ["use"] if any(m[0] == "=" for m in marks) else []
    return Finding(
        kind="correction",
        project_id=project_id,
        lines=tuple(map(Line, wordings[:_MOST_WORDINGS])),
        marks=frozenset(mark for mark in marks if mark[0] == "=") or marks,
        gist=tuple(sorted(marks)),
        label=(*opening, *sorted(label, key=lambda word: word.startswith("not-"))),
        origins=tuple(own.origin for own in cited),
        sessions=len(said),
        projects=len({own.origin.project_id for own in said}),
    )


def _signed(text: str) -> Words:
    found: set[str] = set()
    sign, start = "+", 0
    for turn in (*_TURN.finditer(text), None):
        piece = text[start : turn.start() if turn else None]
        own = clusters.words_of(piece) - _EMPTY
        found |= {sign + word for word in own}
        choice = _CHOICE.search(piece)
        if sign == "+" and choice and (chosen := clusters.key_of(choice[1])) in own:
            found.add(f"={chosen}")
        if turn:
            is_reminder = text[turn.end() :].lower().startswith(" forget")
            sign, start = "-" if turn[2] and not is_reminder else "+", turn.end()
    return frozenset(found)


def _opposite(words: Words) -> Words:
    """A word on both sides, as in "pnpm install, not npm install", is on neither."""
    flipped = {{"+": "-", "-": "+"}[word[0]] + word[1:] for word in words if word[0] != "="}
    return frozenset(flipped - words)


def _reverses(correction: Correction, marks: Words) -> bool:
    plain = frozenset(word for word in correction.words if word[0] != "=")
    return clusters.share(_opposite(marks), plain) >= 0.5


def _likeness(one: Words, other: Words) -> float:
    if _opposite(one) & other and _opposite(other) & one:
        return 0
    chosen, others = ({word for word in own if word[0] == "="} for own in (one, other))
    if chosen and others:
        return float(bool(chosen & others))
    one, other = one - chosen, other - others
    shared, share = one & other, clusters.share(one, other)
    own, others = ({word[0] for word in words - shared} for words in (one, other))
    # "Don't touch the lockfile" and "don't touch the tests" are one frame, filled in two ways.
    if own & others:
        return share if share > 0.5 else 0
    return max(share, 0.5) if len(shared) > 1 and share >= 1 / 3 else share
