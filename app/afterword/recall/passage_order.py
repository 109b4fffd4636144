"""Ranks passages against each other across memories, and spends a token budget on the best."""

from collections.abc import Sequence
from typing import NamedTuple

from afterword.db.connection import Connection
from afterword.recall import budget
from afterword.recall.fusion import Hit
from afterword.recall.stages import Scored, Search
from afterword.recall.stages.history import keep_current_first

MEMORIES = 25
"""In passage order, the passages of at least this many memories compete."""
# A passage that shares this much of its terms with a better one is a near-copy.
_COPY_OVERLAP, _COPY_PENALTY = 0.3, 1.0


class _Offer(NamedTuple):
    score: float
    memory_id: int
    found: Scored


async def by_best_passage(db: Connection, search: Search, hits: list[Hit]) -> list[Hit]:
    """The stage that gives each hit the score of its best passage, if the request asks for that."""
    if not search.by_passage:
        return hits
    excerpts = {hit.id: search.excerpts[hit.id] for hit in hits if hit.id in search.excerpts}
    best = [_Offer(e.scored[0].score, memory_id, e.scored[0]) for memory_id, e in excerpts.items()]
    scores = {offer.memory_id: offer.score for offer in _copies_lowered(best)}
    rescored = [hit._replace(score=scores[hit.id]) for hit in hits if hit.id in scores]
    return keep_current_first(search, rescored)


def choose(search: Search, hits: Sequence[Hit], max_tokens: int) -> dict[int, list[Scored]]:
    """Returns the whole passages that fit, by memory. The first is given whatever its length."""
    firsts, others = [], []
    for hit in hits:
        first, *more = _offers(search, hit)
        firsts.append(first)
        others += more
    # The order of the hits must hold, so only the further passages are lowered.
    leading = {id(first.found) for first in firsts}
    lowered = _copies_lowered(firsts + others) if search.by_passage else others
    others = [offer for offer in lowered if id(offer.found) not in leading]
    chosen: dict[int, list[Scored]] = {}
    for offer in sorted(firsts + others, key=lambda offer: -offer.score):
        max_tokens -= budget.tokens(offer.found.passage.text)
        if max_tokens < 0 and chosen:
            break
        chosen.setdefault(offer.memory_id, []).append(offer.found)
    return chosen


def _offers(search: Search, hit: Hit) -> list[_Offer]:
    """The first is the passage that stands for the memory, and has the highest score."""
    excerpt = search.excerpts[hit.id]
    best, shown = excerpt.scored[0], excerpt.passages[0]
    top = hit.score if search.by_passage else best.score
    more = [
        _Offer(top + found.score - best.score, hit.id, found)
        for found in excerpt.scored
        if found.passage.text != shown.text and not excerpt.shown_at
    ]
    return [_Offer(top, hit.id, best._replace(passage=shown)), *more]


def _copies_lowered(offers: Sequence[_Offer]) -> list[_Offer]:
    ranked = sorted(offers, key=lambda offer: -offer.score)
    return [
        offer._replace(score=offer.score - _COPY_PENALTY)
        if any(_is_near_copy(offer.found.terms, better.found.terms) for better in ranked[:place])
        else offer
        for place, offer in enumerate(ranked)
    ]


def _is_near_copy(terms: frozenset[int], other: frozenset[int]) -> bool:
    shared = len(terms & other)
    return shared > _COPY_OVERLAP * (len(terms) + len(other) - shared)
