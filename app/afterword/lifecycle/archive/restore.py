"""The restore operation: a whole file in one transaction, or nothing."""

import asyncio
from collections.abc import Sequence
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
from afterword.lifecycle.archive.memories import Memories
from afterword.lifecycle.archive.reader import Batch, Reader, refusal
from afterword.lifecycle.archive.restore_state import Restoring, Unfit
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
    def __init__(self, reply: Restored) -> None:
        self.reply = reply


async def restore(
    database: Database, scope: Scope, request: RestoreRequest, file: BinaryIO
) -> Restored:
    reader = await asyncio.to_thread(Reader, file)
    try:
        async with database.writing(scope.user_id) as db:
            reply = await _Restore(await _begin(db, scope, request, reader), request).run(reader)
            if request.dry_run:
                raise _RolledBack(reply)
    except _RolledBack as tried:
        return tried.reply
    return reply


async def _begin(
    db: Connection, scope: Scope, request: RestoreRequest, reader: Reader
) -> Restoring:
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
    return Restoring(
        db, scope, header, key, reader.redactions, request.include_forgotten, keeps_ids
    )


class _Restore:
    def __init__(self, run: Restoring, request: RestoreRequest) -> None:
        self._run = run
        self._request = request
        self._projects: list[lines.Project] | None = []
        """None once they are stored."""
        self._memories = Memories(run)
        self._statements = statements.Statements(run)

    async def run(self, reader: Reader) -> Restored:
        run, batches, start = self._run, reader.batches(), 1
        try:
            while batch := await asyncio.to_thread(next, batches, None):
                start = batch.start
                await self._take(batch)
            await self._store_projects()
            await self._memories.finish()
            await statements.respell_lessons(run)
            await self._statements.finish()
            await statements.finish_redactions(run)
            if run.header.version == 1:
                await upgrade_job.reinstate(run.db, run.scope, [run.here[n] for n in run.new])
            await projects.drop_empty(run.db, run.user_id)
        except (Unfit, *_BAD_ROWS) as error:
            cause = str(error) if isinstance(error, Unfit) else f"it is damaged: {describe(error)}"
            raise refusal(start, f"in this or a following line, {cause}") from None
        counts = run.counts
        kinds = (*get_args(Kind), "loop", "script", "skill")
        return Restored(
            restored={kind: counts[kind] for kind in kinds if counts[kind]},
            present=counts["present"],
            updated=counts["updated"],
            forgotten=counts["forgotten"],
            redacted=len(run.new.intersection(run.redactions.values)),
            ids_kept=run.keeps_ids,
            dry_run=self._request.dry_run,
            hint=self._hint(),
        )

    async def _take(self, batch: Batch) -> None:
        run, first = self._run, batch.rows[0]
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
                await loops_and_skills.restore_intentions(run, rows)
            case lines.Skill():
                await loops_and_skills.restore_skills(run, rows)
            case lines.Tombstones():
                digests = [digest for row in rows for digest in row.digests]
                await identities.add_tombstones(run.db, run.user_id, digests)
            case _:
                await statements.restore_relations(run, rows)

    async def _store_projects(self) -> None:
        if self._projects is None:
            return
        run, renamed = self._run, _new_names(self._projects, self._request)
        # Before the file's other projects are stored, which must not make a name ambiguous.
        field = "project" if self._request.project else "rename"
        for number, name in renamed.items():
            renamed[number] = await projects.in_full(run.db, run.user_id, name, field)
        for project in self._projects:
            # Its aliases would lead back to the old project.
            new_name = renamed.get(project.id)
            names = [new_name] if new_name else [project.name, *project.aliases]
            run.projects[project.id] = await projects.adopt(run.db, run.user_id, names)
        self._projects = None

    def _hint(self) -> str | None:
        counts, request = self._run.counts, self._request
        hints = []
        if counts["forgotten"] and not request.include_forgotten:
            hints.append("What was forgotten here stays so, short of `include_forgotten`.")
        if counts["present"] and (request.project or request.rename):
            hints.append("What was here already keeps its project; `project merge` moves it.")
        return " ".join(hints) or None


def _new_names(given: Sequence[lines.Project], request: RestoreRequest) -> dict[int, str]:
    listed = ", ".join(own.name for own in given[:10]) or "none"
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
