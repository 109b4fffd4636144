"""Summarises a memory without an LLM, by picking whole sentences or keywords. No I/O."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from afterword.extraction.english import prose
from afterword.schemas.memories import AnyMemory, Episode, Note, WebPage
from afterword.text.english import lexicon
from afterword.text.terms import identifier_terms, token_terms, tokens_of

_MOST_CHARS = 6_000


KEYWORDS = 8
_LONGEST_KEYWORD = 60
_STOP_WORDS = lexicon.words(
    """or if than them me him us one two very more most much many such other like make made get got
    use used using need want let know see look think thing things way here good new help try keep
    add sure redacted private can't don't doesn't didn't isn't won't i'm i'll i've we'll we've
    you're it's let's"""
).union(
    *(lexicon.DETERMINERS, lexicon.PREPOSITIONS, lexicon.PRONOUNS, lexicon.WH, lexicon.BE),
    *(lexicon.AUXILIARIES, lexicon.ADVERBS, lexicon.LEAD_INS),
)
_CONCLUSION = re.compile(
    r"(?i)\b(?:decided|chose|agreed|switch(?:ed)?|instead|because|root cause|caused|fix(?:ed)?"
    r"|turn(?:s|ed) out|always|never|must|prefer|now|so that"
    r"|the (?:problem|bug|reason) (?:is|was))\b"
)
_SMALL_TALK = re.compile(
    r"(?i)(?:(?:now |first,? )?(?:let me|let's|i'll|i will|i'm going to)|sure|certainly|absolutely"
    r"|great|thanks|thank you|ok|okay|here(?:'s| is| are)|would you like|feel free|i hope)\b|.*:$"
)
# A session's summary names its speakers like this.
_SPEAKER = re.compile(r"(?<!\S)(?:User|Agent): ")
# After a sentence is taken, its words are worth this much to the others.
_REPEATED = 0.15
# A sentence with less than this share of the best one's merit would only fill the room.
_LEAST_MERIT = 0.18


class Segment(NamedTuple):
    """A stretch of a memory's text, with its speaker and its weight in a summary."""

    speaker: str
    """The speaker is `User` or `Agent`, and empty for a note or a page."""
    text: str
    weight: float = 1


def segments_of(memory: AnyMemory) -> list[Segment]:
    """Returns the text that may be summarised.

    A turn gives only its two speakers' own words, since its summary may reach the board.
    """
    if isinstance(memory, Episode):
        if memory.undone:
            return []
        typed = [p.text for p in memory.parts if p.role == "user" and p.kind != "pasted"]
        asked = prose.own_words("\n\n".join(typed)[: 4 * _MOST_CHARS])[:_MOST_CHARS]
        # A turn's outcome is in its last reply. The earlier ones say what is about to be tried.
        replies = [part.text for part in memory.parts if part.kind == "reply"]
        replies = replies[: replies.index(memory.final_reply) + 1] if replies else []
        replies = [prose.own_words(text[: 4 * _MOST_CHARS]) for text in replies[-2:]]
        segments = [
            Segment("User", asked, 1.3),
            Segment("Agent", "".join(replies[:-1])[:_MOST_CHARS], 0.6),
            Segment("Agent", "".join(replies[-1:])[:_MOST_CHARS]),
        ]
    elif isinstance(memory, Note) and memory.text != memory.body:
        segments = [Segment("", memory.hook, 3), Segment("", memory.body[:_MOST_CHARS])]
    elif isinstance(memory, WebPage):
        page = memory.text.partition(memory.url)[2]
        segments = [Segment("", memory.title, 3), Segment("", page[:_MOST_CHARS])]
    else:
        segments = [Segment("", memory.text[:_MOST_CHARS])]
    stripped = [segment._replace(text=segment.text.strip()) for segment in segments]
    return [segment for segment in stripped if segment.text]


def names_of(memory: AnyMemory) -> list[str]:
    return list(dict.fromkeys([*memory.tags, *(entity.name for entity in memory.entities)]))


class _Sentence(NamedTuple):
    place: int
    speaker: str
    text: str
    terms: frozenset[str]
    weight: float


