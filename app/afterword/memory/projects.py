"""Resolves the names that a client gives to one project, and lists and merges projects."""

import difflib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from pydantic import BaseModel

from afterword.core.errors import Invalid, NotFound
from afterword.core.scope import Scope
from afterword.db.connection import Connection, Database
from afterword.index import passages
from afterword.index.selection import GLOBAL
from afterword.memory import project_names as names
from afterword.schemas.requests import PathText, UserRequest


class Project(BaseModel):
    name: str
    aliases: list[str]
    memories: int
    last_at: datetime | None


class Resolved(NamedTuple):
    ids: tuple[int, ...] | None
    """None stands for every project."""
    hint: str | None = None


class _StoredProject(NamedTuple):
    id: int
    name: str


async def for_writing(db: Connection, user_id: str, given: Sequence[str]) -> int:
    """Returns the project's id. A new project is created, and a known one learns new aliases."""
    if not (identity := names.identity(given)):
        return GLOBAL
    best = identity.names[0]
    project = await _named(db, user_id, given, identity, enclosing=True)
    project = project or await _aliased(db, user_id, identity)
    if project is None and (project := await _renamed(db, user_id, identity)):
        project = await _rename(db, user_id, project, best)
    elif project is None:
        # The short name becomes no alias, since a second project may come to end in it.
        if longer := await _by_ending(db, user_id, given):
            return longer.id
        project = _StoredProject(await _create(db, user_id, best), best)
    elif names.strength(best) > names.strength(project.name) or (
        identity.checkout and project.name in identity.remotes[1:]
    ):
        project = await _rename(db, user_id, project, best)
    elif names.is_path(best):
        return project.id
    # A clone that still has a former remote cannot rename the project. Clones of one template
    # would otherwise all become one project, as each got a remote of its own.
    is_current = any(
        remote == project.name or names.differ_by_alias(remote, project.name)
        for remote in identity.remotes
    )
    checkouts = [identity.checkout] if identity.checkout and is_current else []
    await db.execute(
        # A path follows the repository that is there now. A fork leaves the commit with the first.
        """
        UPDATE project_aliases a SET project_id = $2
        WHERE user_id = $1 AND alias = ANY($3) AND project_id <> $2 AND NOT EXISTS (
            SELECT FROM projects WHERE (user_id, id, name) = ($1, a.project_id, a.alias)
        )
        """,
        *(user_id, project.id, identity.paths + checkouts),
    )
    await _add_aliases(db, user_id, project.id, identity.names + checkouts)
    return project.id


async def _rename(
    db: Connection, user_id: str, project: _StoredProject, name: str
) -> _StoredProject:
    """Gives the project a name, and forgets which clones had its former one."""
    await db.execute(
        "UPDATE projects SET name = $3 WHERE user_id = $1 AND id = $2", user_id, project.id, name
    )
    await db.execute(
        """
        DELETE FROM project_aliases
        WHERE user_id = $1 AND project_id = $2 AND starts_with(alias, $3)
        """,
        *(user_id, project.id, names.CHECKOUT),
    )
    return project._replace(name=name)


async def adopt(db: Connection, user_id: str, given: Sequence[str]) -> int:
    """Finds or creates an export's project, whose name comes first. It steals no alias."""
    given_names = list(dict.fromkeys(map(names.canonical, given)))
    project = await _find(db, user_id, given_names[:1], enclosing=False)
    project_id: int = project.id if project else await _create(db, user_id, given_names[0])
    await _add_aliases(db, user_id, project_id, given_names)
    return project_id


async def _create(db: Connection, user_id: str, name: str) -> int:
    query = "INSERT INTO projects (user_id, name) VALUES ($1, $2) RETURNING id"
    return int(await db.fetchval(query, user_id, name))


async def _add_aliases(db: Connection, user_id: str, project_id: int, aliases: list[str]) -> None:
    await db.execute(
        """
        INSERT INTO project_aliases (user_id, alias, project_id)
        SELECT $1, unnest($2::text[]), $3 ON CONFLICT DO NOTHING
        """,
        *(user_id, aliases, project_id),
    )


async def learn_folders(
    db: Connection, user_id: str, project_id: int, folders: Sequence[str]
) -> None:
    """Lets the folders that a project's turns ran in name it, unless they name another."""
    paths = [
        folder
        for folder in names.by_strength(folders)
        if names.is_path(folder) and not names.is_container(folder)
    ]
    if paths and project_id != GLOBAL:
        outermost = [path for path in paths if not set(names.enclosing(path)).intersection(paths)]
        await _add_aliases(db, user_id, project_id, outermost)


