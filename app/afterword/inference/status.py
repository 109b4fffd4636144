"""Says which models are in use, what is wrong with them, and what they have cost today."""

from datetime import datetime

from afterword.db.connection import Connection
from afterword.inference import catalogue, llm
from afterword.inference.models import Models
from afterword.schemas.reports import LlmState, ModelState


def embedder_state(models: Models) -> ModelState:
    settings, spec = models.settings, catalogue.chosen_embedder(models.settings)
    if not settings.models:
        return ModelState(provider="none", model=None, problem=None)
    named = models.embedder or spec
    name = named.name if named else settings.embed_model
    return ModelState(provider=settings.embed_provider, model=name, problem=models.embedder_problem)


def reranker_state(models: Models) -> ModelState:
    settings, spec = models.settings, catalogue.chosen_reranker(models.settings)
    if not settings.models or settings.rerank_provider == "none":
        return ModelState(provider="none", model=None, problem=None)
    name = spec.name if spec else settings.rerank_model
    return ModelState(
        provider=settings.rerank_provider, model=name, problem=models.reranker_problem
    )


async def llm_state(db: Connection, models: Models) -> LlmState | None:
    if models.llm is None:
        return None
    provider, settings = models.llm.provider, models.settings
    return LlmState(
        provider=provider.name,
        model=provider.model,
        problem=provider.problem,
        daily_calls=settings.llm_daily_calls,
        today=await llm.spend_on(db, datetime.now(settings.zone).date()),
    )
