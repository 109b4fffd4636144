"""Finds the corrections that the user keeps giving, in turns that no model has read. No I/O."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from afterword.extraction.english import utterances
from afterword.facts.briefing import Item
from afterword.skills import clusters
from afterword.skills.clusters import Words
from afterword.skills.evidence import LEAST_SESSIONS, MOST_SOURCES, Finding, Line, Origin
from afterword.text.english import lexicon

_LONGEST_MESSAGE = 1_500
_LONGEST_SENTENCE = 200
_MOST_WORDINGS = 3

_OBJECTION = re.compile(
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
# A contrast counts only in an order or a short sentence, as pasted output says "instead" too.
_CONTRASTS = re.compile(r"(?i)\binstead\b|\brather than\b|\w`?, not \S")
_FEW_WORDS = 6
_BEFORE_AN_ORDER = re.compile(r"(?i)^(?:(?:please|let['’]s|we|you|should|just) )+")
_MAY_CORRECT = re.compile(
    r"(?i)\b(?:no+|nope|nah|wrong|stop|wait|again|ugh|not|told|said|times|forgot|remember|don['’]?t"
    r"|actually|never|always|avoid|quit|instead|rather|from now)\b"
)
_NOT_LASTING = re.compile(
    r"(?i)\b(?:this time|for now|this once|right now|today|yet|never ?mind|worry|know|think"
    r"|understand|i don['’]?t (?:see|get))\b|…|\?"
)
_POLARITY_CHANGE = re.compile(
    r"(?i)([,;:.!—–]\s|\s-\s|\bbut\b)|\b(not|don['’]?t|never|no|avoid|stop|quit|without|instead of"
    r"|rather than)\b"
)
_CHOICE = re.compile(r"(?i)\bus(?:e|es|ing) `?(\w[\w.+-]*\w)")
_FILLER = clusters.words_of(
    """instead rather told said remember forgot wrong right work works working good bad mean meant
    forget ever wait thanks fix change continue keep leave same doesn't didn't isn't still broken
    project repo file files code"""
)


class Correction(NamedTuple):
    text: str
    words: Words
    """The words, marked `+` if wanted, `-` if unwanted, and `=` if named as the thing to use."""
    origin: Origin


def corrections_in(message: str, origin: Origin, *, is_aside: bool) -> Iterator[Correction]:
    """Yields a message's corrections. An order that interrupts the agent is always one."""
    if len(message) > _LONGEST_MESSAGE or not (is_aside or _MAY_CORRECT.search(message)):
        return
    objected = False
    for sentence in utterances.meant(message):
        objection = _OBJECTION.match(sentence.text)
        text = sentence.text[objection.end() if objection else 0 :]
        first = _BEFORE_AN_ORDER.sub("", text).partition(" ")[0].lower()
        orders = "base" in lexicon.verb(first)[1]
        contrasts = (orders or len(text.split()) <= _FEW_WORDS) and _CONTRASTS.search(text)
        interrupts = orders and is_aside
        is_meant = objection or objected or interrupts or contrasts or _RULES.search(text)
        objected = bool(objection and not text)
        if not is_meant or len(text) > _LONGEST_SENTENCE or _NOT_LASTING.search(text):
            continue
        if words := _signed_words(text):
            yield Correction(text, words, origin)


def recurring(corrections: Sequence[Correction], project_id: int) -> Iterator[Finding]:
    """Yields the corrections that recur in enough sessions. `corrections` are oldest first."""
    groups: defaultdict[int, list[Correction]] = defaultdict(list)
    leaders = clusters.leaders_of([correction.words for correction in corrections], _similarity)
    by_word: defaultdict[str, list[Correction]] = defaultdict(list)
    for leader, correction in zip(leaders, corrections, strict=True):
        groups[leader].append(correction)
        for word in correction.words:
            by_word[word].append(correction)
    for group in groups.values():
        if len(group) < LEAST_SESSIONS:
            continue
        marks = clusters.common_words(member.words for member in group)
        # A correction counts only if it was given since the user last said the opposite.
        against = (other for word in _opposite(marks) for other in by_word[word])
        reversals = (other.origin.order for other in against if _reverses(other, marks))
        since = max(reversals, default=-1)
        latest = {member.origin.session: member for member in group if member.origin.order > since}
        if marks and len(latest) >= LEAST_SESSIONS:
            yield _finding(list(latest.values()), marks, project_id)


def of_rule(rule: Item, origins: Sequence[Origin]) -> Iterator[Finding]:
    """Yields a distilled rule's finding, marked so that a skill from its turns is recognised."""
    if words := _signed_words(rule.text):
        given = [Correction(rule.text, words, origin) for origin in origins]
        finding = _finding(given, words, rule.project_id)
        yield replace(finding, gist=(rule.text,), item_id=rule.id.number)


def _finding(corrections: list[Correction], marks: Words, project_id: int) -> Finding:
    cited = corrections[-MOST_SOURCES:]
    typical = sorted(
        cited,
        key=lambda correction: (-clusters.jaccard(correction.words, marks), -len(correction.text)),
    )
    by_spelling = {correction.text.lower().rstrip(".!"): correction.text for correction in typical}
    wordings = list(by_spelling.values())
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
        origins=tuple(correction.origin for correction in cited),
        sessions=len(corrections),
        projects=len({correction.origin.project_id for correction in corrections}),
    )


def _signed_words(text: str) -> Words:
    found: set[str] = set()
    sign, start = "+", 0
    for change in (*_POLARITY_CHANGE.finditer(text), None):
        piece = text[start : change.start() if change else None]
        words = clusters.words_of(piece) - _FILLER
        found |= {sign + word for word in words}
        choice = _CHOICE.search(piece)
        if sign == "+" and choice and (chosen := clusters.key_of(choice[1])) in words:
            found.add(f"={chosen}")
        if change:
            is_reminder = text[change.end() :].lower().startswith(" forget")
            sign, start = "-" if change[2] and not is_reminder else "+", change.end()
    return frozenset(found)


def _opposite(words: Words) -> Words:
    """Flips the signs. A word on both sides, as in "pnpm install, not npm install", is dropped."""
    flipped = {{"+": "-", "-": "+"}[word[0]] + word[1:] for word in words if word[0] != "="}
    return frozenset(flipped - words)


def _reverses(correction: Correction, marks: Words) -> bool:
    plain = frozenset(word for word in correction.words if word[0] != "=")
    return clusters.jaccard(_opposite(marks), plain) >= 0.5


def _similarity(one: Words, other: Words) -> float:
    if _opposite(one) & other and _opposite(other) & one:
        return 0
    chosen, others = ({word for word in words if word[0] == "="} for words in (one, other))
    if chosen and others:
        return float(bool(chosen & others))
    one, other = one - chosen, other - others
    shared, share = one & other, clusters.jaccard(one, other)
    signs, other_signs = ({word[0] for word in words - shared} for words in (one, other))
    # "Don't touch the lockfile" and "don't touch the tests" are one frame, filled in two ways.
    if signs & other_signs:
        return share if share > 0.5 else 0
    return max(share, 0.5) if len(shared) > 1 and share >= 1 / 3 else share
