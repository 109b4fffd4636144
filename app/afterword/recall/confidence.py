"""Says whether the store holds anything on a question's subject, from absolute scores.

It cannot tell a question on a known subject whose detail was never said.
"""

import math
from collections.abc import Sequence

from afterword.inference.protocols import Scale
from afterword.recall.fusion import Ranked
from afterword.recall.recipes import CONFIDENCE
from afterword.recall.serving import Served

READ = 10
"""The best results that are judged, however few the caller asked for."""
# Among few passages, none is near a query by chance. That counts between these numbers of them.
_FEW, _MANY = 8, 2_000


def on_scale(ranked: Sequence[Ranked], scale: Scale) -> list[Ranked]:
    """With the cosines that the default embedder would give, on which the weights were fitted."""
    return [result._replace(cosine=scale(result.cosine)) for result in ranked]


def signs_of(
    ranked: Sequence[Ranked], served: Sequence[Served], logits: Sequence[float], passages: float
) -> dict[str, float]:
    best = ranked[:READ]
    signs = {
        "coverage": max((memory.coverage for memory in served[:READ]), default=0),
        "smallness": math.log(_MANY / min(max(passages, _FEW), _MANY)),
    }
    # While the best result waits for its vector, the others' cosines say nothing of it.
    if best and not math.isnan(best[0].cosine):
        signs["cosine"] = max(result.cosine for result in best)
        if logits and not math.isnan(logits[0]):
            signs["logit"] = max(logits)
    return signs


def confidence(query: str, signs: dict[str, float], best: Ranked | None) -> float:
    """From 0 to 1. A rare identifier, or every word of the query, is as sure as it gets."""
    # The models give punctuation a meaning of their own.
    if best is None or not any(map(str.isalnum, query)):
        return 0
    if best.features["identifier"] or best.features["all_terms"]:
        return 1
    return likelihood(signs)


def likelihood(signs: dict[str, float]) -> float:
    weights = CONFIDENCE[
        "reranked" if "logit" in signs else "hybrid" if "cosine" in signs else "lexical"
    ]
    odds = weights["intercept"] + sum(weights[name] * value for name, value in signs.items())
    return 1 / (1 + math.exp(-odds))
