"""Picks the sentences of the best passages that are likeliest to answer a question. No I/O."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from afterword.index import bm25
from afterword.index.passages import Passage
from afterword.recall import budget, passage_order
from afterword.recall.fusion import Hit
from afterword.recall.stages import Search
from afterword.schemas.recall import PassagePart
from afterword.text.terms import terms_of

MOST_MEMORIES = 3
_END = re.compile(r"(?<=[.!?])\s+(?=[A-Z`*\"(\[])|\n+")
_PASSAGE_TOKENS = 1_500
_SENTENCE_TOKENS = 100
# A memory's id, date and speaker take about this much.
_LABEL_TOKENS = 8
# A softmax regression on real sessions gave these. A long sentence is likelier to answer by as
# much as it costs. The sentences' vectors and the cross-encoder added nothing.
_PASSAGE, _COVERAGE = 0.45, 2.8
_POOR_ANSWERS = {
    "heading": (-0.4, re.compile(r"^#|:\**$")),
    "code": (-1.0, re.compile(r"[{};]$|^```|^//|=>|:=")),
    "narration": (-1.4, re.compile(r"^(?:let me|i['’]ll|now )", re.IGNORECASE)),
}
# A sentence that scores this far below the best only fills the budget.
_MOST_BEHIND = 1.85


class Sentence(NamedTuple):
    memory_id: int
    passage: Passage
    text: str
    score: float


def best_sentences(
    search: Search, hits: Sequence[Hit], max_tokens: int, left_out: Collection[PassagePart]
) -> list[Sentence]:
    """Returns those that fit, of up to three memories, in the order of their passages."""
    user_id, weights = search.selection.user_id, search.candidates.pool.terms.weights
    terms, found = set(search.candidates.question.terms), list[Sentence]()
    # A hit may rank above its own words, as a fact does in the place of the turn that it outdated.
    lifts = {hit.id: hit.score - search.excerpts[hit.id].scored[0].score for hit in hits}
    # What is said of a name follows it, and seldom repeats it.
    carries_on = bool(search.candidates.question.identifiers)
    for memory_id, passages in passage_order.choose(search, hits, _PASSAGE_TOKENS).items():
        for score, passage, *_ in passages:
            coverage = 0.0
            if passage.part in left_out:
                continue
            is_whole = passage.part == "text"
            for text in [passage.text] if is_whole else map(str.strip, _END.split(passage.text)):
                held = {bm25.term_id(user_id, term) for term in terms_of(text)}
                # That someone once asked is no news, while the answer is.
                if not held or text.endswith("?"):
                    continue
                coverage = max(sum(weights.get(term, 0) for term in held), carries_on * coverage)
                value = (
                    _PASSAGE * (score + lifts[memory_id])
                    + _COVERAGE * coverage
                    + sum(weight for weight, sign in _POOR_ANSWERS.values() if sign.search(text))
                )
                shown = budget.shorten(text, _SENTENCE_TOKENS, terms)
                found.append(Sentence(memory_id, passage, shown, value))
    chosen: dict[str, Sentence] = {}
    ranked = sorted(found, key=lambda sentence: -sentence.score)
    for sentence in ranked:
        memories = {other.memory_id for other in chosen.values()}
        is_new = sentence.memory_id not in memories
        cost = budget.tokens(sentence.text) + 1 + is_new * _LABEL_TOKENS
        fits = cost <= max_tokens and len(memories) + is_new <= MOST_MEMORIES
        is_close = sentence.score >= ranked[0].score - _MOST_BEHIND
        if fits and is_close and sentence.text not in chosen:
            max_tokens -= cost
            chosen[sentence.text] = sentence
    return [sentence for sentence in found if chosen.get(sentence.text) is sentence]
