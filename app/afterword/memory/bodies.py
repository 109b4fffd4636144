"""Writes the bodies of facts, timeline entries and summaries, whose texts other packages make.

Callers hold the user's lock, and have saved the memory's row with `writer.save`.
"""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from afterword.db.connection import Connection


class FactBody(NamedTuple):
    memory_id: int
    text: str
    role: str
    recorded_at: datetime
    retracted_at: datetime | None


class EntryBody(NamedTuple):
    """The body of a timeline entry."""

    memory_id: int
    text: str
    precision: str


async def save_facts(db: Connection, user_id: str, facts: Iterable[FactBody]) -> None:
    await db.executemany(
        """
        INSERT INTO facts (user_id, memory_id, text, role, recorded_at, retracted_at)
        VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (user_id, memory_id)
        DO UPDATE SET (text, role, recorded_at, retracted_at) = ($3, $4, $5, $6)
        """,
        [(user_id, *fact) for fact in facts],
    )


async def save_derived_entries(db: Connection, user_id: str, entries: Iterable[EntryBody]) -> None:
    await db.executemany(
        """
        INSERT INTO happenings (user_id, memory_id, text, precision) VALUES ($1, $2, $3, $4)
        ON CONFLICT (user_id, memory_id) DO UPDATE SET (text, precision) = ($3, $4)
        """,
        [(user_id, *entry) for entry in entries],
    )


async def add_entry(
    db: Connection,
    user_id: str,
    entry: EntryBody,
    *,
    commit: str | None,
    author: str | None,
    personal: bool,
) -> None:
    """Adds the body of a timeline entry that a request stored."""
    await db.execute(
        """
        WITH grouped AS (UPDATE memories SET personal = $7 WHERE user_id = $1 AND id = $2)
        INSERT INTO happenings (user_id, memory_id, text, precision, commit, author)
        VALUES ($1, $2, $3, $4, $5, $6)
        """,
        *(user_id, *entry, commit, author, personal),
    )


async def set_commit(db: Connection, user_id: str, entry_id: int, commit: str | None) -> None:
    await db.execute(
        "UPDATE happenings SET commit = $3 WHERE user_id = $1 AND memory_id = $2",
        *(user_id, entry_id, commit),
    )


async def save_summary(
    db: Connection, user_id: str, summary_id: int, text: str, *, personal: bool
) -> None:
    await db.execute(
        """
        WITH grouped AS (
            UPDATE memories SET personal = $4 WHERE user_id = $1 AND id = $2 AND personal <> $4
        )
        INSERT INTO summaries (user_id, memory_id, text, by_llm) VALUES ($1, $2, $3, false)
        ON CONFLICT (user_id, memory_id) DO UPDATE SET (text, by_llm) = ($3, false)
        """,
        *(user_id, summary_id, text, personal),
    )


async def reword_summary(db: Connection, user_id: str, summary_id: int, llm_text: str) -> None:
    await db.execute(
        "UPDATE summaries SET text = $3, by_llm = true WHERE user_id = $1 AND memory_id = $2",
        *(user_id, summary_id, llm_text),
    )
