"""The job that upgrades each memory that was stored before database revision 0009.

It redacts the memory again, gives a turn's texts to whoever wrote them, has today's rules read the
turn again, and makes the edits and pins of that time hold as today's do.
"""

import re
from collections.abc import Sequence
from datetime import UTC, datetime

from afterword.capture.turns import stored_parts
from afterword.core.scope import Scope
from afterword.db.connection import Connection, Database
from afterword.db.jobs import Job
from afterword.facts import edits, ledger, retirement, updates
from afterword.facts.projection import settle
from afterword.facts.statements import LedgerEntry
from afterword.inference.models import Models
from afterword.lifecycle import forget, secrets
from afterword.memory import episodes, writer

UPGRADE_JOB = "upgrade"
_BATCH = 50


async def upgrade_step(database: Database, models: Models, job: Job) -> bool:
    """Upgrades the job's memory and a batch of the user's waiting ones, in one transaction."""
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
        memory_ids = [job.memory_id, *(row[0] for row in taken)]
        await reinstate(db, scope, memory_ids)
        await secrets.redact_again(db, scope, memory_ids)
        await relabel(db, scope, memory_ids)
    return True


async def relabel(db: Connection, scope: Scope, memory_ids: Sequence[int]) -> None:
    """Gives the texts of stored turns to whoever wrote them. The caller holds the user's lock.

    The extractor then reads the turns again, and retires what it no longer finds. A turn that held
    only a notice goes, unless the user pinned or judged it.
    """
    user_id = scope.user_id
    if notices := await episodes.relabel(db, scope, memory_ids):
        untouched = await db.fetch(
            """
            SELECT id FROM memories m WHERE user_id = $1 AND id = ANY($2) AND pinned_at IS NULL
              AND NOT EXISTS (SELECT FROM feedback WHERE user_id = $1 AND memory_id = m.id)
            """,
            *(user_id, notices),
        )
        await forget.discard(db, scope, [row[0] for row in untouched])
    stated = await ledger.of_sources(db, user_id, memory_ids)
    if outdated := [entry for entry in stated if retirement.is_outdated(entry)]:
        await _drop_unsaid(db, scope, outdated)
        await writer.extract_later(db, user_id, list({e.statement.source_id for e in outdated}))


async def _drop_unsaid(db: Connection, scope: Scope, entries: list[LedgerEntry]) -> None:
    """Removes what was read from a wrapper or a notice, which is no part of any history now."""
    rows = await db.fetch(
        "SELECT memory_id, parts FROM episodes WHERE user_id = $1 AND memory_id = ANY($2)",
        *(scope.user_id, [entry.statement.source_id for entry in entries]),
    )
    said = {row[0]: _words(" ".join(part.text for part in stored_parts(row[1]))) for row in rows}
    unsaid = [
        entry
        for entry in entries
        if entry.statement.source_id in said
        and not entry.statement.by_assistant
        and not _words(entry.statement.sentence) <= said[entry.statement.source_id]
    ]
    kept = await retirement.cherished(db, scope.user_id, [entry.memory_id or 0 for entry in unsaid])
    await updates.swap(db, scope, [entry for entry in unsaid if entry.memory_id not in kept], [])


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.replace("**", "")))


async def reinstate(db: Connection, scope: Scope, memory_ids: Sequence[int]) -> None:
    """Makes the edits and pins of revision 0008, or of a version 1 export, hold as today's do.

    The caller holds the user's lock.
    """
    user_id = scope.user_id
    # An edit left the turns' wording in a later, derived note, which its statement replaced by key.
    edited = await db.fetch(
        """
        SELECT note.id, array_agg(original.id), bool_or(was.body <> now.body)
        FROM memories note
        JOIN memories original ON (original.user_id, original.superseded_by) = ($1, note.id)
        JOIN notes now ON (now.user_id, now.memory_id) = ($1, note.id)
        JOIN notes was ON (was.user_id, was.memory_id) = ($1, original.id)
        WHERE note.user_id = $1 AND note.id = ANY($2) AND NOT note.derived
          AND original.derived AND original.inferred_end AND original.created_at > note.created_at
          AND EXISTS (
              SELECT FROM statements edit, statements stated
              WHERE (edit.user_id, edit.source_id) = ($1, note.id)
                AND (stated.user_id, stated.memory_id) = ($1, original.id)
                AND edit.body -> 'claim' -> 'replaces' @> to_jsonb(stated.key)
          )
        GROUP BY note.id
        """,
        *(user_id, memory_ids),
    )
    for note_id, originals, is_reworded in edited:
        await edits.overrule(db, scope, originals, note_id)
        if is_reworded:
            await edits.overrule_twins(db, scope, note_id)
    ended = await db.fetch(
        """
        SELECT id FROM memories
        WHERE user_id = $1 AND id = ANY($2) AND pinned_at IS NOT NULL AND inferred_end
        """,
        *(user_id, memory_ids),
    )
    if ended:
        await settle(db, scope, await ledger.of_memories(db, user_id, [row[0] for row in ended]))
