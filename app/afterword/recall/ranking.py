"""The pipeline from a query to ranked memories: find, score exactly, fuse, and perhaps rerank."""

import asyncio
from dataclasses import dataclass, field, replace
from typing import Literal

from afterword.core.scope import Scope
from afterword.db.alongside import alongside
from afterword.db.connection import Connection, Database
from afterword.index.resident import Resident
from afterword.index.scan import Scores
from afterword.index.selection import Selection
from afterword.inference.local import Vector
from afterword.inference.protocols import Reranks
from afterword.knowledge.shadows import shadowed
from afterword.recall import fact_leg, fusion, history, knowing, learned, meaning, serving, siblings
from afterword.recall.candidates import Candidate, describe, within
from afterword.recall.fact_leg import Hop, Leg
from afterword.recall.fusion import Evidence, Ranked
from afterword.recall.knowing import NOTHING_KNOWN, Known
from afterword.recall.learned import Learned
from afterword.recall.meaning import Probe
from afterword.recall.question import Question
from afterword.recall.recipes import Recipe
from afterword.recall.serving import Served
from afterword.recall.survey import Survey, survey
from afterword.recall.words import Words, by_words, look_up, of_memories
from afterword.strength import lessons
from afterword.strength.lessons import Cue

Mode = Literal["hybrid", "semantic", "lexical"]


@dataclass(frozen=True)
class Ranking:
    ranked: list[Ranked]
    served: list[Served]
    candidates: int
    survey: Survey
    known: Known = NOTHING_KNOWN
    cue: Cue = field(default_factory=dict)


async def rank(
    db: Connection,
    resident: Resident,
    scope: Scope,
    selection: Selection,
    question: Question,
    embedding: asyncio.Future[Vector | None] | None,
    recipe: Recipe,
    most: int,
    database: Database | None = None,
) -> Ranking:
    """`embedding` is awaited last, so the words leg runs while the query is embedded.

    If it comes to None, the ranking is by words alone. `database` may lend a second connection.
    """
    hides_folded, selection = not selection.folded_too, replace(selection, folded_too=True)
    surveyed = await survey(db, selection, recipe)
    words = await look_up(db, scope.user_id, question, surveyed, recipe)

    async def by_meaning(db: Connection) -> tuple[Probe | None, Scores, set[int]]:
        if embedding:
            laid_out = await meaning.lay_out(db, resident, selection, surveyed, recipe)
            if (subject := await embedding) is not None:
                own = laid_out.probe(subject)
                return own, *await meaning.by_meaning(
                    db, selection, laid_out, own, surveyed, recipe
                )
        return None, meaning.no_meanings(), set()

    # In a large scope both legs are Postgres's work, which two connections do on two cores.
    is_large = embedding and surveyed.census.in_scope >= recipe.graph_from
    async with alongside(db, by_meaning, database if is_large else None) as meaning_leg:
        word_scores, found = await by_words(db, selection, words, surveyed, recipe)
        pulls = await lessons.pulls(db, scope, words.cue)
        probe, meanings, near = await meaning_leg()
    found |= near | {number for number, pull in pulls.items() if pull.value > 0}
    evidence = Evidence(word_scores, meanings, surveyed)
    if question.period:
        bases = evidence.bases(await within(db, selection, question.period))
        found.update(sorted(bases, key=bases.__getitem__, reverse=True)[: recipe.per_leg])
    evidence = await _rescored(db, selection, words, evidence, found.union(surveyed.sample))
    memories, evidence = await _gather(db, selection, probe, evidence, found)
    derived = [own for own in memories if own.sources]
    best = evidence.best([own for own in memories if not own.sources], recipe.widened)
    beside = {n for memory in best for n in (*memory.before[:1], *memory.after)}
    graph = await learned.around(db, scope, evidence.bases([own.id for own in memories]))
    graph = graph if recipe.knowledge else replace(graph, entities=())
    beside |= graph.reached()
    hops: dict[int, Hop] = {}
    if recipe.knowledge:
        hops = await fact_leg.hop(db, scope.user_id, question.entities, derived, evidence)
        beside = beside.union(hops, *(own.sources for own in derived))
        beside = beside.union(*(own.sources for own in hops.values()))
    if beside - found:
        evidence = await _rescored(db, selection, words, evidence, beside - found)
        more, evidence = await _gather(db, selection, probe, evidence, beside - found)
        memories += more
    leg = fact_leg.weigh(memories, evidence, hops, selection, is_on=recipe.knowledge)
    folded = [own.id for own in memories if own.trace.folded and hides_folded]
    heirs = await siblings.survivors(db, selection, folded) if folded else {}
    pulls |= {number: pulls[heir] for number, heir in heirs.items() if heir in pulls}
    taught = Learned(scope, pulls, graph, [own for own in memories if own.sources])
    spare = most + len(folded)
    ranked = fusion.rank(leg.standing, evidence, question, scope.zone, spare, leg.lifts, taught)
    known = NOTHING_KNOWN
    if recipe.knowledge:
        ranked, known = await _with_knowledge(db, selection, probe, evidence, question, ranked, leg)
    ranked, found_by = siblings.in_their_places(ranked, heirs)
    ids = [result.id for result in ranked[:most]]
    behind = [
        own for number, own in (*known.stands_for.items(), *found_by.items()) if number in ids
    ]
    served = await serving.serve(db, scope.user_id, words, probe, ids + behind)
    served = siblings.with_folded(knowing.with_turns(served, known), found_by)
    return Ranking(ranked[:most], served, len(memories), surveyed, known, words.cue)


