"""Finds the note that holds in another's place, so that a correction keeps its trigger."""

from collections.abc import Collection, Iterable

from afterword.core.ids import MemoryId, number_in
from afterword.db.connection import Connection
from afterword.index.selection import Selection
from afterword.memory.records import note_text
from afterword.schemas.recall import Result

_MOST_HEIRS = 20


async def in_place_of(db: Connection, selection: Selection, note_id: int) -> Result | None:
    """Returns the note itself or its last heir, if that is in the selection's scope and time."""
    for _ in range(_MOST_HEIRS):
        row = await db.fetchrow(
            """
            SELECT m.at, m.tags, m.memory_type, m.session_id, p.name AS project, n.hook, n.body,
                   (m.project_id = ANY($4) AND m.at <= coalesce($3, m.at)) IS NOT FALSE AS is_in,
                   coalesce(
                       CASE WHEN m.superseded_at <= $3 OR $3 IS NULL THEN m.superseded_by END,
                       m.merged_into
                   ) AS heir
            FROM memories m JOIN notes n ON (n.user_id, n.memory_id) = (m.user_id, m.id)
            LEFT JOIN projects p ON (p.user_id, p.id) = (m.user_id, m.project_id)
            WHERE m.user_id = $1 AND m.id = $2
            """,
            *(selection.user_id, note_id, selection.as_of, selection.project_ids),
        )
        if row is None or row["heir"] is None:
            break
        note_id = row["heir"]
    if row is None or row["heir"] is not None or not row["is_in"]:
        return None
    return Result(
        id=str(MemoryId("note", note_id)),
        kind="note",
        text=note_text(row["hook"], row["body"]),
        role="mixed",
        turn_id=None,
        score=0,
        counterpart=None,
        **{name: row[name] for name in ("at", "tags", "memory_type", "session_id", "project")},
    )


async def new_to(
    db: Connection,
    selection: Selection,
    note_ids: Iterable[int],
    session_id: str | None,
    given: Collection[str],
) -> list[Result]:
    """Returns the current notes, less those that the session was given or that were said in it."""
    found: dict[str, Result] = {}
    for note_id in note_ids:
        note = await in_place_of(db, selection, note_id)
        if not note or note.id in given or (session_id and note.session_id == session_id):
            continue
        is_its_own = await db.fetchval(
            """
            SELECT EXISTS (
                SELECT FROM statements s
                JOIN memories turn ON (turn.user_id, turn.id) = (s.user_id, s.source_id)
                WHERE s.user_id = $1 AND s.memory_id = $2 AND turn.session_id = $3
                  AND (turn.at > $4) IS NOT TRUE
            )
            """,
            *(selection.user_id, number_in(note.id), session_id, selection.as_of),
        )
        if not is_its_own:
            found[note.id] = note
    return list(found.values())
