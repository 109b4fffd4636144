"""Reads and writes intentions and their cues, and computes their state at a given time.

Nothing runs when a cue comes due, so downtime misses none and two workers double none. A writer
locks the intention's row before any of its cues.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal, NamedTuple

from afterword.core.errors import NotFound, blaming
from afterword.core.ids import loop_id
from afterword.core.scope import Scope
from afterword.db.connection import Connection
from afterword.intentions import cues
from afterword.intentions.cues import Cue
from afterword.memory import project_names, projects
from afterword.memory.filters import Reach
from afterword.schemas.intentions import CueState, CueStatus, Intention, IntentionStatus
from afterword.strength.decay import retention


class StoredCue(NamedTuple):
    id: int
    cue: Cue
    live: bool
    since: datetime
    due_at: datetime | None
    fired_at: datetime | None

    def next_at(self, scope: Scope) -> datetime | None:
        """Returns when the cue next fires. That time is in the past while the cue is due."""
        if self.live and self.cue.kind == "cron":
            return cues.next_tick(self.cue.value, self.since, scope.zone)
        return self.due_at if self.live else None

    def is_due(self, scope: Scope) -> bool:
        # An event that has happened stays due, even if the clock is set back.
        has_happened = self.live and self.cue.kind in cues.EVENT_KINDS and self.due_at
        return bool(has_happened or ((at := self.next_at(scope)) and at <= scope.now))


@dataclass(frozen=True)
class StoredIntention:
    id: str
    project_id: int
    project: str | None
    name: str | None
    text: str
    steps: Sequence[str]
    directory: str | None
    created_at: datetime
    expires_at: datetime | None
    fired_at: datetime | None
    raised_at: datetime | None
    ending: Literal["closed", "expired"] | None
    ended_at: datetime | None
    commit: str | None
    cues: Sequence[StoredCue]

    def texts(self) -> list[str]:
        named = filter(None, (self.name, self.directory))
        return [self.text, *self.steps, *named, *(cue.cue.value for cue in self.cues)]

    def is_open(self, now: datetime) -> bool:
        return not (self.ending or (self.expires_at and self.expires_at <= now))

    def status(self, now: datetime) -> IntentionStatus:
        """A script, and a loop with a cron cue, stay armed."""
        if not self.is_open(now):
            return self.ending or "expired"
        recurs = self.name or any(cue.cue.kind == "cron" for cue in self.cues)
        return "fired" if self.fired_at and not recurs else "armed"

    def due_cues(self, scope: Scope) -> list[StoredCue]:
        return [cue for cue in self.cues if self.is_open(scope.now) and cue.is_due(scope)]

    def due_since(self, scope: Scope) -> datetime | None:
        raised = self.raised_at if self.is_open(scope.now) else None
        times = (raised, *(cue.next_at(scope) for cue in self.due_cues(scope)))
        return min(filter(None, times), default=None)

    def salience(self, scope: Scope) -> int:
        """Returns 100 while the intention is armed or due, and decays from when it fired."""
        if not self.is_open(scope.now):
            return 0
        if self.fired_at and self.status(scope.now) == "fired" and not self.due_since(scope):
            return round(100 * retention(scope.now - self.fired_at, scope.half_life))
        return 100

    def status_of(self, cue: StoredCue, scope: Scope) -> CueStatus:
        if cue.live and self.is_open(scope.now):
            return "due" if cue.is_due(scope) else "armed"
        return "fired" if cue.cue.kind == "time" and cue.fired_at else "cancelled"


def parse_id(text: str, field: str = "id") -> str:
    with blaming(field):
        return loop_id(text)


async def select(
    db: Connection, user_id: str, condition: str, *arguments: object
) -> list[StoredIntention]:
    """Returns the `intentions i` that meet a SQL condition with values from $2, newest first."""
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
    return [StoredIntention(**dict(row), cues=cues[row["id"]]) for row in rows]


async def unended(
    db: Connection, user_id: str, project_ids: Sequence[int] | None
) -> list[StoredIntention]:
    """Returns the open intentions, and the expired ones that no session's start has ended yet."""
    chosen = "ending IS NULL AND (project_id = ANY($2) OR $2 IS NULL)"
    return await select(db, user_id, chosen, project_ids)


