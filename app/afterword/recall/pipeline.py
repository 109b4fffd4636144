"""The recall pipeline: parse, retrieve, score, fuse, run the stages, and pack.

`rank` runs the steps up to a ranked list, and `recall` packs that list into a reply.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple
from uuid import UUID, uuid4

from afterword.core.ids import number_in
from afterword.core.metrics import recall_stage
from afterword.core.scope import Scope
from afterword.db.connection import Connection, Database, alongside
from afterword.index import bm25
from afterword.index.scan import Scores
from afterword.index.selection import Selection
from afterword.index.vector_cache import VectorCache
from afterword.inference.protocols import Embeds
from afterword.inference.runtime import Vector
from afterword.memory import branches, projects
from afterword.recall import confidence, fusion, packing, passage_order
from afterword.recall.fusion import Hit
from afterword.recall.question import Question, parse_question
from afterword.recall.recipes import RECIPES, Recipe
from afterword.recall.request import RecallRequest
from afterword.recall.resources import Resources
from afterword.recall.retrievers import expansion, lexical, named, vector
from afterword.recall.retrievers.candidates import Pool, survivors_of
from afterword.recall.retrievers.sample import draw_sample
from afterword.recall.signals import Candidates
from afterword.recall.stages import (
    Search,
    Stage,
    history,
    passages,
    rerank,
    reversals,
    substitution,
)
from afterword.recall.stages.substitution import substitute
from afterword.schemas.recall import Mode, Recalled, Result
from afterword.strength import decay, lessons, retrievals
from afterword.text.redaction import redact
from afterword.text.terms import query_terms

KNOWLEDGE_STAGES: Sequence[Stage] = (
    history.find_current_facts,
    substitute(substitution.fact_for_turn, substitution.cite_turn),
    history.put_current_first,
    history.append_unranked,
    history.drop_shadowed,
)
"""These stages run first, unless the request turns `knowledge` off."""
STAGES: Sequence[Stage] = (
    history.put_replacements_first,
    substitute(substitution.survivor_for_merged, substitution.quote_merged),
    passages.load_passages,
    substitute(substitution.summary_for_turn),
    passage_order.by_best_passage,
    passages.keep_best,
)

Tracking = Literal["none", "quick", "durable"]


class Ranking(NamedTuple):
    hits: list[Hit]
    search: Search
    recipe: Recipe
    logits: list[float]
    mode: Mode
    """The mode that was used. It is `lexical` whenever the query could not be embedded."""
    hint: str | None


async def rank(resources: Resources, scope: Scope, request: RecallRequest) -> Ranking:
    """Returns the ranked hits with their excerpts. There may be more than the request's limit."""
    recipe = _recipe_for(resources, request)
    limit = max(request.limit, recipe.reranked, confidence.JUDGED_HITS)
    by_passage = request.order == "passage"
    embedder, vector_cache = await resources.embedder_for(scope.user_id)
    embedder = None if request.mode == "lexical" else embedder
    reranker = await resources.models.reranker() if embedder and recipe.reranked else None

    # 1. Parse the query. It is embedded in the background while the lexical retriever runs.
    question = parse_question(request.query, request.session_focus, scope)
    embedding = asyncio.create_task(_embed(embedder, question.undated)) if embedder else None
    if request.mode == "semantic" and embedding and await embedding is not None:
        question = replace(question, terms=[], identifiers=[])

    async with resources.database.connection() as db:
        project_ids, hint = await projects.for_reading(db, scope)
        selection = request.selection(scope, project_ids)
        searched, depth = selection, max(limit, passage_order.MEMORIES * by_passage)
        if "summary" in selection.kinds:
            searched = substitution.with_summarised_turns(selection)
            depth = substitution.SUMMARY_DEPTH

        # 2. Retrieve the candidates.
        candidates = await _retrieve(
            db, resources, vector_cache, scope, searched, question, embedding, recipe
        )
        with recall_stage("fuse"):
            # 3. Score each candidate on every signal.
            signals = fusion.score(candidates)
            # 4. Fuse the signals. A merged memory may drop out later, so each gets a spare place.
            hits = fusion.fuse(candidates, signals, depth + len(candidates.merged))

        # 5. Run the stages.
        search = Search(
            candidates, selection, limit, depth, by_passage, request.include_diagnostics
        )
        if recipe.knowledge:
            with recall_stage("history"):
                for stage in KNOWLEDGE_STAGES:
                    hits = await stage(db, search, hits)
        for stage in STAGES:
            hits = await stage(db, search, hits)
        if reranker:
            best = list(search.excerpts.values())[: recipe.reranked]
            texts = await rerank.texts_to_rerank(db, scope.user_id, best, set(question.terms))

    # Reranking is slow, so it runs after the connection is given back.
    logits: list[float] = []
    if reranker:
        hits, logits = await rerank.rerank(reranker, request.query, texts, recipe, search, hits)
    if not (embedder and candidates.pool.query_vector):
        return Ranking(hits, search, recipe, logits, "lexical", hint)
    # Confidence was fitted on the default embedder, so cosines are put on that model's scale.
    hits = [hit._replace(cosine=embedder.scale(hit.cosine)) for hit in hits]
    return Ranking(hits, search, recipe, logits, request.mode, hint)


