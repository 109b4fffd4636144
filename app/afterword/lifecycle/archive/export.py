"""Writes a user's export file from one snapshot of the database, a batch of lines at a time."""

import json
from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator, Collection, Sequence
from dataclasses import replace
from typing import Any

from pydantic_core import to_json

from afterword import __version__
from afterword.core.batches import batches_of
from afterword.core.errors import Invalid, NotFound
from afterword.core.scope import Scope
from afterword.db.connection import Connection, Database, Params, Row
from afterword.index.selection import Selection
from afterword.lifecycle.archive import lines
from afterword.lifecycle.archive.lines import Line, Shape
from afterword.memory import identities, projects
from afterword.memory.filters import Filter

Json = dict[str, Any]
_BATCH = 200
_JSON_COLUMNS = {"episodes": "parts", "statements": "body"}
# A line leaves out nulls and empty lists, except in these fields, which have no default.
_NEVER_LEFT_OUT = ("parts", "digests")


async def selected(db: Connection, scope: Scope, request: Filter) -> Selection:
    """Resolves the filter. A project comes without the global memories, as in a forget."""
    project_ids, hint = await projects.for_forgetting(db, scope)
    if project_ids == ():
        raise NotFound(f"project: {hint}")
    return request.selection(scope, project_ids)


async def export(database: Database, scope: Scope, request: Filter) -> AsyncGenerator[bytes]:
    """Yields the file in pieces, none of them empty. A bad request fails before the first."""
    if request.kinds and not {"episode", "note", "timeline"}.intersection(request.kinds):
        raise Invalid.field("kinds", "these go with their turns, so add `episode`")
    async with database.snapshot() as db:
        selection = replace(await selected(db, scope, request), superseded_too=True)
        exporter = _Exporter(db, selection)
        await exporter.choose()
        yield _line(await exporter.header(scope))
        count = 0
        async for kind, rows in exporter.batches():
            count += len(rows)
            if rows:
                yield b"".join(_line({"type": kind.line} | _sparse(row)) for row in rows)
        yield _line({"type": lines.End.line, "lines": count})