async def unlearn_folders(db: Connection, user_id: str, turn_ids: Sequence[int]) -> None:
    """Drops the aliases of the folders that only these turns ran in."""
    rows = await db.fetch(
        """
        SELECT directory FROM episodes
        WHERE user_id = $1 AND memory_id = ANY($2) AND directory IS NOT NULL
        EXCEPT SELECT directory FROM episodes WHERE user_id = $1 AND memory_id <> ALL($2)
        """,
        user_id,
        turn_ids,
    )
    await db.execute(
        """
        DELETE FROM project_aliases a USING projects p
        WHERE a.user_id = $1 AND a.alias = ANY($2)
          AND (p.user_id, p.id) = ($1, a.project_id) AND p.name <> a.alias
        """,
        user_id,
        [path for path in names.by_strength(row[0] for row in rows) if names.is_path(path)],
    )


async def for_reading(db: Connection, scope: Scope, *, to_change: bool = False) -> Resolved:
    """Resolves the scope to its project and the global memories.

    An ambiguous name gives the global ones and a hint, or an error if the caller will change them.
    """
    if not (identity := names.identity(scope.project)):
        return Resolved(None)
    given_names = list(identity.names)
    known = await _all(db, scope.user_id)
    hint = None
    if project := await _existing(db, scope, identity, enclosing=True):
        if hidden := names.ending_in(scope.project, (p.name for p in known if p != project)):
            hint = (
                f"{given_names[0]} is a project of its own. For {hidden[0]}, give that whole name."
            )
    else:
        try:
            project = await _by_ending(db, scope.user_id, scope.project)
        except names.Ambiguous as error:
            if to_change:
                raise
            return Resolved((GLOBAL,), str(error))
    if project:
        given_names += await db.fetchval(
            "SELECT array_agg(alias) FROM project_aliases WHERE (user_id, project_id) = ($1, $2)",
            *(scope.user_id, project.id),
        )
    ids = [*_with_subfolders(project, given_names, known)]
    if len(scope.project) > 1:
        ids += await holders(db, scope.user_id, identity.remotes + identity.inner)
    if earlier := await _before_clues(db, scope.user_id, identity):
        ids.append(earlier.id)
    if ids:
        return Resolved((*dict.fromkeys(ids), GLOBAL), hint)
    return Resolved((GLOBAL,), _hint(given_names[0], known))


async def in_full(db: Connection, user_id: str, name: str, field: str) -> str:
    """Returns the whole name of the project that a short name means. Any other name stays."""
    if await _find(db, user_id, [names.canonical(name)], enclosing=False):
        return name
    longer = await _by_ending(db, user_id, [name], field)
    return longer.name if longer else name


async def for_forgetting(db: Connection, scope: Scope) -> Resolved:
    """Resolves the scope to exactly the project that it names, without the global memories."""
    if not (identity := names.identity(scope.project)):
        return Resolved(None)
    known = await _all(db, scope.user_id)
    project = await _existing(db, scope, identity, enclosing=False)
    project = project or await _by_ending(db, scope.user_id, scope.project)
    # A folder alone may hold many projects. A repository's root holds only its own subfolders.
    best = identity.names[0]
    ids = _with_subfolders(project, [] if names.is_path(best) else identity.names, known)
    if len(scope.project) > 1:
        ids = tuple(dict.fromkeys([*ids, *await holders(db, scope.user_id, identity.remotes)]))
    return Resolved(ids, None if ids else _hint(best, known))


async def one(db: Connection, scope: Scope, field: str) -> tuple[int, str]:
    """Returns the id and name of the project that an alias or a unique suffix names."""
    given_names = names.by_strength(scope.project)
    project = await _find(db, scope.user_id, given_names, enclosing=False)
    project = project or await _by_ending(db, scope.user_id, scope.project, field)
    if project is None:
        raise NotFound(f"{field}: {_hint(given_names[0], await _all(db, scope.user_id))}")
    return project


