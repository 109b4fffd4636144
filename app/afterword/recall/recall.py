"""The recall operation."""

import asyncio
import math
from dataclasses import replace
from typing import Any, Literal, NamedTuple
from uuid import UUID, uuid4

from afterword.core.ids import MemoryId, number_in
from afterword.core.metrics import recall_stage
from afterword.core.scope import Scope
from afterword.index import bm25
from afterword.inference.protocols import Embeds
from afterword.inference.runtime import Vector
from afterword.inference.search_models import Reranker
from afterword.memory import projects
from afterword.recall import budget, confidence, escalation, history, ranking, reasons, summaries
from afterword.recall.fusion import Ranked
from afterword.recall.knowing import NOTHING_KNOWN, Known
from afterword.recall.question import Question, read_question
from afterword.recall.ranking import Ranking
from afterword.recall.readings import affordable, readings
from afterword.recall.recipes import RECIPES
from afterword.recall.resources import Resources
from afterword.recall.serving import Served
from afterword.recall.shapes import MOST_RESULTS as MOST_RESULTS
from afterword.recall.shapes import Query as Query
from afterword.recall.shapes import RecallOptions as RecallOptions
from afterword.recall.shapes import RecallRequest
from afterword.recall.versions import Room, past_of
from afterword.schemas.recall import Counterpart, Folded, Mode, Recalled, Result
from afterword.strength import decay, retrievals
from afterword.strength.lessons import QueryWeights
from afterword.text.redaction import redact
from afterword.text.terms import query_terms

Tracking = Literal["none", "quick", "durable"]


class Found(NamedTuple):
    ranking: Ranking
    logits: list[float]
    question: Question
    mode: Mode
    hint: str | None


async def find(resources: Resources, scope: Scope, request: RecallRequest) -> Found:
    settings, models = resources.settings, resources.models
    recipe = RECIPES[request.effort or settings.recall_effort]
    recipe = replace(
        recipe, per_leg=max(recipe.per_leg, request.limit), knowledge=request.knowledge
    )
    embedder, vector_cache = await resources.embedder_for(scope.user_id)
    mode = request.mode if embedder else "lexical"
    reranker = await models.reranker() if recipe.reranked and mode != "lexical" else None
    question = read_question(request.query, request.session_focus, scope)
    embedding = None
    if embedder and mode != "lexical":
        embedding = asyncio.create_task(_embedded(embedder, question.undated))
    if mode == "semantic" and embedding and await embedding is not None:
        question = replace(question, terms=[], identifiers=[])

    most = max(request.limit, recipe.reranked, confidence.READ)
    async with resources.database.connection() as db:
        project_ids, hint = await projects.for_reading(db, scope)
        selection = request.selection(scope, project_ids)
        searched, wanted = selection, most
        if "summary" in selection.kinds:
            searched, wanted = summaries.through_turns(selection), summaries.TURNS_READ
        found = await ranking.rank(
            db,
            vector_cache,
            scope,
            searched,
            question,
            embedding,
            recipe,
            wanted,
            resources.database,
        )
        if "summary" in selection.kinds:
            hits, served = await summaries.in_place_of_turns(
                db, selection, found.ranked, found.served
            )
            found = replace(found, ranked=hits[:most], served=served[:most])
        if reranker:
            read = found.served[: recipe.reranked]
            texts = await readings(db, scope.user_id, read, set(question.terms))
    if embedder and embedding and await embedding is not None:
        found = replace(found, ranked=confidence.on_scale(found.ranked, embedder.scale))
    else:
        mode = "lexical"
    logits: list[float] = []
    if reranker:
        if isinstance(reranker, Reranker):
            texts = affordable(texts, recipe.rerank_tokens)
        answered = found.survey.answered
        ranked, logits = await ranking.rerank(
            reranker, request.query, found.ranked, found.served, recipe, texts, answered
        )
        found = replace(found, ranked=history.keep_ahead(ranked, found.known.ahead_of))
        # Another reranker's logits say how many it read, and nothing about confidence.
        logits = logits if reranker.calibrated else [math.nan] * len(logits)
    return Found(found, logits, question, mode, hint)


async def _embedded(embedder: Embeds, query: str) -> Vector | None:
    with recall_stage("embed"):
        return await embedder.subject(query)


