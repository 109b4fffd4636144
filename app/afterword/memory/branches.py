"""Finds the git branches that turns were on, by a part of the name."""

from afterword.db.connection import Connection, Params
from afterword.index.selection import Selection

_MOST_NAMED = 5


async def named_like(db: Connection, selection: Selection, part: str) -> list[str]:
    param = Params()
    rows = await db.fetch(
        f"""
        SELECT DISTINCT e.branch
        FROM memories m JOIN episodes e ON (e.user_id, e.memory_id) = (m.user_id, m.id)
        WHERE {selection.scope(param, "m")} AND strpos(lower(e.branch), lower({param(part)})) > 0
        ORDER BY 1
        """,
        *param,
    )
    return [row[0] for row in rows]


async def hint_for(db: Connection, selection: Selection, branch: str) -> str | None:
    """Says so if no turn is on the branch, since an empty reply would seem to mean much more."""
    if branch in (names := await named_like(db, selection, branch)):
        return None
    like = f" These have that in their names: {', '.join(names[:_MOST_NAMED])}." if names else ""
    return f"No turn is on a branch of exactly this name.{like}"
