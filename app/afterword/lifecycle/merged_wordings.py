"""The words that an LLM moved from one note into another. Callers hold the user's lock."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

from afterword.core.scope import Scope
from afterword.db.connection import Connection
from afterword.facts import derived_memories, ledger, updates
from afterword.memory import note_rows


async def write(db: Connection, scope: Scope, folded: int, into: int, body: str) -> bool:
    """Says whether that changed the note."""
    note = await note_rows.by_id(db, scope.user_id, into)
    if note is None or note.wording.body == body:
        return False
    await db.execute(
        "INSERT INTO merged_wordings VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING",
        *(scope.user_id, folded, into, _digest(note.wording.body), _digest(body)),
    )
    reworded = replace(note, wording=replace(note.wording, body=body))
    await note_rows.save(db, scope, reworded, {}, is_new=False)
    return True


async def written_into(db: Connection, user_id: str, folded: Sequence[int]) -> list[str]:
    """The ids of the other notes that got these notes' words."""
    found = await db.fetch(
        """
        SELECT DISTINCT 'n:' || into_id FROM merged_wordings
        WHERE user_id = $1 AND memory_id = ANY($2) AND into_id <> ALL($2)
        """,
        *(user_id, folded),
    )
    return [row[0] for row in found]


async def take_back(db: Connection, scope: Scope, folded: Sequence[int]) -> bool:
    """Removes every wording that an LLM made of these notes, or of such a wording.

    A text that the user has edited since is theirs, and stays. Says whether a note's text changed.
    """
    user_id, changed = scope.user_id, False
    while found := await db.fetch(
        """
        DELETE FROM merged_wordings WHERE user_id = $1 AND memory_id = ANY($2)
        RETURNING into_id, after
        """,
        *(user_id, folded),
    ):
        folded = list({into for into, _ in found})
        for into in folded:
            made = {after for own, after in found if own == into}
            changed |= await _purge(db, scope, into, await _with_later(db, user_id, into, made))
    return changed


async def _with_later(db: Connection, user_id: str, into: int, made: set[bytes]) -> set[bytes]:
    while later := await db.fetch(
        """
        DELETE FROM merged_wordings WHERE user_id = $1 AND into_id = $2 AND before = ANY($3)
        RETURNING after
        """,
        *(user_id, into, list(made)),
    ):
        made = made.union(row[0] for row in later)
    return made


async def _purge(db: Connection, scope: Scope, into: int, made: set[bytes]) -> bool:
    user_id = scope.user_id
    note = await note_rows.by_id(db, user_id, into)
    revisions = await db.fetch(
        """
        SELECT body FROM note_revisions WHERE user_id = $1 AND memory_id = $2 ORDER BY revision DESC
        """,
        *(user_id, into),
    )
    earlier = next((body for (body,) in revisions if _digest(body) not in made), None)
    if not earlier or note is None:
        return False
    if reverts := _digest(note.wording.body) in made:
        await updates.swap(db, scope, await ledger.of_sources(db, user_id, [into]), [])
        await derived_memories.set_mentions(db, user_id, {into: []})
        restored = replace(note, wording=replace(note.wording, body=earlier))
        await note_rows.save(db, scope, restored, {}, is_new=False)
    bodies = [note.wording.body, *(body for (body,) in revisions)]
    going = [body for body in bodies if _digest(body) in made]
    await note_rows.drop_wordings(db, user_id, into, going)
    return reverts


def _digest(body: str) -> bytes:
    return hashlib.sha256(body.encode()).digest()