async def recall(
    resources: Resources, scope: Scope, request: RecallRequest, *, tracking: Tracking = "none"
) -> Recalled:
    """Unless it is tracked, no feedback can name its `tracking_id`."""
    settings = resources.settings
    found, logits, question, mode, hint = await find(resources, scope, request)
    ranked, served = found.ranked, found.served
    signs = confidence.signs_of(ranked, served, logits, found.survey.selected)
    sureness = confidence.confidence(request.query, signs, ranked[0] if ranked else None)
    confident = bool(ranked) and sureness >= settings.confidence_floor
    if settings.enforce_confidence_floor and not confident:
        ranked = []
    diagnostics = {
        "candidates": found.candidates,
        "answered": found.survey.answered,
        "reranked": len(logits),
        "signs": signs,
    }
    ranked = ranked[: request.limit]
    if request.start_level:
        async with resources.database.connection() as db:
            level = decay.LEVELS[request.start_level]
            served = await escalation.from_level(
                db, scope.user_id, ranked, served, level, confident=confident
            )
    results = results_of(request, question.terms, ranked, served, found.known, scope)
    if request.include_diagnostics:
        recipe, answered = RECIPES[request.effort or settings.recall_effort], found.survey.answered
        for result in results:
            result.why = reasons.why(result.score, result.diagnostics or {}, answered, recipe)
    return Recalled(
        results=results,
        confident=confident,
        confidence=round(sureness, 4),
        retrieval_mode=mode,
        tracking_id=(await _track(resources, scope, request, found.cue, results, tracking)).hex,
        hint=hint,
        diagnostics=diagnostics if request.include_diagnostics else None,
    )


async def _track(
    resources: Resources,
    scope: Scope,
    request: RecallRequest,
    cue: QueryWeights,
    results: list[Result],
    tracking: Tracking,
) -> UUID:
    if tracking == "none":
        return uuid4()
    # Not even the hash of a secret is kept.
    if (redacted := redact(request.query)) != request.query:
        allowed = {bm25.term_id(scope.user_id, term) for term in query_terms(redacted)}
        cue = {term: weight for term, weight in cue.items() if term in allowed}
    ids = [number_in(result.id) for result in results]
    durably = tracking == "durable"
    return await retrievals.track(resources.database, scope, ids, cue, durably=durably)


def results_of(
    request: RecallRequest,
    terms: list[str],
    ranked: list[Ranked],
    served: list[Served],
    known: Known = NOTHING_KNOWN,
    scope: Scope | None = None,
) -> list[Result]:
    by_id = {memory.id: memory for memory in served}
    pairs = [(by_id[r.id], r) for r in ranked if r.id in by_id]
    wanted = set(terms)
    texts = budget.fit([memory.passages[0].text for memory, _ in pairs], request.max_tokens, wanted)
    room = Room(request.max_tokens - sum(map(budget.tokens, texts)), wanted)
    pasts = [past_of(memory, known.lines, room) for memory, _ in pairs[: len(texts)]]
    folded = [memory.folded and memory.folded.passages[0].text for memory, _ in pairs]
    folded = budget.fill(folded, room.tokens, wanted)
    others = budget.fill(
        [memory.passages[1].text if memory.passages[1:] else None for memory, _ in pairs],
        room.tokens - sum(budget.tokens(text) for text in folded if text),
        wanted,
    )
    return [
        Result(
            id=str(MemoryId(memory.kind, memory.id)),
            kind=memory.kind,
            text=text,
            role=memory.passages[0].role,
            at=memory.at,
            project=memory.project,
            session_id=memory.session_id,
            turn_id=memory.turn_id,
            score=round(result.score, 4),
            memory_type=memory.memory_type,
            tags=memory.tags,
            url=memory.url,
            counterpart=Counterpart(role=memory.passages[1].role, text=other) if other else None,
            replaced=past[0],
            outdated=past[1],
            diagnostics=result.features if request.include_diagnostics else None,
            shown_at=memory.shown_at,
            **_fading(memory, words, scope),
        )
        for (memory, result), text, past, other, words in zip(
            pairs, texts, pasts, others, folded, strict=False
        )
    ]


def _fading(memory: Served, folded_words: str | None, scope: Scope | None) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    if scope and memory.trace:
        fields["salience"] = decay.salience(memory.trace, scope.now, scope.half_life)
        fields["level"] = decay.level(memory.trace, scope.now)
    if memory.folded and folded_words:
        folded_id = MemoryId(memory.folded.kind, memory.folded.id)
        fields["folded"] = Folded(id=str(folded_id), text=folded_words)
    return fields
