"""Recognises the dated events that the user tells of, for the timeline."""

import re

from afterword.extraction.english import claims, dates, labels
from afterword.extraction.english.dates import Dated
from afterword.extraction.english.utterances import Utterance
from afterword.facts.claims import Claim
from afterword.text.english import lexicon

_NO_EVENT = lexicon.words(
    """think wonder want mean hope plan intend mention say tell ask seem look feel suppose consider
    know forget try toy need like"""
)


def is_happening(utterance: Utterance, dated: Dated) -> bool:
    clause = utterance.clause
    if (
        clause.mood != "statement"
        or clause.negated
        or clause.verb in _NO_EVENT
        or "…" in clause.text
    ):
        return False
    if clause.who in ("it", "this", "that", "you", "they") or dated.words.startswith("since"):
        return False
    if not clause.subject and (clause.joint or clause.tense != "past"):
        return False
    if clause.verb == "work" and clause.who not in ("i", "we"):
        return False
    if clause.tense == "was" and clause.verb == "be":
        first = clause.rest[0].word if clause.rest else ""
        return first in ("at", "in", "down", "a", "an", "on", "last", "yesterday")
    return clause.is_past and len(dates.without(clause.text).split()) >= 2


def wording(utterance: Utterance) -> str:
    """Without "yesterday", which the entry's date says better."""
    return labels.as_sentence(re.sub(r"^\W+|\s+(?=[,.])", "", dates.without(utterance.clause.text)))


def claim_of(text: str) -> Claim:
    """A happening neither ends another nor is ended."""
    return Claim(words=claims.words_of(text))
