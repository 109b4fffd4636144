"""Folds stored notes or entries that say the same into one. Every id and every wording stays."""

from collections.abc import Sequence
from dataclasses import replace

from afterword.core.scope import Scope
from afterword.db.connection import Connection
from afterword.memory import note_rows, writer
from afterword.memory.importance import DEFAULT_TYPE
from afterword.memory.note_rows import NoteState
from afterword.strength import counters, links


async def up_to_date(db: Connection, user_id: str, memory_ids: list[int]) -> list[int]:
    """Leaves out the memories that changed since they were read, and may now say something else."""
    if len(memory_ids) == 1:
        return memory_ids
    waiting = await db.fetch(
        """
        SELECT memory_id FROM jobs
        WHERE user_id = $1 AND memory_id = ANY($2) AND kind = $3 AND lease IS NULL
        """,
        *(user_id, memory_ids, writer.EXTRACT_JOB),
    )
    changed = {row[0] for row in waiting}
    return [memory_id for memory_id in memory_ids if memory_id not in changed] or memory_ids[-1:]


async def fold(db: Connection, scope: Scope, memory_ids: Sequence[int]) -> int:
    """Folds these memories, given the earliest said first. Returns the oldest id, which stays."""
    user_id, kept = scope.user_id, min(memory_ids)
    if len(memory_ids) == 1:
        return kept
    found = [await note_rows.by_id(db, user_id, memory_id) for memory_id in memory_ids]
    if notes := list(filter(None, found)):
        await _fold_notes(db, scope, notes, kept)
    for former in set(memory_ids) - {kept}:
        await writer.inherit_labels(db, user_id, former, kept)
        await db.execute(
            """
            UPDATE statements SET source_id = $3, memory_id = $3
            WHERE user_id = $1 AND source_id = $2
            """,
            *(user_id, former, kept),
        )
        await db.execute(
            """
            UPDATE statements SET context_ids = array_replace(context_ids, $2, $3)
            WHERE user_id = $1 COLLATE "C" AND context_ids @> ARRAY[$2::bigint]
            """,
            *(user_id, former, kept),
        )
        await links.prune(db, scope, [former, kept])
        await redirect(db, user_id, former, kept)
        await writer.erase(db, user_id, [former])
    return kept


async def redirect(db: Connection, user_id: str, former: int, heir: int) -> None:
    """Points at `heir` whatever points at `former`, which is about to go."""
    await db.execute(
        """
        WITH ids AS (UPDATE former_ids SET memory_id = $3 WHERE user_id = $1 AND memory_id = $2),
        stated AS (UPDATE statements SET memory_id = $3 WHERE user_id = $1 AND memory_id = $2),
        judged AS (UPDATE feedback SET memory_id = $3 WHERE user_id = $1 AND memory_id = $2),
        named AS (UPDATE turn_identities SET memory_id = $3 WHERE user_id = $1 AND memory_id = $2),
        reworded AS (
            INSERT INTO merged_wordings
            SELECT user_id, memory_id, $3, before, after FROM merged_wordings
            WHERE user_id = $1 AND into_id = $2 AND memory_id <> $3 ON CONFLICT DO NOTHING
        ),
        cited AS (
            INSERT INTO fragment_links
            SELECT user_id, memory_id, relation, $3 FROM fragment_links
            WHERE user_id = $1 AND target_id = $2 ON CONFLICT DO NOTHING
        )
        INSERT INTO former_ids (user_id, former_id, memory_id) VALUES ($1, $2, $3)
        """,
        *(user_id, former, heir),
    )
    await writer.redirect(db, user_id, former, heir)
    await counters.inherit(db, user_id, former, heir)
    await links.inherit(db, user_id, former, heir)


async def _fold_notes(db: Connection, scope: Scope, notes: list[NoteState], kept: int) -> None:
    """Makes the latest wording the kept note's, and each of the others a revision."""
    note = next(state for state in notes if state.id == kept)
    others = [other for other in notes if other.id != kept]
    await note_rows.take_revisions(db, scope.user_id, kept, [other.id for other in others])
    for other in others if notes[-1].id != kept else [*others, notes[-1]]:
        hook = other.wording.own_hook or note.wording.own_hook
        has_type = other.memory_type != DEFAULT_TYPE
        note = replace(
            note,
            wording=replace(other.wording, own_hook=hook),
            type=note.type if other.type == "project" else other.type,
            memory_type=other.memory_type if has_type else note.memory_type,
            tags=list(dict.fromkeys(note.tags + other.tags)),
            at=other.at,
        )
        await note_rows.save(db, scope, note, {}, is_new=False, to_read=False)
