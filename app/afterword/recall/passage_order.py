"""Orders hits by their best passages, and spends a token budget on the best of all passages."""

from collections.abc import Sequence
from typing import NamedTuple

from afterword.index.passages import Passage
from afterword.recall import budget
from afterword.recall.fusion import Hit
from afterword.recall.passage_scores import MEMORY_WEIGHT
from afterword.recall.stages import Search
from afterword.recall.stages.history import keep_current_first

MEMORIES = 20
"""The passages of at least this many memories compete."""
PER_MEMORY = 4
# A passage that shares this much of its terms with a better one is a near-copy.
_COPY_OVERLAP, _COPY_PENALTY = 0.6, 2.0


class _Offer(NamedTuple):
    score: float
    memory_id: int
    passage: Passage
    terms: frozenset[int]


def by_best_passage(search: Search, hits: Sequence[Hit]) -> list[Hit]:
    rescored = [
        hit._replace(score=MEMORY_WEIGHT * hit.score + excerpt.scored[0].score)
        for hit in hits
        if (excerpt := search.excerpts.get(hit.id))
    ]
    offers = [_offers(search, hit)[0] for hit in rescored]
    scores = {offer.memory_id: offer.score for offer in _copies_lowered(offers)}
    return keep_current_first(search, [hit._replace(score=scores[hit.id]) for hit in rescored])


def choose(search: Search, hits: Sequence[Hit], max_tokens: int) -> dict[int, list[Passage]]:
    """Returns the whole passages that fit, by memory. The first is given whatever its length."""
    firsts, others = [], []
    for hit in hits:
        first, *more = _offers(search, hit)
        firsts.append(first)
        others += more
    # The hits' scores have their penalties already, and their order must hold.
    leading = {(first.memory_id, first.passage) for first in firsts}
    lowered = _copies_lowered(firsts + others)
    others = [offer for offer in lowered if (offer.memory_id, offer.passage) not in leading]
    chosen: dict[int, list[Passage]] = {}
    for offer in sorted(firsts + others, key=lambda offer: -offer.score):
        max_tokens -= budget.tokens(offer.passage.text)
        if max_tokens < 0 and chosen:
            break
        chosen.setdefault(offer.memory_id, []).append(offer.passage)
    return chosen


def _offers(search: Search, hit: Hit) -> list[_Offer]:
    """The first is the passage that stands for the memory, and has the hit's score."""
    excerpt = search.excerpts[hit.id]
    best, shown = excerpt.scored[0], excerpt.passages[0]
    more = [
        _Offer(hit.score + score - best.score, hit.id, passage, terms)
        for score, passage, terms in excerpt.scored
        if passage.text != shown.text and not excerpt.shown_at
    ]
    return [_Offer(hit.score, hit.id, shown, best.terms), *more]


def _copies_lowered(offers: Sequence[_Offer]) -> list[_Offer]:
    ranked = sorted(offers, key=lambda offer: -offer.score)
    return [
        offer._replace(score=offer.score - _COPY_PENALTY)
        if any(_is_near_copy(offer.terms, better.terms) for better in ranked[:place])
        else offer
        for place, offer in enumerate(ranked)
    ]


def _is_near_copy(terms: frozenset[int], other: frozenset[int]) -> bool:
    shared = len(terms & other)
    return shared > _COPY_OVERLAP * (len(terms) + len(other) - shared)
