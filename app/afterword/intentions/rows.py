"""Reads and writes the rows of intentions and cues.

A writer locks the intention's row before any of its cues.
"""

from collections.abc import Sequence
from datetime import datetime

from afterword.core.errors import NotFound, blaming
from afterword.core.ids import loop_id
from afterword.core.scope import Scope
from afterword.db.connection import Connection
from afterword.intentions.cues import Cue
from afterword.intentions.states import Stored, StoredCue
from afterword.memory import project_names
from afterword.memory.reach import Reach


def parse_id(text: str, field: str = "id") -> str:
    with blaming(field):
        return loop_id(text)


async def select(db: Connection, user_id: str, condition: str, *arguments: object) -> list[Stored]:
    """The newest first. `condition` is SQL on `intentions i`, and its values start at `$2`."""
    rows = await db.fetch(
        f"""
        SELECT i.id, i.project_id,
               (SELECT name FROM projects WHERE user_id = $1 AND id = i.project_id) AS project,
               i.name, i.text, i.steps, i.directory, i.created_at, i.expires_at, i.fired_at,
               i.raised_at, i.ending, i.ended_at, i.commit
        FROM intentions i WHERE i.user_id = $1 AND {condition} ORDER BY i.created_at DESC, i.id
        """,
        *(user_id, *arguments),
    )
    cues = await _cues(db, user_id, [row["id"] for row in rows]) if rows else {}
    return [Stored(**dict(row), cues=cues[row["id"]]) for row in rows]


async def unended(db: Connection, user_id: str, project_ids: Sequence[int] | None) -> list[Stored]:
    """Those that are past their expiry too, until a session's start has ended them."""
    chosen = "ending IS NULL AND (project_id = ANY($2) OR $2 IS NULL)"
    return await select(db, user_id, chosen, project_ids)


async def by_id(db: Connection, user_id: str, intention_id: str) -> Stored | None:
    return next(iter(await select(db, user_id, "i.id = $2", intention_id)), None)


async def one(db: Connection, user_id: str, given: str, field: str = "id") -> Stored:
    if found := await by_id(db, user_id, wanted := parse_id(given, field)):
        return found
    raise NotFound(f"{field}: there is no loop or script {wanted}")


async def lock(db: Connection, user_id: str, intention_id: str) -> None:
    """For the rest of the transaction."""
    query = "SELECT FROM intentions WHERE user_id = $1 AND id = $2 FOR UPDATE"
    await db.execute(query, user_id, intention_id)


async def locked(db: Connection, user_id: str, given: str, field: str = "id") -> Stored:
    await lock(db, user_id, parse_id(given, field))
    return await one(db, user_id, given, field)


async def add_cues(db: Connection, scope: Scope, intention: Stored, cues: Sequence[Cue]) -> bool:
    """Those that it lacks. Says whether there were any."""
    known = {own.cue for own in intention.cues}
    new = [cue for cue in dict.fromkeys(cues) if cue not in known]
    await db.executemany(
        """
        INSERT INTO cues (user_id, intention_id, kind, value, since, due_at)
        VALUES ($1, $2, $3, $4, $5, $6)
        """,
        [(scope.user_id, intention.id, *cue, scope.now, _due_at(cue)) for cue in new],
    )
    if new:
        await db.execute(
            "UPDATE intentions SET fired_at = NULL WHERE user_id = $1 AND id = $2",
            *(scope.user_id, intention.id),
        )
    return bool(new)


async def end(db: Connection, scope: Scope, intention_id: str, ending: str) -> None:
    """Its cues are cancelled."""
    arguments = (scope.user_id, intention_id)
    await db.execute(
        """
        UPDATE intentions SET ending = $3, ended_at = $4, raised_at = NULL
        WHERE user_id = $1 AND id = $2
        """,
        *(*arguments, ending, scope.now),
    )
    await db.execute(
        """
        WITH spent AS (DELETE FROM firings WHERE user_id = $1 AND intention_id = $2)
        UPDATE cues SET live = false WHERE user_id = $1 AND intention_id = $2 AND live
        """,
        *arguments,
    )


async def reached(db: Connection, user_id: str, reach: Reach) -> list[str]:
    found = await select(db, user_id, "true")
    return [own.id for own in found if reach.takes(own.project_id, own.texts())]


async def erase(db: Connection, user_id: str, ids: Sequence[str]) -> None:
    await db.execute("DELETE FROM intentions WHERE user_id = $1 AND id = ANY($2)", user_id, ids)


async def roots(db: Connection, scope: Scope, project_ids: Sequence[int] | None) -> list[str]:
    """Where the project may start: as the client says, and else as was seen before.

    A folder that a turn ran in may be a subfolder, so of those the shortest comes first.
    """
    given = [
        name for name in project_names.by_strength(scope.project) if project_names.is_path(name)
    ]
    rows = await db.fetch(
        """
        SELECT alias FROM project_aliases
        WHERE user_id = $1 AND (project_id = ANY($2) OR $2 IS NULL)
        """,
        *(scope.user_id, project_ids),
    )
    seen = sorted((row[0] for row in rows if project_names.is_path(row[0])), key=len)
    given.sort(key=len, reverse=True)
    # A path alone may be any folder of the project.
    return [*given, *seen] if len(given) < len(scope.project) else [*seen, *given]


def _due_at(cue: Cue) -> datetime | None:
    return datetime.fromisoformat(cue.value) if cue.kind == "time" else None


async def _cues(db: Connection, user_id: str, ids: Sequence[str]) -> dict[str, list[StoredCue]]:
    cues: dict[str, list[StoredCue]] = {own: [] for own in ids}
    for owner, number, kind, value, *state in await db.fetch(
        """
        SELECT intention_id, id, kind, value, live, since, due_at, fired_at FROM cues
        WHERE user_id = $1 AND intention_id = ANY($2) ORDER BY id
        """,
        *(user_id, ids),
    ):
        cues[owner].append(StoredCue(number, Cue(kind, value), *state))
    return cues
