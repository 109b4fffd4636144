"""A project's own facts and notes stand in for global ones that they contradict or repeat."""

from collections.abc import Collection
from dataclasses import replace

from afterword.db.connection import Connection
from afterword.facts import ledger
from afterword.facts.periods import contradicts
from afterword.index.selection import GLOBAL, Selection


async def shadowed(
    db: Connection, selection: Selection, kind: str | None = None, among: Collection[int] = ()
) -> list[int]:
    """Of the global memories of a kind, or of those `among`. A pinned one is never hidden."""
    user_id, projects = selection.user_id, set(selection.project_ids or ()) - {GLOBAL}
    if not projects or not (kind or among):
        return []
    chosen = "kind = $2" if kind else "id = ANY($2) AND kind IN ('fact', 'note')"
    general = await ledger.select(
        db,
        user_id,
        f"""AND s.memory_id = ANY(ARRAY(
            SELECT id FROM memories
            WHERE user_id = $1 AND project_id = {GLOBAL} AND {chosen} AND superseded_by IS NULL
              AND pinned_at IS NULL
        ))""",
        kind or list(among),
    )
    if not general:
        return []
    here = [replace(own, project_id=project) for own in general for project in projects]
    rivals = await ledger.aiming_at(db, user_id, here, earlier_too=True)
    rivals += await ledger.of_keys(db, user_id, here)
    rows = await db.fetch(
        """
        SELECT id FROM memories WHERE user_id = $1 AND id = ANY($2) AND superseded_by IS NULL
        AND at <= coalesce($3::timestamptz, 'infinity')
        """,
        *(user_id, [own.memory_id for own in rivals], selection.as_of),
    )
    holding = {row[0] for row in rows}
    rivals = [own for own in rivals if own.memory_id in holding and own.statement.from_user]
    return [
        own.memory_id
        for own in general
        if own.memory_id and any(r.key == own.key or contradicts(r, own) for r in rivals)
    ]
