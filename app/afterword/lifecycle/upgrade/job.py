"""The worker's job for each memory that was stored before the migration to revision 0009."""

from datetime import UTC, datetime

from afterword.db.connection import Database
from afterword.db.jobs import Job
from afterword.inference.models import Models
from afterword.lifecycle.upgrade import decisions, secrets

UPGRADE_JOB = "upgrade"
_BATCH = 50


async def upgrade_step(database: Database, models: Models, job: Job) -> bool:
    """It takes some of the user's other waiting memories along, in one transaction."""
    scope = models.settings.scope(job.user_id, datetime.now(UTC))
    async with database.writing(job.user_id) as db:
        # After a failure each goes alone, so that one bad memory holds up no other.
        taken = await db.fetch(
            """
            DELETE FROM jobs WHERE user_id = $1 AND kind = $2 AND memory_id = ANY(ARRAY(
                SELECT memory_id FROM jobs
                WHERE user_id = $1 AND kind = $2 AND memory_id < $3 AND attempts = 0
                ORDER BY memory_id DESC LIMIT $4
            )) RETURNING memory_id
            """,
            *(job.user_id, job.kind, job.memory_id, _BATCH if job.attempts == 1 else 0),
        )
        numbers = [job.memory_id, *(row[0] for row in taken)]
        await decisions.reinstate(db, scope, numbers)
        await secrets.redact_again(db, scope, numbers)
    return True