def summary(segments: Sequence[Segment], names: Iterable[str], most_chars: int) -> str:
    """Picks the sentences that best cover the recurring terms, and joins them in their order."""
    whole = _joined((segment.speaker, " ".join(segment.text.split())) for segment in segments)
    if len(whole) <= most_chars:
        return whole
    sentences = _sentences(segments)
    counts = Counter(term for sentence in sentences for term in sentence.terms)
    named = {term for name in names for term in _terms(name)}
    worth = {term: _worth(term, count, term in named) for term, count in counts.items()}

    def merit(sentence: _Sentence) -> tuple[float, int]:
        coverage = sum(worth[term] for term in sorted(sentence.terms))
        return sentence.weight * coverage / (len(sentence.text) + 40) ** 0.75, -sentence.place

    if not (first := max(sentences, key=merit, default=None)) or _size(first) > most_chars:
        return clip(_joined([first[1:3]]) if first else whole, most_chars)
    least, room, chosen = _LEAST_MERIT * merit(first)[0], most_chars - _size(first), [first]
    # The other speaker gets a sentence first: an answer needs its question, even in the same words.
    others = [s for s in sentences if s.speaker != first.speaker and _size(s) <= room]
    best = max((other for other in others if merit(other)[0] >= least), key=merit, default=None)
    worth |= {term: worth[term] * _REPEATED for term in first.terms}
    while True:
        if best:
            chosen.append(best)
            room -= _size(best)
            worth |= {term: worth[term] * _REPEATED for term in best.terms}
        sentences = [s for s in sentences if _size(s) <= room and s not in chosen[-2:]]
        best = max(sentences, key=merit, default=None)
        if not best or merit(best)[0] < least:
            break
    return _joined(sentence[1:3] for sentence in sorted(chosen))


def keywords(segments: Sequence[Segment], names: Iterable[str]) -> str:
    """Returns the names (tags and entities), and then the text's weightiest words."""
    worth: Counter[str] = Counter()
    spellings: dict[str, str] = {}
    for segment in segments:
        tokens = _tokens(_SPEAKER.sub("", segment.text))
        counts = Counter(t for t in tokens if _is_content_word(t) and not t.isdigit())
        for token, count in counts.items():
            term = token_terms(token)[0]
            spellings.setdefault(term, token)
            is_name = bool(identifier_terms(token)[0]) or not token[1:].islower()
            # The worth is in tenths, as a counter holds whole numbers.
            worth[term] += round(10 * segment.weight * (1 + math.log(count)) * (1 + is_name))
    chosen: list[str] = []
    covered: set[str] = set()
    for word in (*names, *(spellings[term] for term, _ in worth.most_common(4 * KEYWORDS))):
        terms = {term for token in tokens_of(word) for term in token_terms(token)}
        if len(word) <= _LONGEST_KEYWORD and not terms <= covered:
            chosen.append(word)
            covered |= terms
    return ", ".join(chosen[:KEYWORDS])


def clip(text: str, most_chars: int) -> str:
    if len(text) <= most_chars:
        return text
    start, _, _ = text[:most_chars].rpartition(" ")
    return (start if 2 * len(start) > most_chars else text[: most_chars - 1]).rstrip(",;:") + "…"


def _sentences(segments: Sequence[Segment]) -> list[_Sentence]:
    found: list[_Sentence] = []
    for segment in segments:
        lines = re.sub("(?<=[。！？])", "\n", segment.text)
        for place, sentence in enumerate(prose.sentences_of(lines)):
            text = sentence.text
            weight = segment.weight * (1.3 if place == 0 else 1) * (0.8 if sentence.lead else 1)
            weight *= 0.3 if _SMALL_TALK.match(text) else 1.5 if _CONCLUSION.search(text) else 1
            ended = text if text.rstrip("\"”')").endswith((*".!?:。！？…",)) else f"{text}."
            if terms := _terms(text):
                found.append(_Sentence(len(found), segment.speaker, ended, terms, weight))
    return found


def _worth(term: str, sentences: int, is_named: bool) -> float:
    """A plain word that comes once is seldom the subject. A name or a number is, even then."""
    return (0.5 + math.log(sentences)) * (2.5 if is_named or not term.isalpha() else 1)


def _size(sentence: _Sentence) -> int:
    return len(f"{sentence.speaker}: {sentence.text} ")


def _joined(quotes: Iterable[tuple[str, str]]) -> str:
    runs = groupby(quotes, key=lambda quote: quote[0])
    texts = ((speaker, " ".join(quote[1] for quote in run)) for speaker, run in runs)
    return " ".join(f"{speaker}: {text}" if speaker else text for speaker, text in texts)


def _tokens(text: str) -> list[str]:
    """Returns the text's tokens, keeping their accents where that changes no token's bounds."""
    return [
        token
        for word in re.findall(r"\S+", text)
        for bare in [word.strip("\"'“”‘’`.,;:!?()[]*")]
        for token in ([bare] if bare.isalpha() and len(tokens_of(bare)) == 1 else tokens_of(word))
    ]


def _terms(text: str) -> frozenset[str]:
    return frozenset(token_terms(token)[0] for token in tokens_of(text) if _is_content_word(token))


def _is_content_word(token: str) -> bool:
    word = token.lower().removesuffix("'s")
    return len(token) > 1 and word not in _STOP_WORDS and bool(token_terms(token))
