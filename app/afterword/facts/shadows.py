"""Finds the global facts and notes that a project's own contradict or repeat, and so hide."""

from collections.abc import Collection
from dataclasses import replace

from afterword.db.connection import Connection
from afterword.facts import ledger
from afterword.facts.periods import contradicts
from afterword.index.selection import GLOBAL, Selection


async def shadowed(
    db: Connection, selection: Selection, kind: str | None = None, among: Collection[int] = ()
) -> list[int]:
    """Returns the hidden global memories of a kind, or of those `among`. A pin is never hidden."""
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
    in_project = [replace(entry, project_id=project) for entry in general for project in projects]
    rivals = await ledger.aiming_at(db, user_id, in_project, earlier_too=True)
    rivals += await ledger.of_keys(db, user_id, in_project)
    rows = await db.fetch(
        """
        SELECT id FROM memories WHERE user_id = $1 AND id = ANY($2) AND superseded_by IS NULL
        AND at <= coalesce($3::timestamptz, 'infinity')
        """,
        *(user_id, [entry.memory_id for entry in rivals], selection.as_of),
    )
    holding = {row[0] for row in rows}
    rivals = [entry for entry in rivals if entry.memory_id in holding and entry.statement.from_user]
    return [
        entry.memory_id
        for entry in general
        if entry.memory_id
        and any(rival.key == entry.key or contradicts(rival, entry) for rival in rivals)
    ]
