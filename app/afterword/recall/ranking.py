"""The pipeline from a query to ranked memories: find, score exactly, fuse, and perhaps rerank."""

import asyncio
from dataclasses import dataclass
from typing import Literal

from afterword.core.scope import Scope
from afterword.db.connection import Connection
from afterword.index.selection import Selection
from afterword.inference.local import Reranker, Vector
from afterword.recall import candidates, fusion, scoring
from afterword.recall.fusion import Ranked
from afterword.recall.question import Question
from afterword.recall.recipes import Recipe
from afterword.recall.scoring import Probe, Served

Mode = Literal["hybrid", "semantic", "lexical"]


@dataclass(frozen=True)
class Ranking:
    ranked: list[Ranked]
    probe: Probe
    answered: float
    """The share of the scope's memories that have an assistant's answer."""


async def rank(
    db: Connection,
    scope: Scope,
    selection: Selection,
    question: Question,
    embedding: asyncio.Future[Vector] | None,
    recipe: Recipe,
) -> Ranking:
    """`embedding` is awaited last, so the words leg runs while the query is embedded."""
    survey = await candidates.survey(db, selection, recipe)
    words = await candidates.look_up(db, scope.user_id, question, survey, recipe)
    found = await candidates.by_words(db, selection, words, survey, recipe)
    vector = await embedding if embedding else None
    mean = survey.mean
    if vector is not None:
        found |= await candidates.by_meaning(db, selection, vector, survey, recipe)
        # Early in an import, some memories have vectors and the sample may have none.
        mean = 0 * vector if mean is None else mean
    probe = Probe(words, vector, mean)

    scored = await scoring.score(db, selection, probe, found, survey.sample if found else ())
    sample = set(survey.sample)
    baseline = fusion.Baseline([memory for memory in scored if memory.id in sample])
    scored = [memory for memory in scored if memory.id in found]
    best = sorted(scored, key=lambda memory: -baseline.legs(memory).base)[: recipe.widened]
    if beside := {n for memory in best for n in (*memory.before[:1], *memory.after)} - found:
        scored += await scoring.score(db, selection, probe, beside)
    return Ranking(fusion.rank(scored, baseline, question, scope.zone), probe, baseline.answered)


async def rerank(
    reranker: Reranker, query: str, ranked: list[Ranked], served: list[Served], recipe: Recipe
) -> tuple[list[Ranked], list[float]]:
    """Adds the cross-encoder's opinion of the best passages. Returns its logits too."""
    read = served[: recipe.reranked]
    logits = await asyncio.to_thread(reranker.score, query, [m.passages[0].text for m in read])
    # Measured from the lowest, so that no memory falls behind one that was not read.
    gains = {memory.id: logit - min(logits) for memory, logit in zip(read, logits, strict=True)}
    rescored = [
        Ranked(memory, score + recipe.rerank_weight * gain, features | {"rerank": gain})
        for memory, score, features in ranked
        for gain in [gains.get(memory.id, 0)]
    ]
    return sorted(rescored, key=lambda result: -result.score), logits