class _Exporter:
    def __init__(self, db: Connection, selection: Selection) -> None:
        self._db = db
        self._selection = selection
        self._user_id = selection.user_id
        self._is_whole = selection.project_ids is None and not selection.narrows
        self._ids: list[int] = []
        """The chosen memories, each after those that it came from."""
        self._chosen: set[int | None] = {None}
        self._project_ids: set[int] = set(selection.project_ids or ())

    async def choose(self) -> None:
        """Chooses the memories. A derived one is exported only if all of its sources are."""
        param = Params()
        sources = await self._db.fetch(
            f"""
            SELECT m.id, m.project_id, m.superseded_by, m.superseded_at, m.inferred_end
            FROM memories m WHERE {self._selection.memories(param)}
            AND NOT m.derived AND m.kind <> 'web' ORDER BY m.id
            """,
            *param,
        )
        self._take(sources if self._is_whole else self._without_the_stale(sources))
        following = await self._db.fetch(
            """
            SELECT m.id, m.project_id, ARRAY(
                SELECT unnest(source_id || context_ids) FROM statements
                WHERE user_id = $1 AND memory_id = m.id
                UNION SELECT source_id FROM summary_sources WHERE user_id = $1 AND memory_id = m.id
                UNION SELECT source_id FROM web_pages WHERE user_id = $1 AND memory_id = m.id
            )
            FROM memories m WHERE m.user_id = $1 AND (m.derived OR m.kind = 'web') ORDER BY m.id
            """,
            self._user_id,
        )
        following = [row for row in following if row[2] and self._chosen.issuperset(row[2])]
        self._take([row for row in following if self._is_wanted(row[1])])

    def _without_the_stale(self, rows: Sequence[Row]) -> Sequence[Row]:
        """Drops notes whose successor is left out, which would hold again, unless as of `until`."""
        until, kept = self._selection.until, {row["id"] for row in rows}
        successors = {
            row["id"]: row["superseded_by"]
            for row in rows
            if row["superseded_by"] and not row["inferred_end"]
            if until is None or row["superseded_at"] <= until
        }
        while stale := {old for old in kept & successors.keys() if successors[old] not in kept}:
            kept -= stale
        return [row for row in rows if row["id"] in kept]

    def _is_wanted(self, project_id: int) -> bool:
        return self._selection.project_ids is None or project_id in self._selection.project_ids

    def _take(self, rows: Sequence[Row]) -> None:
        self._ids += [row[0] for row in rows]
        self._chosen.update(row[0] for row in rows)
        self._project_ids.update(row[1] for row in rows)

    async def header(self, scope: Scope) -> Json:
        former = "SELECT max(former_id) FROM former_ids WHERE user_id = $1"
        key = await identities.hash_key(self._db, self._user_id)
        return {
            "format": lines.FORMAT,
            "version": lines.VERSION,
            "release": __version__,
            "exported_at": scope.now,
            "user_id": self._user_id,
            "whole": self._is_whole,
            "last_id": max([await self._db.fetchval(former, self._user_id) or 0, *self._ids]),
            "hash_keys": [bytes(key), *key.adopted] if key else [],
        }

    async def batches(self) -> AsyncIterator[tuple[type[Line], list[Json]]]:
        named = await self._rows(lines.Project)
        yield lines.Project, [p for p in named if self._is_whole or p["id"] in self._project_ids]
        for ids in batches_of(self._ids, _BATCH):
            yield lines.Memory, await self._memories(ids)
        async for rows in self._all(lines.StatementLine, "id"):
            yield lines.StatementLine, [self._detached(row) for row in rows if self._belongs(row)]
        for kind, ends in lines.RELATIONS.items():
            async for rows in self._all(kind, ", ".join(ends)):
                yield kind, [row for row in rows if self._chosen.issuperset(map(row.get, ends))]
        # A filter is on memories, so any but the project leaves out loops and skills.
        if not self._selection.narrows:
            yield lines.Intention, await self._in_projects(lines.Intention, "intention_id")
            skills = await self._in_projects(lines.Skill, "skill_id")
            yield lines.Skill, list(filter(self._keeps_a_text, skills))
        query = "SELECT digest FROM turn_identities WHERE user_id = $1 AND memory_id IS NULL"
        buried = await self._db.cursor(f"{query} ORDER BY digest", self._user_id)
        while some := await buried.fetch(_BATCH):
            yield lines.Tombstones, [{"digests": [row[0] for row in some]}]

    async def _memories(self, ids: list[int]) -> list[Json]:
        memories = {row["id"]: row for row in await self._rows(lines.Memory, "id", ids)}
        for name, shape in lines.Memory.nested.items():
            for owner, rows in (await self._owned(shape, "memory_id", ids)).items():
                memories[owner][name] = rows if name in lines.PARTS else rows[0]
        for memory in memories.values():
            memory["made_of"] = list(map(json.loads, memory["made_of"]))
        return [memories[memory_id] for memory_id in ids]

    async def _in_projects(self, kind: type[Line], owner: str) -> list[Json]:
        rows = [row for row in await self._rows(kind) if self._is_wanted(row["project_id"])]
        for name, shape in kind.nested.items():
            owned = await self._owned(shape, owner, [row["id"] for row in rows])
            rows = [row | {name: owned[row["id"]]} for row in rows]
        return rows

    def _belongs(self, statement: Json) -> bool:
        sources = [statement["source_id"], *statement["context_ids"]]
        return self._is_wanted(statement["project_id"]) and self._chosen.issuperset(sources)

    def _detached(self, statement: Json) -> Json:
        """Unsets a statement's memory if that is left out. A restore then makes one for it."""
        return statement | ({} if statement["memory_id"] in self._chosen else {"memory_id": None})

    def _keeps_a_text(self, skill: Json) -> bool:
        texts = skill["texts"]
        skill["texts"] = [
            text
            for text in texts
            if text["author"] == "user" or self._chosen.issuperset(text.get("source_ids", ()))
        ]
        return bool(skill["texts"] or not texts)

    async def _rows(self, shape: Shape, by: str = "", ids: Collection[object] = ()) -> list[Json]:
        chosen = f"AND {by} = ANY($2)" if by else ""
        # By `id` where there is one, and otherwise by the first field.
        order = "r.id" if shape.table in ("cues", "feedback", "skill_texts") else "1"
        query = f"{_select(shape, by)} {chosen} ORDER BY {order}"
        rows = await self._db.fetch(query, self._user_id, *([ids] if by else []))
        return [_parsed(shape, dict(row)) for row in rows]

    async def _owned(self, shape: Shape, owner: str, ids: list[Any]) -> dict[Any, list[Json]]:
        owned = defaultdict(list)
        for row in await self._rows(shape, owner, ids):
            owned[row.pop(owner)].append(_sparse(row))
        return owned

    async def _all(self, shape: Shape, order: str) -> AsyncIterator[list[Json]]:
        cursor = await self._db.cursor(f"{_select(shape)} ORDER BY {order}", self._user_id)
        while rows := await cursor.fetch(_BATCH):
            yield [_parsed(shape, dict(row)) for row in rows]


def _select(shape: Shape, also: str = "") -> str:
    stored = [f'r."{name}"' for name in dict.fromkeys([*shape.columns(), also]) if name]
    computed = [f"{sql} AS {name}" for name, sql in shape.computed.items()]
    return f"SELECT {', '.join(stored + computed)} FROM {shape.table} r WHERE r.user_id = $1"


def _parsed(shape: Shape, row: Json) -> Json:
    if column := _JSON_COLUMNS.get(shape.table):
        row[column] = json.loads(row[column])
    return row


def _sparse(row: Json) -> Json:
    return {k: v for k, v in row.items() if v not in (None, []) or k in _NEVER_LEFT_OUT}


def _line(row: Json) -> bytes:
    return to_json(row, bytes_mode="hex", fallback=str) + b"\n"
