"""The restore operation: a whole file in one transaction, or nothing."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any, BinaryIO, get_args

import asyncpg
from pydantic import BaseModel, Field

from afterword.core import limits
from afterword.core.errors import Conflict, Invalid
from afterword.core.ids import Kind
from afterword.core.logs import describe
from afterword.core.scope import Scope
from afterword.db.connection import Connection, Database
from afterword.lifecycle import upgrade_job
from afterword.lifecycle.archive import lines, loops_and_skills, statements
from afterword.lifecycle.archive.memories import MemoryRestorer
from afterword.lifecycle.archive.reader import Batch, Reader, refusal
from afterword.lifecycle.archive.restore_state import InconsistentLine, RestoreState
from afterword.memory import identities, project_names, projects
from afterword.schemas.replies import left_out_if
from afterword.schemas.requests import PathText, UserRequest

# To keep a file's ids, the server's counter is run up to its last, at a million in half a second.
_MOST_IDS_PASSED = 10_000_000
_BAD_ROWS = (
    asyncpg.DataError,
    asyncpg.IntegrityConstraintViolationError,
    asyncpg.ProgramLimitExceededError,
    asyncpg.CardinalityViolationError,
)


class RestoreRequest(UserRequest):
    project: PathText | None = None
    """A new name for the file's one project."""
    rename: Annotated[list[PathText], Field(max_length=limits.LIST_ITEMS)] = []
    """Each is `old=new`, for a file with several projects."""
    include_forgotten: bool = False
    """Also what was forgotten here."""
    dry_run: bool = False


class Restored(BaseModel):
    restored: dict[str, int]
    """By kind, with `loop`, `script` and `skill`."""
    present: int
    """Those that were here already."""
    updated: int
    """Of those, the ones that the file has in a later state."""
    forgotten: int
    """Left out, because they were forgotten here."""
    redacted: int
    """Memories from which a secret was removed."""
    ids_kept: bool
    dry_run: bool
    hint: str | None = left_out_if(None)


class _RolledBack(Exception):
    """Ends a dry run's transaction."""


async def restore(
    database: Database, scope: Scope, request: RestoreRequest, file: BinaryIO
) -> Restored:
    reader = await asyncio.to_thread(Reader, file)
    with suppress(_RolledBack):
        async with database.writing(scope.user_id) as db:
            reply = await _Restore(await _begin(db, scope, request, reader), request).run(reader)
            if request.dry_run:
                raise _RolledBack
    return reply


async def _begin(
    db: Connection, scope: Scope, request: RestoreRequest, reader: Reader
) -> RestoreState:
    header, user_id = reader.header, scope.user_id
    if not await identities.adopt(db, user_id, header.hash_keys):
        raise Conflict(f"A user can restore from at most {identities.MOST_KEYS} different stores.")
    keeps_ids = await db.fetchval(
        """
        SELECT NOT EXISTS (SELECT FROM memories WHERE user_id = $1)
           AND NOT EXISTS (SELECT FROM turn_identities WHERE user_id = $1)
        """,
        user_id,
    )
    last_given = await db.fetchval("SELECT last_value - 1 + is_called::int FROM memories_id_seq")
    keeps_ids = keeps_ids and header.last_id - last_given <= _MOST_IDS_PASSED
    if keeps_ids and not request.dry_run:
        # Unlike `setval`, this can never set it back behind another user's write.
        passing = "SELECT count(nextval('memories_id_seq')) FROM generate_series(1, $1::bigint)"
        await db.execute(passing, header.last_id - last_given)
    key = await identities.hash_key(db, user_id)
    return RestoreState(
        db, scope, header, key, reader.redactions, request.include_forgotten, keeps_ids
    )