async def list_projects(db: Connection, user_id: str) -> list[Project]:
    rows = await db.fetch(
        """
        SELECT p.name, held.memories, held.last_at, ARRAY(
            SELECT alias FROM project_aliases
            WHERE user_id = $1 AND project_id = p.id AND alias <> p.name
              AND NOT starts_with(alias, $2)
            ORDER BY alias
        ) AS aliases
        FROM projects p, LATERAL (
            SELECT count(*) AS memories, max(at) AS last_at FROM memories
            WHERE user_id = $1 AND project_id = p.id AND superseded_by IS NULL
        ) held
        WHERE p.user_id = $1 ORDER BY p.name
        """,
        user_id,
        names.CHECKOUT,
    )
    return [Project(**row) for row in rows]


async def drop_empty(db: Connection, user_id: str) -> None:
    await db.execute(
        """
        DELETE FROM projects p WHERE user_id = $1
        AND NOT EXISTS (SELECT FROM memories WHERE user_id = $1 AND project_id = p.id)
        AND NOT EXISTS (SELECT FROM intentions WHERE user_id = $1 AND project_id = p.id)
        AND NOT EXISTS (
            SELECT FROM skills WHERE user_id = $1 AND project_id = p.id AND name IS NOT NULL
        )
        """,
        user_id,
    )


async def _existing(
    db: Connection, scope: Scope, identity: names.Identity, *, enclosing: bool
) -> _StoredProject | None:
    """Finds the project that a write would go to, and changes nothing."""
    return (
        await _named(db, scope.user_id, scope.project, identity, enclosing=enclosing)
        or await _aliased(db, scope.user_id, identity)
        or await _renamed(db, scope.user_id, identity)
    )


async def _named(
    db: Connection, user_id: str, given: Sequence[str], identity: names.Identity, *, enclosing: bool
) -> _StoredProject | None:
    """A name that comes alone was typed, so its exact spelling goes before the real one."""
    wanted = identity.names[::-1] if len(given) == 1 else identity.names
    return await _find(db, user_id, wanted, enclosing=enclosing)


async def _aliased(db: Connection, user_id: str, identity: names.Identity) -> _StoredProject | None:
    """Finds the project with this root commit, owner and name, behind an unexplained SSH alias."""
    if not (identity.remotes and identity.commits):
        return None
    project = await _find(db, user_id, identity.commits, enclosing=False)
    return project if project and names.differ_by_alias(project.name, identity.remotes[0]) else None


async def _renamed(db: Connection, user_id: str, identity: names.Identity) -> _StoredProject | None:
    """Finds the project that this very clone wrote to under another remote."""
    if not identity.checkout:
        return None
    if project := await _find(db, user_id, [identity.checkout], enclosing=False):
        # A clone that keeps the former remote beside the new one has become a fork.
        return None if project.id in await holders(db, user_id, identity.beside) else project
    project = await _before_clues(db, user_id, identity)
    return project if project and project.id in await holders(db, user_id, identity.paths) else None


async def _before_clues(
    db: Connection, user_id: str, identity: names.Identity
) -> _StoredProject | None:
    """Finds a project that knows none of its clones, but that this clone must have written to.

    It has the root commit, and it was written to from this folder after the clone was made.
    """
    if not (identity.checkout and identity.since and identity.commits):
        return None
    row = await db.fetchrow(
        """
        SELECT p.id, p.name
        FROM project_aliases a JOIN projects p ON (p.user_id, p.id) = (a.user_id, a.project_id)
        WHERE a.user_id = $1 AND a.alias = ANY($2) AND NOT EXISTS (
            SELECT FROM project_aliases WHERE user_id = $1 AND project_id = p.id
            AND (starts_with(alias, $3) OR alias = ANY($4))
        )
        """,
        *(user_id, identity.commits, names.CHECKOUT, identity.remotes + identity.beside),
    )
    if row is None:
        return None
    project = _StoredProject(*row)
    has_folder = project.id in await holders(db, user_id, identity.paths)
    was_written_to = await db.fetchval(
        """
        SELECT EXISTS (
            SELECT FROM memories m
            LEFT JOIN episodes e ON (e.user_id, e.memory_id) = (m.user_id, m.id)
            WHERE m.user_id = $1 AND m.project_id = $2 AND m.created_at > to_timestamp($3)
              AND (e.directory = ANY($4) OR $5 AND m.kind IN ('episode', 'note'))
        )
        """,
        *(user_id, project.id, identity.since, identity.paths, has_folder),
    )
    return project if was_written_to else None


async def holders(db: Connection, user_id: str, aliases: list[str]) -> list[int]:
    """Returns the ids of the projects that have any of these aliases."""
    query = "SELECT project_id FROM project_aliases WHERE user_id = $1 AND alias = ANY($2)"
    return [row[0] for row in await db.fetch(query, user_id, aliases)] if aliases else []


