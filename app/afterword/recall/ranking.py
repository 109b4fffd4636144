"""The pipeline from a query to ranked memories: find, score exactly, fuse, and perhaps rerank."""

import asyncio
from dataclasses import dataclass, replace
from typing import Literal

from afterword.core.scope import Scope
from afterword.db.connection import Connection
from afterword.index.resident import Resident
from afterword.index.selection import Selection
from afterword.inference.local import Vector
from afterword.inference.protocols import Reranks
from afterword.recall import fusion, meaning, serving
from afterword.recall.candidates import Candidate, describe
from afterword.recall.fusion import Evidence, Ranked
from afterword.recall.meaning import Probe
from afterword.recall.question import Question
from afterword.recall.recipes import Recipe
from afterword.recall.serving import Served
from afterword.recall.survey import Survey, survey
from afterword.recall.words import by_words, look_up

Mode = Literal["hybrid", "semantic", "lexical"]


@dataclass(frozen=True)
class Ranking:
    ranked: list[Ranked]
    served: list[Served]
    candidates: int
    survey: Survey


async def rank(
    db: Connection,
    resident: Resident,
    scope: Scope,
    selection: Selection,
    question: Question,
    embedding: asyncio.Future[Vector | None] | None,
    recipe: Recipe,
    most: int,
) -> Ranking:
    """`embedding` is awaited last, so the words leg runs while the query is embedded.

    If it comes to None, the ranking is by words alone.
    """
    surveyed = await survey(db, selection, recipe)
    words = await look_up(db, scope.user_id, question, surveyed, recipe)
    word_scores, found = await by_words(db, selection, words, surveyed, recipe)
    probe, meanings = None, meaning.no_meanings()
    if embedding:
        field = await meaning.lay_out(db, resident, selection, surveyed, recipe)
        if (subject := await embedding) is not None:
            probe = field.probe(subject)
            meanings, near = await meaning.by_meaning(db, selection, field, probe, surveyed, recipe)
            found |= near
    evidence = Evidence(word_scores, meanings, surveyed)
    memories, evidence = await _gather(db, selection, probe, evidence, found)
    best = evidence.best(memories, recipe.widened)
    if beside := {n for memory in best for n in (*memory.before[:1], *memory.after)} - found:
        more, evidence = await _gather(db, selection, probe, evidence, beside)
        memories += more
    ranked = fusion.rank(memories, evidence, question, scope.zone, most)
    served = await serving.serve(db, scope.user_id, words, probe, [r.id for r in ranked])
    return Ranking(ranked, served, len(memories), surveyed)


async def _gather(
    db: Connection, selection: Selection, probe: Probe | None, evidence: Evidence, ids: set[int]
) -> tuple[list[Candidate], Evidence]:
    """Describes the memories, and scores by meaning those that HNSW passed over."""
    if probe and (lacking := evidence.meanings.lacking(ids)):
        more = await meaning.of_memories(db, selection.user_id, probe, lacking)
        evidence = replace(evidence, meanings=evidence.meanings.joined(more))
    return await describe(db, selection, ids), evidence


async def rerank(
    reranker: Reranks, query: str, ranked: list[Ranked], served: list[Served], recipe: Recipe
) -> tuple[list[Ranked], list[float]]:
    """Adds the cross-encoder's opinion of the best passages. Returns its logits, if any."""
    read = served[: recipe.reranked]
    logits = await reranker.logits(query, [memory.passages[0].text for memory in read])
    if not logits:
        return ranked, []
    # Measured from the lowest, so that no memory falls behind one that was not read.
    gains = {memory.id: logit - min(logits) for memory, logit in zip(read, logits, strict=True)}
    rescored = [
        result._replace(
            score=result.score + recipe.rerank_weight * gain,
            features=result.features | {"rerank": gain},
        )
        for result in ranked
        for gain in [gains.get(result.id, 0)]
    ]
    return sorted(rescored, key=lambda result: -result.score), logits