async def unended_at(
    db: Connection, user_id: str, project_ids: Sequence[int] | None, then: datetime
) -> list[StoredIntention]:
    """Returns the intentions that were unended at a past time, without what befell them later."""
    chosen = """
        i.created_at <= $3 AND (ending IS NULL OR ended_at > $3)
        AND (project_id = ANY($2) OR $2 IS NULL)
    """

    def by_then(at: datetime | None) -> datetime | None:
        return at if at and at <= then else None

    def as_then(cue: StoredCue) -> StoredCue:
        is_event = cue.cue.kind in cues.EVENT_KINDS
        return cue._replace(due_at=by_then(cue.due_at)) if is_event else cue

    return [
        replace(
            found,
            ending=None,
            ended_at=None,
            fired_at=by_then(found.fired_at),
            raised_at=by_then(found.raised_at),
            cues=[as_then(cue) for cue in found.cues],
        )
        for found in await select(db, user_id, chosen, project_ids, then)
    ]


async def by_id(db: Connection, user_id: str, intention_id: str) -> StoredIntention | None:
    return next(iter(await select(db, user_id, "i.id = $2", intention_id)), None)


async def one(db: Connection, user_id: str, given: str, field: str = "id") -> StoredIntention:
    if found := await by_id(db, user_id, wanted := parse_id(given, field)):
        return found
    raise NotFound(f"{field}: there is no loop or script {wanted}")


async def lock(db: Connection, user_id: str, intention_id: str) -> None:
    """Locks the intention's row for the rest of the transaction."""
    query = "SELECT FROM intentions WHERE user_id = $1 AND id = $2 FOR UPDATE"
    await db.execute(query, user_id, intention_id)


async def locked(db: Connection, user_id: str, given: str, field: str = "id") -> StoredIntention:
    await lock(db, user_id, parse_id(given, field))
    return await one(db, user_id, given, field)


async def add_cues(
    db: Connection, scope: Scope, intention: StoredIntention, cues: Sequence[Cue]
) -> None:
    """Adds the cues that the intention lacks."""
    known = {stored.cue for stored in intention.cues}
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


async def end(db: Connection, scope: Scope, intention_id: str, ending: str) -> None:
    """Closes or expires an intention, and cancels its cues."""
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
    return [
        intention.id for intention in found if reach.takes(intention.project_id, intention.texts())
    ]


async def erase(db: Connection, user_id: str, ids: Sequence[str]) -> None:
    await db.execute("DELETE FROM intentions WHERE user_id = $1 AND id = ANY($2)", user_id, ids)


async def roots(db: Connection, scope: Scope, project_ids: Sequence[int] | None) -> list[str]:
    """Returns the folders that may be the project's root: the client's, and those seen before.

    A folder that a turn ran in may be a subfolder, so of those the shortest comes first.
    """
    identity = project_names.identity(scope.project)
    given = identity.paths if identity else []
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


async def submodule_roots(db: Connection, scope: Scope) -> dict[int, list[str]]:
    """Returns the client's own folders for each project that its submodule has by itself."""
    identity = project_names.identity(scope.project)
    folders = list(filter(project_names.is_path, project_names.by_strength(scope.project)))
    ids = await projects.holders(db, scope.user_id, identity.inner if identity else [])
    return dict.fromkeys(ids, sorted(folders, key=len, reverse=True))


def _due_at(cue: Cue) -> datetime | None:
    return datetime.fromisoformat(cue.value) if cue.kind == "time" else None


async def _cues(db: Connection, user_id: str, ids: Sequence[str]) -> dict[str, list[StoredCue]]:
    cues: dict[str, list[StoredCue]] = {intention_id: [] for intention_id in ids}
    for owner, cue_id, kind, value, *state in await db.fetch(
        """
        SELECT intention_id, id, kind, value, live, since, due_at, fired_at FROM cues
        WHERE user_id = $1 AND intention_id = ANY($2) ORDER BY id
        """,
        *(user_id, ids),
    ):
        cues[owner].append(StoredCue(cue_id, Cue(kind, value), *state))
    return cues


def cue_view(intention: StoredIntention, cue: StoredCue, scope: Scope) -> CueState:
    return CueState(
        id=cue.id,
        intention_id=intention.id,
        cue=str(cue.cue),
        kind=cue.cue.kind,
        status=intention.status_of(cue, scope),
        next_at=cue.next_at(scope) if intention.is_open(scope.now) else None,
        fired_at=cue.fired_at,
    )


def intention_view(intention: StoredIntention, scope: Scope) -> Intention:
    return Intention(
        id=intention.id,
        kind="script" if intention.name else "loop",
        status=intention.status(scope.now),
        text=intention.text,
        name=intention.name,
        steps=list(intention.steps),
        salience=intention.salience(scope),
        due_since=intention.due_since(scope),
        cues=[cue_view(intention, cue, scope) for cue in intention.cues],
        project=intention.project,
        directory=intention.directory,
        created_at=intention.created_at,
        expires=intention.expires_at,
        fired_at=intention.fired_at,
        closed_at=intention.ended_at if intention.ending == "closed" else None,
        commit=intention.commit,
    )