async def _find(
    db: Connection, user_id: str, given_names: list[str], *, enclosing: bool
) -> _StoredProject | None:
    """The strongest name decides. A weaker one counts only for a project that had no better."""
    wanted = given_names + (
        names.enclosing(given_names[0]) if enclosing and names.is_path(given_names[0]) else []
    )
    rows = await db.fetch(
        """
        SELECT a.alias, p.id, p.name
        FROM project_aliases a JOIN projects p ON (p.user_id, p.id) = (a.user_id, a.project_id)
        WHERE a.user_id = $1 AND a.alias = ANY($2) ORDER BY array_position($2, a.alias)
        """,
        user_id,
        wanted,
    )
    best = names.strength(given_names[0])
    for alias, project_id, name in rows:
        if names.strength(alias) == best or names.strength(name) < best:
            return _StoredProject(project_id, name)
    return None


async def _by_ending(
    db: Connection, user_id: str, given: Sequence[str], field: str = "project"
) -> _StoredProject | None:
    by_name = {project.name: project for project in await _all(db, user_id)}
    if name := names.in_full(given, by_name, field):
        return by_name[name]
    # A renamed project still answers to the end of its former remote.
    aliases = await db.fetch("SELECT alias FROM project_aliases WHERE user_id = $1", user_id)
    remotes = [row[0] for row in aliases if not names.is_path(row[0])]
    ids = set(await holders(db, user_id, names.ending_in(given, remotes)))
    found = [project for project in by_name.values() if project.id in ids]
    return found[0] if len(found) == 1 else None


def _with_subfolders(
    project: _StoredProject | None, folders: list[str], known: list[_StoredProject]
) -> tuple[int, ...]:
    """A subfolder that was written to before its repository was known is a project by itself."""
    below = [
        p for p in known if names.is_path(p.name) and set(names.enclosing(p.name)) & set(folders)
    ]
    return tuple(dict.fromkeys(p.id for p in (project, *below) if p))


async def _all(db: Connection, user_id: str) -> list[_StoredProject]:
    rows = await db.fetch("SELECT id, name FROM projects WHERE user_id = $1 ORDER BY name", user_id)
    return [_StoredProject(*row) for row in rows]


def _hint(wanted: str, known: list[_StoredProject]) -> str:
    def likeness(name: str) -> float:
        asked, stored = (text.lower().rpartition("/")[2] for text in (wanted, name))
        return difflib.SequenceMatcher(None, asked, stored).ratio()

    near = sorted((p.name for p in known if likeness(p.name) >= 0.6), key=likeness, reverse=True)
    suggestion = f" Did you mean {' or '.join(near[:3])}?" if near else ""
    return f"No one project is named {wanted}.{suggestion}"


class MergeRequest(UserRequest):
    project: PathText
    """The project that ends. Its names become aliases of the other."""
    into: PathText
    dry_run: bool = False


class Merged(BaseModel):
    project: str
    into: str
    moved: int
    dry_run: bool


Follow = Callable[[Connection, Scope, int], Awaitable[None]]


async def merge(
    database: Database, scope: Scope, request: MergeRequest, follow: Follow | None = None
) -> Merged:
    """Makes one project of two. `follow` gets its id after the move, in the same transaction."""
    user_id = scope.user_id
    async with database.writing(user_id) as db:
        old, old_name = await one(db, replace(scope, project=(request.project,)), "project")
        new, new_name = await one(db, replace(scope, project=(request.into,)), "into")
        if old == new:
            raise Invalid.field("into", f"both names are {new_name} already")
        moved = await db.fetchval(
            "SELECT count(*) FROM memories WHERE user_id = $1 AND project_id = $2", user_id, old
        )
        if not request.dry_run:
            await _move(db, user_id, old, new)
            if follow:
                await follow(db, scope, new)
    return Merged(project=old_name, into=new_name, moved=moved, dry_run=request.dry_run)


async def _move(db: Connection, user_id: str, old: int, new: int) -> None:
    await passages.move(db, user_id, old, new)
    for table in ("memories", "statements", "intentions", "skills", "project_aliases"):
        await db.execute(
            f"UPDATE {table} SET project_id = $3 WHERE user_id = $1 AND project_id = $2",
            *(user_id, old, new),
        )
    await db.execute("DELETE FROM projects WHERE user_id = $1 AND id = $2", user_id, old)
