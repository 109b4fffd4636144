"""The row that every kind of memory has."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from afterword.core.ids import Kind
from afterword.core.scope import Scope
from afterword.db import jobs
from afterword.db.connection import Connection
from afterword.index import passages
from afterword.index.traits import traits_of
from afterword.memory.importance import DEFAULT_TYPE, MemoryType, importance_of, with_entities

EXTRACT_JOB = "extract"


@dataclass(frozen=True)
class MemoryRow:
    id: int
    kind: Kind
    project_id: int
    at: datetime
    user_words: str
    last_words: str
    session_id: str | None = None
    memory_type: MemoryType = DEFAULT_TYPE
    tags: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    derived: bool = False
    chars: int = 0
    """Its text's length."""


async def new_id(db: Connection) -> int:
    number: int = await db.fetchval("SELECT nextval('memories_id_seq')")
    return number


async def new_ids(db: Connection, count: int) -> list[int]:
    rows = await db.fetch("SELECT nextval('memories_id_seq') FROM generate_series(1, $1)", count)
    return [row[0] for row in rows]


async def save(db: Connection, scope: Scope, rows: Sequence[MemoryRow]) -> None:
    await db.executemany(
        f"""
        INSERT INTO memories AS m (user_id, id, kind, project_id, session_id, at, memory_type,
                                   importance, tags, files, traits, user_chars, created_at,
                                   updated_at, derived, chars)
        VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $13, $14, $15)
        ON CONFLICT (user_id, id) DO UPDATE
        SET (project_id, at, memory_type, tags, files, traits, user_chars, updated_at, derived,
             chars) = ($4, $6, $7, $9, $10, $11, $12, $13, $14, $15),
            importance = {with_entities("$7", "m.entity_count")}
        """,
        [
            (
                *(scope.user_id, row.id, row.kind, row.project_id, row.session_id, row.at),
                *(row.memory_type, importance_of(row.memory_type), row.tags, row.files),
                *(traits_of(row.user_words, row.last_words), len(row.user_words), scope.now),
                *(row.derived, row.chars),
            )
            for row in rows
        ],
    )


async def count_entities(db: Connection, user_id: str, counts: Mapping[int, int]) -> None:
    await db.execute(
        f"""
        UPDATE memories m
        SET entity_count = found.count, importance = {with_entities("memory_type", "found.count")}
        FROM unnest($2::bigint[], $3::integer[]) found (id, count)
        WHERE m.user_id = $1 AND m.id = found.id AND m.id = ANY($2) AND entity_count <> found.count
        """,
        *(user_id, list(counts), list(counts.values())),
    )


async def unfold(db: Connection, user_id: str, memory_ids: Sequence[int]) -> None:
    await db.execute(
        """
        UPDATE memories SET merged_into = NULL
        WHERE user_id = $1 AND id = ANY($2) AND merged_into IS NOT NULL
        """,
        *(user_id, memory_ids),
    )


async def extract_later(db: Connection, user_id: str, memory_ids: Sequence[int]) -> None:
    await jobs.enqueue(db, user_id, EXTRACT_JOB, memory_ids)


async def erase(db: Connection, user_id: str, memory_ids: Sequence[int]) -> None:
    if memory_ids:
        await passages.remove(db, user_id, memory_ids)
        # All else that belongs to a memory goes with it, by a cascading key.
        await db.execute(
            "DELETE FROM memories WHERE user_id = $1 AND id = ANY($2)", user_id, memory_ids
        )
        await db.execute(
            "UPDATE memories SET merged_into = NULL WHERE user_id = $1 AND merged_into = ANY($2)",
            *(user_id, memory_ids),
        )
