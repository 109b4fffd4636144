"""Refuses a change to a note that is no longer as its caller read it."""

from afterword.core.errors import Conflict
from afterword.core.ids import number_in
from afterword.db.connection import Connection
from afterword.memory import records
from afterword.schemas.memories import Note


async def require_revision(
    db: Connection, user_id: str, memory_id: str, revision: int | None
) -> None:
    """The caller holds the user's lock. Without a `revision`, any state will do."""
    if revision is None:
        return
    note = await records.get(db, user_id, memory_id)
    if not isinstance(note, Note):
        raise Conflict(f"{note.id} is not a note, and only a note has revisions.")
    # Another note's revision may have the same number.
    if note.number != number_in(memory_id):
        raise Conflict(f"{memory_id} was found to repeat {note.id}. Read and change that one.")
    if note.revision != revision:
        raise Conflict(
            f"{note.id} has changed since revision {revision}, and is at {note.revision}. "
            "Read it again."
        )
