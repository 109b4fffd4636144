"""Reranks the best hits with a cross-encoder, whose logit is one more score and not the order."""

import math
from collections.abc import Collection, Sequence
from itertools import accumulate

from afterword.core.metrics import recall_stage
from afterword.db.connection import Connection
from afterword.inference.protocols import Reranks
from afterword.inference.search_models import Reranker
from afterword.memory.records import neighbours
from afterword.recall import budget
from afterword.recall.fusion import Hit
from afterword.recall.recipes import Recipe
from afterword.recall.stages import Excerpt, Search
from afterword.recall.stages.history import keep_current_first

# A text is cut to this many tokens, since a reranker's time grows with the length.
_MOST_TOKENS = 130
# A text of up to this many tokens is given so many characters of the turn before it.
_SHORT_TOKENS, _BEFORE_CHARS = 90, 150


async def texts_to_rerank(
    db: Connection, user_id: str, excerpts: Sequence[Excerpt], terms: Collection[str]
) -> list[str]:
    """Gives each memory's passages of both roles, and for a short turn what it replies to."""
    texts = {
        excerpt.id: "\n".join(budget.fit(_user_first(excerpt), _MOST_TOKENS, terms))
        for excerpt in excerpts
    }
    short = [memory_id for memory_id, text in texts.items() if budget.tokens(text) <= _SHORT_TOKENS]
    for memory_id, before in await _last_words_before(db, user_id, short):
        texts[memory_id] = f"{before}\n{texts[memory_id]}"
    return list(texts.values())


async def rerank(
    reranker: Reranks, query: str, texts: list[str], recipe: Recipe, search: Search, hits: list[Hit]
) -> tuple[list[Hit], list[float]]:
    """Returns the hits in their new order, and the logits. `texts` are of the first excerpts."""
    if isinstance(reranker, Reranker):
        texts = affordable(texts, recipe.rerank_tokens)
    with recall_stage("rerank"):
        logits = await reranker.logits(query, texts) or []
    if logits:
        weight = recipe.rerank_weight_for(search.candidates.pool.sample.answered)
        read = list(search.excerpts)[: len(texts)]
        # A gain is measured from the lowest logit, so that no hit falls behind an unread one.
        gains = dict(zip(read, (logit - min(logits) for logit in logits), strict=True))
        rescored = []
        for hit in hits:
            gain = gains.get(hit.id, 0.0)
            signals = hit.signals | {"rerank": gain}
            rescored.append(hit._replace(score=hit.score + weight * gain, signals=signals))
        hits = sorted(rescored, key=lambda hit: -hit.score)
    # An uncalibrated reranker's logits say how many texts it read, and nothing about confidence.
    logits = logits if reranker.calibrated else [math.nan] * len(logits)
    return keep_current_first(search, hits), logits


def affordable(texts: Sequence[str], tokens: int) -> list[str]:
    """Keeps the first texts, up to and with the one that passes the budget of tokens."""
    spent = accumulate(map(budget.tokens, texts), initial=0)
    return [text for text, before in zip(texts, spent, strict=False) if before < tokens]


def _user_first(excerpt: Excerpt) -> list[str]:
    if excerpt.found_by:
        return [excerpt.found_by]
    passages = sorted(excerpt.passages, key=lambda passage: passage.role == "assistant")
    return [passage.text for passage in passages]


async def _last_words_before(db: Connection, user_id: str, ids: list[int]) -> list[tuple[int, str]]:
    rows = await db.fetch(
        f"""
        SELECT m.id, right(p.text, {_BEFORE_CHARS})
        FROM unnest($2::bigint[]) wanted,
        LATERAL (SELECT * FROM memories WHERE user_id = $1 AND id = wanted LIMIT 1) m,
        LATERAL (
            SELECT text FROM passages
            WHERE user_id = $1 AND memory_id = ({neighbours("$1", "<", 1)})
            ORDER BY position DESC LIMIT 1
        ) p
        """,
        *(user_id, ids),
    )
    return [(row[0], row[1]) for row in rows]
