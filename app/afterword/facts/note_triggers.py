"""Reads the triggers that readers gave their items. They are kept in the items' statements."""

from pydantic import TypeAdapter

from afterword.db.connection import Connection, Params
from afterword.index.selection import Selection
from afterword.schemas.distilling import Trigger

# An index has this very condition.
_HAS_TRIGGERS = "s.body #> '{triggers,0}' IS NOT NULL"
_TRIGGERS = TypeAdapter(list[Trigger])
STAMP = f"SELECT concat_ws(' ', count(*), sum(id)) FROM statements s WHERE {_HAS_TRIGGERS}"
"""SQL for a text that changes with any user's triggers."""
SAYS_WHEN = "jsonb_typeof(s.body -> 'triggers') = 'array'"
"""SQL that is true if `statements s` says when its note is needed, if only that it never is."""


async def by_note(db: Connection, selection: Selection) -> dict[int, list[Trigger]]:
    """Returns the first triggers that each note was given, as it keeps its first wording.

    A note that the user has corrected is among them, and stands for its correction.
    """
    param = Params()
    moment = f"coalesce({param(selection.as_of)}::timestamptz, 'infinity')"
    rows = await db.fetch(
        f"""
        SELECT DISTINCT ON (s.memory_id) s.memory_id, s.body -> 'triggers' FROM statements s
        WHERE {selection.scope(param, "s")} AND {_HAS_TRIGGERS} AND s.kind = 'note'
          AND s.memory_id IS NOT NULL AND s.at <= {moment} AND (s.ended_at <= {moment}) IS NOT TRUE
        ORDER BY s.memory_id, s.at, s.id
        """,
        *param,
    )
    return {note_id: _TRIGGERS.validate_json(triggers) for note_id, triggers in rows}


async def weighed(db: Connection, user_id: str, note_ids: list[int]) -> set[int]:
    query = f"""
        SELECT m.id FROM memories m
        JOIN statements s ON (s.user_id, s.memory_id) = (m.user_id, m.id)
        WHERE m.user_id = $1 AND m.id = ANY($2) AND m.derived AND {SAYS_WHEN}
    """
    return {row[0] for row in await db.fetch(query, user_id, note_ids)}
