"""Lists intentions and cues."""

from typing import Annotated, Literal

from pydantic import BaseModel

from afterword.core.scope import Scope
from afterword.db.connection import Connection
from afterword.facts import note_triggers
from afterword.intentions import matches, rows
from afterword.intentions.rows import StoredIntention, cue_view, intention_view
from afterword.memory import projects
from afterword.schemas.distilling import Trigger
from afterword.schemas.intentions import CueKind, CueState, Intention, IntentionKind
from afterword.schemas.replies import Limit, Page, page_of
from afterword.schemas.requests import Name, PathText, ProjectRequest, any_case

_Chosen = Literal["open", "armed", "fired", "closed", "expired", "all"]


class _Query(ProjectRequest):
    status: Annotated[_Chosen, any_case(_Chosen)] = "open"
    """The intention's status. `open` means armed or fired."""
    limit: Limit = 100
    cursor: Name | None = None


class IntentionsQuery(_Query):
    kind: Annotated[IntentionKind, any_case(IntentionKind)] | None = None
    directory: PathText | None = None
    """Leaves out the intentions of other directories."""


class CuesQuery(_Query):
    intention_id: Name | None = None
    """Lists this intention's cues, whatever its status and project."""
    kind: Annotated[CueKind, any_case(CueKind)] | None = None


class NoteTrigger(Trigger, frozen=True):
    id: str
    """The note's."""


class FileCues(BaseModel):
    stamp: str
    cues: list[str]
    edits: list[str] = []
    """The ends of the paths that a decision or a trap concerns."""
    triggers: list[NoteTrigger] = []
    """Those on an edit or a command."""


async def list_intentions(db: Connection, scope: Scope, query: IntentionsQuery) -> Page[Intention]:
    """Lists the due intentions first, and then the most salient."""
    found, hint = await _chosen(db, scope, query, query.directory)
    if query.kind:
        wants_scripts = query.kind == "script"
        found = [intention for intention in found if bool(intention.name) == wants_scripts]
    page = page_of(most_pressing_first(found, scope), query.limit, query.cursor)
    results = [intention_view(intention, scope) for intention in page.results]
    return Page(results=results, cursor=page.cursor, hint=hint)


async def list_cues(db: Connection, scope: Scope, query: CuesQuery) -> Page[CueState]:
    if query.intention_id:
        found, hint = [await rows.one(db, scope.user_id, query.intention_id, "intention_id")], None
    else:
        found, hint = await _chosen(db, scope, query, None)
    pairs = [
        (intention, cue)
        for intention in found
        for cue in intention.cues
        if query.kind in (None, cue.cue.kind)
    ]
    page = page_of(pairs, query.limit, query.cursor)
    results = [cue_view(intention, cue, scope) for intention, cue in page.results]
    return Page(results=results, cursor=page.cursor, hint=hint)


async def in_directory(
    db: Connection, scope: Scope, directory: str | None, *, is_past: bool = False
) -> list[StoredIntention]:
    """Returns the unended intentions of the scope's project that apply in this directory.

    With `is_past` the scope's time is an earlier one, and they are those that were unended then.
    """
    project_ids, _ = await projects.for_reading(db, scope)
    if is_past:
        found = await rows.unended_at(db, scope.user_id, project_ids, scope.now)
    else:
        found = await rows.unended(db, scope.user_id, project_ids)
    return await _within(db, scope, project_ids, found, directory)


def most_pressing_first(found: list[StoredIntention], scope: Scope) -> list[StoredIntention]:
    return sorted(
        found, key=lambda intention: (not intention.due_since(scope), -intention.salience(scope))
    )


async def stamp(db: Connection) -> str:
    """Returns a digest that changes with any user's file cues, notes or triggers."""
    digest: str = await db.fetchval(
        f"""
        SELECT md5(concat_ws(
            ' ',
            (SELECT concat_ws(' ', count(*), sum(id), max(since)) FROM cues
             WHERE live AND kind = 'file_open'),
            (SELECT concat_ws(' ', count(*), sum(memory_id), sum(revision)) FROM notes),
            ({note_triggers.STAMP})
        ))
        """
    )
    return digest


async def file_cues(db: Connection, user_id: str) -> FileCues:
    # The stamp is taken first, so that a change in between leaves the client's copy stale.
    taken = await stamp(db)
    found = await db.fetch(
        "SELECT DISTINCT value FROM cues WHERE user_id = $1 AND live AND kind = 'file_open'",
        user_id,
    )
    return FileCues(stamp=taken, cues=[row[0] for row in found])


async def _chosen(
    db: Connection, scope: Scope, query: _Query, directory: str | None
) -> tuple[list[StoredIntention], str | None]:
    project_ids, hint = await projects.for_reading(db, scope)
    if query.status in ("open", "armed", "fired"):
        found = await rows.unended(db, scope.user_id, project_ids)
    else:
        chosen = "(project_id = ANY($2) OR $2 IS NULL)"
        found = await rows.select(db, scope.user_id, chosen, project_ids)
    if query.status != "all":
        statuses = ("armed", "fired") if query.status == "open" else (query.status,)
        found = [intention for intention in found if intention.status(scope.now) in statuses]
    return await _within(db, scope, project_ids, found, directory), hint


async def _within(
    db: Connection,
    scope: Scope,
    project_ids: tuple[int, ...] | None,
    found: list[StoredIntention],
    directory: str | None,
) -> list[StoredIntention]:
    if not (directory and any(intention.directory for intention in found)):
        return found
    roots, inner = await rows.roots(db, scope, project_ids), await rows.submodule_roots(db, scope)
    return [
        intention
        for intention in found
        if matches.applies_in(
            intention, matches.place_of(directory, inner.get(intention.project_id, roots))
        )
    ]
