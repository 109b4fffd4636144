"""The pipeline from a query to ranked memories: find, score exactly, fuse, and perhaps rerank."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from afterword.core.metrics import recall_stage
from afterword.core.scope import Scope
from afterword.db.connection import Connection, Database, alongside
from afterword.facts.shadows import shadowed
from afterword.index.scan import Scores
from afterword.index.selection import Selection
from afterword.index.vector_cache import VectorCache
from afterword.inference.protocols import Reranks
from afterword.inference.runtime import Vector
from afterword.recall import fact_leg, fusion, history, knowing, learned, meaning, serving, siblings
from afterword.recall.candidates import Candidate, describe, within
from afterword.recall.fact_leg import Hop, Leg
from afterword.recall.fusion import Evidence, Ranked
from afterword.recall.knowing import NOTHING_KNOWN, Known
from afterword.recall.learned import Graph, Learned
from afterword.recall.meaning import Probe
from afterword.recall.question import Question
from afterword.recall.recipes import Recipe
from afterword.recall.serving import Served
from afterword.recall.survey import Survey, survey
from afterword.recall.words import Words, by_words, look_up, of_memories
from afterword.strength import lessons
from afterword.strength.lessons import QueryWeights


@dataclass(frozen=True)
class Ranking:
    ranked: list[Ranked]
    served: list[Served]
    candidates: int
    survey: Survey
    known: Known = NOTHING_KNOWN
    cue: QueryWeights = field(default_factory=dict)


async def rank(
    db: Connection,
    vector_cache: VectorCache,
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
    with recall_stage("survey"):
        surveyed = await survey(db, selection, recipe)
        words = await look_up(db, scope.user_id, question, surveyed, recipe)

    async def by_meaning(db: Connection) -> tuple[Probe | None, Scores, set[int]]:
        if embedding:
            with recall_stage("load_vectors"):
                laid_out = await meaning.lay_out(db, vector_cache, selection, surveyed, recipe)
            if (subject := await embedding) is not None:
                with recall_stage("meaning"):
                    own = laid_out.probe(subject)
                    near = await meaning.by_meaning(db, selection, laid_out, own, surveyed, recipe)
                return own, *near
        return None, meaning.no_meanings(), set()

    # In a large scope both legs are Postgres's work, which two connections do on two cores.
    is_large = embedding and surveyed.scope_count.in_scope >= recipe.graph_from
    async with alongside(db, by_meaning, database if is_large else None) as meaning_leg:
        with recall_stage("words"):
            word_scores, found = await by_words(db, selection, words, surveyed, recipe)
            pulls = await lessons.scores_for(db, scope, words.cue)
        probe, meanings, near = await meaning_leg()
    found |= near | {number for number, pull in pulls.items() if pull.value > 0}
    pool = _Pool(db, selection, words, probe, Evidence(word_scores, meanings, surveyed))
    with recall_stage("context"):
        graph, hops = await _widen(pool, scope, question, found, recipe)
    memories, evidence = pool.memories, pool.evidence
    with recall_stage("fuse"):
        leg = fact_leg.weigh(memories, evidence, hops, selection, is_on=recipe.knowledge)
        folded = [own.id for own in memories if own.trace.folded and hides_folded]
        heirs = await siblings.survivors(db, selection, folded) if folded else {}
        pulls |= {number: pulls[heir] for number, heir in heirs.items() if heir in pulls}
        taught = Learned(scope, pulls, graph, [own for own in memories if own.sources])
        spare = most + len(folded)
        ranked = fusion.rank(leg.standing, evidence, question, scope.zone, spare, leg.lifts, taught)
    known = NOTHING_KNOWN
    if recipe.knowledge:
        with recall_stage("history"):
            ranked, known = await _with_knowledge(pool, question, ranked, leg)
    ranked, found_by = siblings.in_their_places(ranked, heirs)
    ids = [result.id for result in ranked[:most]]
    behind = [
        own for number, own in (*known.stands_for.items(), *found_by.items()) if number in ids
    ]
    with recall_stage("serve"):
        served = await serving.serve(db, scope.user_id, words, probe, ids + behind)
    served = siblings.with_folded(knowing.with_turns(served, known), found_by)
    return Ranking(ranked[:most], served, len(memories), surveyed, known, words.cue)


@dataclass
class _Pool:
    """The candidates so far, each with its exact scores."""

    db: Connection
    selection: Selection
    words: Words
    probe: Probe | None
    evidence: Evidence
    memories: list[Candidate] = field(default_factory=list)

    async def add(self, ids: set[int], also_scored: Sequence[int] = ()) -> None:
        if self.words.rescored:
            scored = ids.union(also_scored)
            more = await of_memories(self.db, self.selection.user_id, self.words, scored)
            self.evidence = replace(self.evidence, words=self.evidence.words.joined(more))
        self.memories += await self.describe(ids)

    async def describe(self, ids: set[int]) -> list[Candidate]:
        """It also scores by meaning those that HNSW passed over."""
        if self.probe and (lacking := self.evidence.meanings.lacking(ids)):
            more = await meaning.of_memories(self.db, self.selection.user_id, self.probe, lacking)
            self.evidence = replace(self.evidence, meanings=self.evidence.meanings.joined(more))
        return await describe(self.db, self.selection, ids)


async def _widen(
    pool: _Pool, scope: Scope, question: Question, found: set[int], recipe: Recipe
) -> tuple[Graph, dict[int, Hop]]:
    """Adds what the legs found, and what lies beside it: in time, in a session, or in the graph."""
    db = pool.db
    if question.period:
        bases = pool.evidence.bases(await within(db, pool.selection, question.period))
        found.update(sorted(bases, key=bases.__getitem__, reverse=True)[: recipe.per_leg])
    await pool.add(found, pool.evidence.survey.sample)
    memories, evidence = pool.memories, pool.evidence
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
        await pool.add(beside - found)
    return graph, hops


async def _with_knowledge(
    pool: _Pool, question: Question, ranked: list[Ranked], leg: Leg
) -> tuple[list[Ranked], Known]:
    db, selection = pool.db, pool.selection
    lines = await history.lines_of(db, selection, [hit.id for hit in ranked] + leg.trailing[:10])
    answers: dict[int, int] = {}
    if lines.links and not question.asks_of_the_past:
        holding = await pool.describe(set(lines.links))
        bases = pool.evidence.bases([*lines.links, *(hit.id for hit in ranked)])
        answers = history.answers(ranked, lines, question.terms, bases, {own.id for own in holding})
    ranked, known = knowing.arrange(ranked, lines, answers, leg.notes, leg.trailing)
    general = {hit.id for hit in ranked} & leg.general
    hidden = await shadowed(db, selection, among=general)
    return [hit for hit in ranked if hit.id not in hidden], known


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
    with recall_stage("rerank"):
        read, logits = served[: len(texts)], await reranker.logits(query, texts)
    if not logits:
        return ranked, []
    weight = recipe.rerank_weight_for(answered)
    # Measured from the lowest, so that no memory falls behind one that was not read.
    gains = {memory.id: logit - min(logits) for memory, logit in zip(read, logits, strict=True)}
    rescored = []
    for result in ranked:
        gain = gains.get(result.id, 0)
        features = result.features | {"rerank": gain}
        rescored.append(result._replace(score=result.score + weight * gain, features=features))
    return sorted(rescored, key=lambda result: -result.score), logits
