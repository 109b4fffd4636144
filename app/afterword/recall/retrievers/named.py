"""Finds what a query names outright: a memory by its id, or a session's turns by the session's."""

from contextlib import suppress

from afterword.core.ids import MemoryId
from afterword.db.connection import Connection


async def retrieve(db: Connection, user_id: str, query: str, most: int) -> list[int]:
    """A session gives its latest turns, the last one first."""
    name, *other_words = query.split() or [""]
    if other_words:
        return []
    with suppress(ValueError):
        kind, number = MemoryId.parse(name, full=True)
        rows = await db.fetch(
            "SELECT id FROM memories WHERE (user_id, id, kind) = ($1, $2, $3)",
            user_id,
            number,
            kind,
        )
        return [row[0] for row in rows]
    # A session that a program called "notes" must not take over the search for that word.
    if name.isalpha():
        return []
    rows = await db.fetch(
        """
        SELECT id FROM memories WHERE user_id = $1 AND session_id = $2 AND kind = 'episode'
        ORDER BY at DESC, id DESC LIMIT $3
        """,
        *(user_id, name, most),
    )
    return [row[0] for row in rows]
