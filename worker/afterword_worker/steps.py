"""What each kind of job does."""

from collections.abc import Awaitable, Callable

from afterword.condensing.steps import condense_step, summarise_step
from afterword.condensing.summariser import SUMMARY_JOB
from afterword.condensing.summary_rows import CONDENSE_JOB
from afterword.db.connection import Database
from afterword.db.jobs import Job
from afterword.index.backfill import embed_step
from afterword.index.vectors import EMBED_JOB
from afterword.inference.models import Models
from afterword.knowledge.steps import extract_step, read_step
from afterword.knowledge.upkeep import READ_JOB
from afterword.lifecycle.upgrade.job import UPGRADE_JOB, upgrade_step
from afterword.memory.rows import EXTRACT_JOB

Step = Callable[[Database, Models, Job], Awaitable[bool]]
"""Does a share of a job, and says whether that completed it. It may raise `Later` or `Hopeless`."""


async def _embed(database: Database, models: Models, job: Job) -> bool:
    return await embed_step(database, await models.wait_for_embedder(), job)


QUICK: dict[str, Step] = {
    UPGRADE_JOB: upgrade_step,
    EMBED_JOB: _embed,
    EXTRACT_JOB: extract_step,
    CONDENSE_JOB: condense_step,
}
"""Steps of about a second. The kinds take turns."""
SLOW: dict[str, Step] = {READ_JOB: read_step, SUMMARY_JOB: summarise_step}
"""Steps that call the LLM. They run beside the others. Without an LLM they only end the job."""