class _Restore:
    def __init__(self, state: RestoreState, request: RestoreRequest) -> None:
        self._state = state
        self._request = request
        self._projects: list[lines.Project] | None = []
        """The file's projects, or None once they are stored."""
        self._memories = MemoryRestorer(state)
        self._statements = statements.StatementRestorer(state)

    async def run(self, reader: Reader) -> Restored:
        state, batches, start = self._state, reader.batches(), 1
        try:
            while batch := await asyncio.to_thread(next, batches, None):
                start = batch.start
                await self._take(batch)
            await self._store_projects()
            await self._memories.finish()
            await statements.rehash_lessons(state)
            await self._statements.finish()
            await statements.finish_redactions(state)
            if state.header.version == 1:
                new_ids = [state.stored_ids[number] for number in state.new]
                await upgrade_job.reinstate(state.db, state.scope, new_ids)
                await upgrade_job.relabel(state.db, state.scope, new_ids)
            await projects.drop_empty(state.db, state.user_id)
        except (InconsistentLine, *_BAD_ROWS) as error:
            is_damaged = isinstance(error, _BAD_ROWS)
            cause = f"it is damaged: {describe(error)}" if is_damaged else str(error)
            raise refusal(start, f"in this or a following line, {cause}") from None
        counts = state.counts
        kinds = (*get_args(Kind), "loop", "script", "skill")
        return Restored(
            restored={kind: counts[kind] for kind in kinds if counts[kind]},
            present=counts["present"],
            updated=counts["updated"],
            forgotten=counts["forgotten"],
            redacted=len(state.new.intersection(state.redactions.values)),
            ids_kept=state.keeps_ids,
            dry_run=self._request.dry_run,
            hint=self._hint(),
        )

    async def _take(self, batch: Batch) -> None:
        state, first = self._state, batch.rows[0]
        rows: Sequence[Any] = batch.rows
        if isinstance(first, lines.Project) and self._projects is not None:
            self._projects += rows
            return
        await self._store_projects()
        match first:
            case lines.Memory():
                await self._memories.restore(rows)
            case lines.StatementLine():
                await self._statements.restore(rows)
            case lines.Intention():
                await loops_and_skills.restore_intentions(state, rows)
            case lines.Skill():
                await loops_and_skills.restore_skills(state, rows)
            case lines.Tombstones():
                digests = [digest for row in rows for digest in row.digests]
                await identities.add_tombstones(state.db, state.user_id, digests)
            case _:
                await statements.restore_relations(state, rows)

    async def _store_projects(self) -> None:
        if self._projects is None:
            return
        state, renamed = self._state, _new_names(self._projects, self._request)
        # This comes first, so that the file's other projects cannot make a name ambiguous.
        field = "project" if self._request.project else "rename"
        for project_id, name in renamed.items():
            renamed[project_id] = await projects.in_full(state.db, state.user_id, name, field)
        for project in self._projects:
            # Its aliases would lead back to the old project.
            new_name = renamed.get(project.id)
            names = [new_name] if new_name else [project.name, *project.aliases]
            state.projects[project.id] = await projects.adopt(state.db, state.user_id, names)
        self._projects = None

    def _hint(self) -> str | None:
        counts, request = self._state.counts, self._request
        hints = []
        if counts["forgotten"] and not request.include_forgotten:
            hints.append("What was forgotten here stays so, short of `include_forgotten`.")
        if counts["present"] and (request.project or request.rename):
            hints.append("What was here already keeps its project; `project merge` moves it.")
        return " ".join(hints) or None


def _new_names(given: Sequence[lines.Project], request: RestoreRequest) -> dict[int, str]:
    listed = ", ".join(project.name for project in given[:10]) or "none"
    names = {}
    if request.project and len(given) != 1:
        raise Invalid.field("project", f"the file's projects are {listed}; use `rename`")
    if request.project:
        names[given[0].id] = request.project
    for pair in request.rename:
        old, _, new = (part.strip() for part in pair.partition("="))
        if not (old and new):
            raise Invalid.field("rename", "write it as old=new")
        ids = {alias: project.id for project in given for alias in project.aliases}
        ids |= {project.name: project.id for project in given}
        name = project_names.canonical(old)
        if name not in ids:
            name = project_names.in_full([old], (p.name for p in given), "rename") or name
        if name not in ids:
            raise Invalid.field("rename", f"no one project of the file is {name}; it has {listed}")
        names[ids[name]] = new
    if project_names.EVERYTHING in names.values():
        raise Invalid.field("project", "* is no project's name")
    return names
