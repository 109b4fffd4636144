"""Routes for health checks, status, metrics and repairs."""

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel

from afterword import __version__
from afterword.api.bodies import JsonRoute
from afterword.api.dependencies import Call, ForUser
from afterword.api.metrics import scrape
from afterword.core.errors import Unavailable
from afterword.db import jobs
from afterword.distilling import batches
from afterword.index import health as index_health
from afterword.inference import status as inference_status
from afterword.memory.lists import Source, count_by_kind, list_sources
from afterword.memory.writer import EXTRACT_JOB
from afterword.schemas.replies import Page
from afterword.schemas.reports import JobGroup, Status
from afterword.schemas.requests import UserRequest
from afterword.skills.skill_rows import count_drafts

router = APIRouter(tags=["operate"])
upkeep_router = APIRouter(tags=["operate"], route_class=JsonRoute)


class Health(BaseModel):
    service: str = "afterword"
    version: str = __version__
    status: str
    retrieval_mode: str


class Retried(BaseModel):
    parked: int
    waiting: int


@router.get("/health/live")
async def live(call: Call) -> Health:
    """Answers 200 while the process runs."""
    return Health(status="ok", retrieval_mode=call.models.retrieval_mode)


@router.get("/health/ready")
async def ready(call: Call) -> Health:
    """Answers 200 while the database is reachable, and otherwise 503."""
    await call.database.ping()
    return await live(call)


@router.get("/health")
async def health(call: Call) -> Health:
    """Always answers 200, and names the service. `status` is `degraded` without the database."""
    try:
        return await ready(call)
    except Unavailable:
        return Health(status="degraded", retrieval_mode=call.models.retrieval_mode)


@router.get("/api/status")
async def status(call: Call, query: ForUser) -> Status:
    """Returns the user's counts and jobs, and the state of the models and the worker."""
    user_id = call.scope(query).user_id
    async with call.database.connection() as db:
        pending, failed = await jobs.backlog(db, user_id)
        memories = await count_by_kind(db, user_id)
        groups = await jobs.waiting(db, user_id)
        has_worker = await jobs.has_worker(db)
        llm = await inference_status.llm_state(db, call.models)
        distil = await batches.state(db, call.settings, call.scope(query))
        drafts = await count_drafts(db, user_id)
    return Status(
        pending_jobs=pending,
        failed_jobs=failed,
        memories=memories,
        retrieval_mode=call.models.retrieval_mode,
        configured_mode="hybrid" if call.settings.models else "lexical",
        jobs=[JobGroup(**group._asdict()) for group in groups],
        embedder=inference_status.embedder_state(call.models),
        reranker=inference_status.reranker_state(call.models),
        llm=llm,
        distil=distil,
        worker=has_worker,
        skill_drafts=drafts,
    )


@upkeep_router.post("/api/retry")
async def retry(call: Call, body: UserRequest) -> Retried:
    """Retries the parked jobs, and those that wait for a provider. The daily cap still applies."""
    call.models.release_providers()
    async with call.database.connection() as db:
        parked, waiting = await jobs.retry(db, call.scope(body).user_id)
    return Retried(parked=parked, waiting=waiting)


@upkeep_router.get("/api/sources")
async def sources(call: Call, query: ForUser) -> Page[Source]:
    """Lists each client that has sent turns, and when it last did."""
    async with call.database.connection() as db:
        return Page(results=await list_sources(db, call.scope(query).user_id))


@upkeep_router.get("/api/index")
async def index(call: Call, query: ForUser) -> index_health.Readiness:
    """Reports passages without vectors, and indexes that are missing."""
    user_id = call.scope(query).user_id
    async with call.database.connection() as db:
        model, width = await index_health.embedder_of(db, user_id, call.models)
        return await index_health.readiness(db, user_id, model, width)


@upkeep_router.post("/api/index/repair")
async def repair_index(call: Call, body: UserRequest) -> index_health.Readiness:
    """Builds the missing indexes, and queues the passages that have no vector."""
    user_id = call.scope(body).user_id
    async with call.database.connection() as db:
        model, width = await index_health.embedder_of(db, user_id, call.models)
        await jobs.enqueue(db, user_id, EXTRACT_JOB, await jobs.parked(db, user_id, EXTRACT_JOB))
    return await index_health.repair(call.database, user_id, model, width)


@router.get("/metrics", response_class=Response)
async def prometheus(call: Call) -> Response:
    """Returns the metrics of this server and its worker, in Prometheus's text format."""
    return Response(await scrape(call), media_type=CONTENT_TYPE_LATEST)
