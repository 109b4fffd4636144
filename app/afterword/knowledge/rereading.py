"""Has the LLM read turns that were stored before it was chosen."""

from dataclasses import replace

from pydantic import BaseModel

from afterword.core.chunking import chunks_in
from afterword.core.errors import Conflict
from afterword.core.scope import Scope
from afterword.db import jobs
from afterword.db.connection import Database, Params
from afterword.knowledge.upkeep import READ_JOB
from afterword.memory import projects
from afterword.memory.filters import Filter


class ExtractRequest(Filter):
    dry_run: bool = False


class Queued(BaseModel):
    turns: int
    calls: int
    """One a chunk. The judge's calls come on top."""
    dry_run: bool


async def queue(
    database: Database, scope: Scope, request: ExtractRequest, *, has_llm: bool
) -> Queued:
    if not has_llm:
        raise Conflict("No LLM is chosen, and the local extractor reads every turn by itself.")
    async with database.writing(scope.user_id) as db:
        project_ids, _ = await projects.for_reading(db, scope, to_change=True)
        param = Params()
        chosen = replace(request.selection(scope, project_ids), kinds=("episode",)).memories(param)
        sessions = await db.fetch(
            f"""
            SELECT array_agg(m.id) FROM memories m WHERE {chosen} AND EXISTS (
                SELECT FROM episodes
                WHERE user_id = m.user_id AND memory_id = m.id AND read_by_llm IS NOT TRUE
            ) GROUP BY m.session_id
            """,
            *param,
        )
        turns = [number for (own,) in sessions for number in own]
        if not request.dry_run:
            await jobs.enqueue(db, scope.user_id, READ_JOB, turns)
    calls = sum(chunks_in(len(own)) for (own,) in sessions)
    return Queued(turns=len(turns), calls=calls, dry_run=request.dry_run)
