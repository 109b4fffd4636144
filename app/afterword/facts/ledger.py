"""The ledger: reads and writes the `statements` table. Callers that write hold the user's lock."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from datetime import datetime

from pydantic import TypeAdapter

from afterword.db.connection import Connection
from afterword.facts import claims
from afterword.facts.statements import LedgerEntry, Statement, digest
from afterword.index import bm25

# Only this many statements, the nearest in time, are compared with one. Those further off all hold.
_NEAREST = 300
# The most passages that may hold the words by which look-alikes are sought.
_POSTINGS = 3_000
_BODY = TypeAdapter(Statement)
STILL_HOLDS = """NOT EXISTS (
    SELECT FROM statements s
    JOIN memories stated ON (stated.user_id, stated.id) = (s.user_id, s.memory_id)
    WHERE (s.user_id, s.source_id) = (m.user_id, m.id) AND m.kind = 'episode'
      AND (s.ended_at IS NOT NULL OR stated.overruled)
)"""
"""SQL that is false if `memories m` is a turn which says something that has since ended."""
# What the user merged by hand can be undone, so it is never folded into another for good.
_NOT_MERGED = """AND NOT EXISTS (
    SELECT FROM memories WHERE user_id = $1 AND id = s.source_id AND merged_into IS NOT NULL
    AND kind <> 'episode'
)"""


async def select(
    db: Connection, user_id: str, condition: str, *arguments: object, ending: str = "ORDER BY s.id"
) -> list[LedgerEntry]:
    """Reads entries. `condition` is SQL on `statements s`, whose own parameters start at $2."""
    rows = await db.fetch(
        f"""
        SELECT s.id, s.key, s.project_id, s.at, s.recorded_at, s.by_llm, s.memory_id,
               s.ended_at, s.source_id, s.body, s.context_ids
        FROM statements s WHERE s.user_id = $1 {condition} {ending}
        """,
        user_id,
        *arguments,
    )
    return [LedgerEntry(row[0], _statement(*row[8:]), *row[1:8]) for row in rows]


def _statement(source_id: int, body: str, context_ids: list[int]) -> Statement:
    """The ids in the stored body may be out of date, since a fold changes only the columns."""
    return replace(_BODY.validate_json(body), source_id=source_id, context_ids=tuple(context_ids))


async def of_sources(db: Connection, user_id: str, ids: Collection[int]) -> list[LedgerEntry]:
    return await select(db, user_id, "AND s.source_id = ANY($2)", list(ids))


async def of_memories(db: Connection, user_id: str, ids: Collection[int]) -> list[LedgerEntry]:
    return await select(db, user_id, "AND s.memory_id = ANY($2)", list(ids))


async def of_keys(db: Connection, user_id: str, like: Iterable[LedgerEntry]) -> list[LedgerEntry]:
    """Returns all the entries that say the same as one of these, in its project."""
    wanted = {(entry.project_id, entry.key) for entry in like}
    found = await select(db, user_id, "AND s.key = ANY($2)", [key for _, key in wanted])
    return [entry for entry in found if (entry.project_id, entry.key) in wanted]


async def aimed_at_by(
    db: Connection, user_id: str, entries: Sequence[LedgerEntry]
) -> list[LedgerEntry]:
    """Returns the entries that held when these were said, and that these may end."""
    labels, times = [_aims(user_id, entry) for entry in entries], [entry.at for entry in entries]
    holding = "s.marks && $2 AND s.at <= $4 AND (s.ended_at < $5) IS NOT TRUE"
    return await _meeting(db, user_id, holding, "DESC", entries, labels, max(times), min(times))


async def aiming_at(
    db: Connection, user_id: str, entries: Sequence[LedgerEntry], *, earlier_too: bool = False
) -> list[LedgerEntry]:
    """Returns the later entries that may end these."""
    labels = [_marks(user_id, entry) for entry in entries]
    since = None if earlier_too else min((entry.at for entry in entries), default=None)
    later = "s.aims && $2 AND (s.at < $4) IS NOT TRUE"
    return await _meeting(db, user_id, later, "ASC" if since else "DESC", entries, labels, since)


async def alike(db: Connection, user_id: str, entry: LedgerEntry, most: int) -> list[LedgerEntry]:
    """Returns the entries of the same kind and project that share the most words with this one."""
    near = "abs(extract(epoch FROM s.at - $5))"
    kinds, words = [entry.statement.kind], entry.statement.claim.words
    return await _sharing(
        db, user_id, entry.project_id, kinds, words, most, entry.at, near, _NOT_MERGED
    )


async def _sharing(
    db: Connection,
    user_id: str,
    project_id: int,
    kinds: Sequence[str],
    words: Collection[str],
    most: int,
    at: datetime,
    then_by: str,
    condition: str = "",
) -> list[LedgerEntry]:
    terms = {word: bm25.term_id(user_id, word) for word in words}
    counts = await bm25.frequencies(db, user_id, list(terms.values()))
    common = counts.keys() - bm25.rarest(counts, _POSTINGS)
    rare = [word for word, term in terms.items() if term not in common]
    every, labels = (
        [digest(user_id, kind, f"word {word}") for kind in kinds for word in group]
        for group in (words, rare)
    )
    shared = "(SELECT count(*) FROM unnest(s.marks) mark WHERE mark = ANY($6))"
    return await select(
        db,
        user_id,
        f'COLLATE "C" AND s.marks && $2 AND s.project_id = $3 {condition}',
        *(labels, project_id, most, at, every),
        ending=f"ORDER BY {shared} DESC, {then_by} LIMIT $4",
    )


async def add(db: Connection, user_id: str, new: Sequence[LedgerEntry]) -> None:
    await db.executemany(
        """
        INSERT INTO statements (user_id, source_id, context_ids, memory_id, project_id, kind, key,
                                marks, aims, by_llm, at, recorded_at, body, error_id, ended_at)
        VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)
        """,
        [
            (
                *(user_id, entry.statement.source_id, entry.statement.context_ids, entry.memory_id),
                *(entry.project_id, entry.statement.kind, entry.key),
                *(_marks(user_id, entry) + _words(user_id, entry), _aims(user_id, entry)),
                *(entry.by_llm, entry.at, entry.recorded_at),
                *(_BODY.dump_json(entry.statement).decode(), entry.statement.error_id),
                entry.ended_at,
            )
            for entry in new
        ],
    )


async def remove(db: Connection, user_id: str, going: Sequence[LedgerEntry]) -> None:
    if going:
        query = "DELETE FROM statements WHERE user_id = $1 AND id = ANY($2)"
        await db.execute(query, user_id, [entry.id for entry in going])


async def detach(db: Connection, user_id: str, entries: Sequence[LedgerEntry]) -> None:
    """Takes these statements from their memory, so that `settle` finds them another."""
    if entries:
        query = "UPDATE statements SET memory_id = NULL WHERE user_id = $1 AND id = ANY($2)"
        await db.execute(query, user_id, [entry.id for entry in entries])


async def _meeting(
    db: Connection,
    user_id: str,
    condition: str,
    order: str,
    entries: Sequence[LedgerEntry],
    labels: list[list[int]],
    *times: datetime | None,
) -> list[LedgerEntry]:
    if not (wanted := list({label for group in labels for label in group})):
        return []
    return await select(
        db,
        user_id,
        # The collation keeps the primary key out of the plan, which leaves the GIN index.
        f'COLLATE "C" AND {condition} AND s.project_id = ANY($3)',
        *(wanted, list({entry.project_id for entry in entries}), *times),
        ending=f"ORDER BY s.at {order}, s.id {order} LIMIT {_NEAREST + 10 * len(entries)}",
    )


def _marks(user_id: str, entry: LedgerEntry) -> list[int]:
    return [digest(user_id, mark) for mark in claims.marks(entry.statement.claim, entry.key)]


def _aims(user_id: str, entry: LedgerEntry) -> list[int]:
    return [digest(user_id, aim) for aim in claims.aims(entry.statement.claim)]


def _words(user_id: str, entry: LedgerEntry) -> list[int]:
    statement = entry.statement
    return [digest(user_id, statement.kind, f"word {word}") for word in statement.claim.words]
