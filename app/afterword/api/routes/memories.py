"""Routes that write: turns, notes, feedback, and merges of projects."""

from fastapi import APIRouter

from afterword.api.bodies import JsonRoute, TranscriptRoute
from afterword.api.dependencies import Call
from afterword.facts import notes
from afterword.facts.forget import settle_project
from afterword.memory import feedback, ingest, projects
from afterword.schemas.turns import IngestRequest
from afterword.schemas.writes import Ingested, Recorded, Remembered

router = APIRouter(tags=["write"], route_class=JsonRoute)
transcripts = APIRouter(tags=["write"], route_class=TranscriptRoute)


@transcripts.post("/ingest")
@transcripts.post("/api/ingest")
async def ingest_turns(call: Call, body: IngestRequest) -> Ingested:
    """Stores turns, or a client's records. The body may also be a transcript file as it is."""
    return await ingest.ingest(call.database, call.scope(body), body)


@router.post("/api/remember")
async def remember(call: Call, body: notes.NewNote) -> Remembered:
    """Stores a note, and embeds it before the reply."""
    return await notes.remember(call.database, call.models.embedder, call.scope(body), body)


@router.post("/api/batch_remember")
async def batch_remember(call: Call, body: notes.NoteBatch) -> notes.RememberedBatch:
    """Stores several notes. An invalid one is skipped, and the others are stored."""
    return await notes.remember_batch(call.database, call.scope(body), body)


@router.put("/api/memory/{id}")
async def change_note(call: Call, id: str, body: notes.NoteEdit) -> Remembered:
    """Changes the given fields of a note, and keeps its old revision."""
    return await notes.change(call.database, call.models.embedder, call.scope(body), id, body)


@router.post("/api/reinforce")
async def reinforce(call: Call, body: feedback.Feedback) -> Recorded:
    """Strengthens the memories that helped, and weakens those that misled."""
    return await feedback.record(call.database, call.scope(body), body)


@router.post("/api/projects/merge")
async def merge_projects(call: Call, body: projects.MergeRequest) -> projects.Merged:
    """Moves one project's memories and names into another, for good."""
    return await projects.merge(call.database, call.scope(body), body, settle_project)