async def recall(
    resources: Resources, scope: Scope, request: RecallRequest, *, tracking: Tracking = "none"
) -> Recalled:
    """Answers a request. Feedback can name the reply's `tracking_id` only if it is tracked."""
    hits, search, recipe, logits, mode, hint = await rank(resources, scope, request)
    settings, pool = resources.settings, search.candidates.pool
    signs = confidence.signs_of(hits, list(search.excerpts.values()), logits, pool.sample.selected)
    estimate = confidence.estimate(request.query, signs, hits, pool.sample.worked)
    confident = bool(hits) and estimate >= settings.confidence_floor

    # 6. Pack the hits into the token budget.
    hits = [] if settings.enforce_confidence_floor and not confident else hits[: request.limit]
    async with resources.database.connection() as db:
        if request.branch and not (hits or hint):
            hint = await branches.hint_for(db, search.selection, request.branch)
        if request.start_level:
            level = decay.LEVELS[request.start_level]
            await packing.shorten_weak_hits(db, search, hits, level, confident=confident)
        if request.knowledge:
            await reversals.find_reversals(db, search, hits)
    results = packing.pack(search, hits, request.max_tokens)

    diagnostics = None
    if request.include_diagnostics:
        answered, by_id = pool.sample.answered, {hit.id: hit for hit in hits}
        for result in results:
            hit = by_id[number_in(result.id)]
            result.diagnostics = hit.signals
            result.why = fusion.explain(hit, answered, recipe.rerank_weight_for(answered))
        diagnostics = {
            "candidates": len(pool.memories),
            "answered": answered,
            "reranked": len(logits),
            "signs": signs,
        }
    tracking_id = await _track(resources.database, request.query, search, results, tracking)
    return Recalled(
        results=results,
        confident=confident,
        confidence=round(estimate, 4),
        retrieval_mode=mode,
        tracking_id=tracking_id.hex,
        hint=hint,
        diagnostics=diagnostics,
    )


def _recipe_for(resources: Resources, request: RecallRequest) -> Recipe:
    recipe = RECIPES[request.effort or resources.settings.recall_effort]
    per_retriever = max(recipe.per_retriever, request.limit)
    return replace(recipe, per_retriever=per_retriever, knowledge=request.knowledge)


async def _embed(embedder: Embeds, query: str) -> Vector | None:
    with recall_stage("embed"):
        return await embedder.subject(query)


async def _retrieve(
    db: Connection,
    resources: Resources,
    vector_cache: VectorCache,
    scope: Scope,
    selection: Selection,
    question: Question,
    embedding: asyncio.Future[Vector | None] | None,
    recipe: Recipe,
) -> Candidates:
    """Runs both retrievers, and adds what helped before and what lies near their finds."""
    # A memory that was merged away is searched too, and its survivor is shown in its place.
    hides_merged, selection = not selection.folded_too, replace(selection, folded_too=True)
    with recall_stage("survey"):
        sample = await draw_sample(db, selection, recipe)
        terms = await lexical.look_up(db, resources.term_cache, selection, question, sample, recipe)

    async def by_vector(db: Connection) -> tuple[vector.QueryVector | None, Scores, set[int]]:
        if embedding:
            with recall_stage("load_vectors"):
                loaded = await vector.load(db, vector_cache, selection, sample, recipe)
            if (subject := await embedding) is not None:
                with recall_stage("meaning"):
                    query = loaded.for_query(subject)
                    scores, ids = await vector.retrieve(
                        db, selection, loaded, query, sample, recipe
                    )
                return query, scores, ids
        return None, vector.NO_SCORES, set()

    # In a large scope both retrievers are Postgres's work, which two connections do on two cores.
    is_large = embedding and sample.scope_count.in_scope >= recipe.graph_from
    async with alongside(db, by_vector, resources.database if is_large else None) as vector_result:
        with recall_stage("words"):
            lexical_scores, found = await lexical.retrieve(db, selection, terms, sample, recipe)
            learned = await lessons.scores_for(db, scope, terms.query_weights)
        query_vector, vector_scores, nearest = await vector_result()
    by_id = await named.retrieve(db, scope.user_id, question.undated, recipe.per_retriever)
    found |= nearest.union(by_id)
    found |= {memory_id for memory_id, lesson in learned.items() if lesson.value > 0}

    pool = Pool(selection, sample, terms, query_vector, lexical_scores, vector_scores)
    with recall_stage("context"):
        graph, derived = await expansion.expand(db, scope, question, recipe, pool, found)
        merged = [memory.id for memory in pool.memories if memory.trace.folded and hides_merged]
        survivors = await survivors_of(db, selection, merged)
    learned |= {
        merged_id: learned[survivor]
        for merged_id, survivor in survivors.items()
        if survivor in learned
    }
    unranked = set(derived.unranked).difference(by_id)
    memories = [memory for memory in pool.memories if memory.id not in unranked]
    return Candidates(
        memories, scope, question, pool, graph, derived, learned, merged, survivors, by_id
    )


async def _track(
    database: Database, query: str, search: Search, results: list[Result], tracking: Tracking
) -> UUID:
    if tracking == "none":
        return uuid4()
    scope, weights = search.candidates.scope, search.candidates.pool.terms.query_weights
    # Not even the hash of a secret is kept.
    if (redacted := redact(query)) != query:
        allowed = {bm25.term_id(scope.user_id, term) for term in query_terms(redacted)}
        weights = {term: weight for term, weight in weights.items() if term in allowed}
    ids = [number_in(result.id) for result in results]
    return await retrievals.track(database, scope, ids, weights, durably=tracking == "durable")
