"""The worker's jobs that summarise a session, and that have the LLM rewrite a summary."""

from datetime import UTC, datetime

from afterword.core.ids import number_in
from afterword.db.connection import Database
from afterword.db.jobs import Job
from afterword.inference.models import Models
from afterword.memory import bodies, level_texts, records
from afterword.schemas.memories import AnyMemory, Summary
from afterword.summaries import consolidation, summariser


async def condense_step(database: Database, models: Models, job: Job) -> bool:
    scope = models.settings.scope(job.user_id, datetime.now(UTC))
    await consolidation.condense(database, scope, job.memory_id, has_llm=models.llm is not None)
    return True


async def summarise_step(database: Database, models: Models, job: Job) -> bool:
    if models.llm is None:
        return True
    user_id, memory_id = job.user_id, job.memory_id
    async with database.connection() as db:
        read = await records.load(db, user_id, [memory_id])
        turns = await records.load(db, user_id, _sources(read))
    if not read:
        return True
    most = summariser.SESSION_CHARS if turns else summariser.CHARS["L1"]
    texts = await summariser.written_by_llm(database, models.llm, user_id, turns or read, most)
    async with database.writing(user_id) as db:
        now = await records.load(db, user_id, [memory_id])
        if [memory.updated_at for memory in now] != [read[0].updated_at]:
            return False
        if turns:
            await bodies.reword_summary(db, user_id, memory_id, texts.pop("L1"))
        await level_texts.store(db, user_id, memory_id, texts, given=False)
    return True


def _sources(memories: list[AnyMemory]) -> list[int]:
    summaries = (memory for memory in memories if isinstance(memory, Summary))
    return [number_in(source) for summary in summaries for source in summary.sources]