async def _with_knowledge(
    db: Connection,
    selection: Selection,
    probe: Probe | None,
    evidence: Evidence,
    question: Question,
    ranked: list[Ranked],
    leg: Leg,
) -> tuple[list[Ranked], Known]:
    lines = await history.lines_of(db, selection, [hit.id for hit in ranked] + leg.trailing[:10])
    answers: dict[int, int] = {}
    if lines.links and not question.asks_of_the_past:
        holding, evidence = await _gather(db, selection, probe, evidence, set(lines.links))
        bases = evidence.bases([*lines.links, *(hit.id for hit in ranked)])
        answers = history.answers(ranked, lines, question.terms, bases, {own.id for own in holding})
    ranked, known = knowing.arrange(ranked, lines, answers, leg.notes, leg.trailing)
    general = {hit.id for hit in ranked} & leg.general
    hidden = await shadowed(db, selection, among=general)
    return [hit for hit in ranked if hit.id not in hidden], known


async def _rescored(
    db: Connection, selection: Selection, words: Words, evidence: Evidence, ids: set[int]
) -> Evidence:
    if not words.rescored:
        return evidence
    more = await of_memories(db, selection.user_id, words, ids)
    return replace(evidence, words=evidence.words.joined(more))


async def _gather(
    db: Connection, selection: Selection, probe: Probe | None, evidence: Evidence, ids: set[int]
) -> tuple[list[Candidate], Evidence]:
    """Describes the memories, and scores by meaning those that HNSW passed over."""
    if probe and (lacking := evidence.meanings.lacking(ids)):
        more = await meaning.of_memories(db, selection.user_id, probe, lacking)
        evidence = replace(evidence, meanings=evidence.meanings.joined(more))
    return await describe(db, selection, ids), evidence


async def rerank(
    reranker: Reranks,
    query: str,
    ranked: list[Ranked],
    served: list[Served],
    recipe: Recipe,
    texts: list[str] | None = None,
    answered: float = 1,
) -> tuple[list[Ranked], list[float]]:
    """Adds the cross-encoder's opinion of the best memories. Returns its logits, if any.

    `texts` stand for the first of them, in place of their best passages.
    """
    texts = texts or [own.found_by or own.passages[0].text for own in served[: recipe.reranked]]
    read, logits = served[: len(texts)], await reranker.logits(query, texts)
    if not logits:
        return ranked, []
    weight = answered * recipe.rerank_weight + (1 - answered) * recipe.unanswered_rerank_weight
    # Measured from the lowest, so that no memory falls behind one that was not read.
    gains = {memory.id: logit - min(logits) for memory, logit in zip(read, logits, strict=True)}
    rescored = [
        result._replace(
            score=result.score + weight * gain,
            features=result.features | {"rerank": gain},
        )
        for result in ranked
        for gain in [gains.get(result.id, 0)]
    ]
    return sorted(rescored, key=lambda result: -result.score), logits
