"""Reads and writes statements. A caller that writes holds the user's lock."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from datetime import datetime

from pydantic import TypeAdapter

from afterword.db.connection import Connection
from afterword.facts import claims
from afterword.facts.statements import LedgerEntry, Statement, digest
from afterword.index import bm25

# Of statements that may bear on one, those nearest in time. With one further off, both hold.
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
"""SQL for `memories m`: it is no turn that says something which has since ended."""
# What the user merged by hand can be undone, so it is never made one with another for good.
_UNFOLDED = """AND NOT EXISTS (
    SELECT FROM memories WHERE user_id = $1 AND id = s.source_id AND merged_into IS NOT NULL
    AND kind <> 'episode'
)"""


async def select(
    db: Connection, user_id: str, condition: str, *arguments: object, ending: str = "ORDER BY s.id"
) -> list[LedgerEntry]:
    """`condition` is SQL on `statements s`, whose own parameters start at $2."""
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
    """The ids in the body are as they were then. A merge of notes changes the columns."""
    return replace(_BODY.validate_json(body), source_id=source_id, context_ids=tuple(context_ids))


async def of_sources(db: Connection, user_id: str, ids: Collection[int]) -> list[LedgerEntry]:
    return await select(db, user_id, "AND s.source_id = ANY($2)", list(ids))


async def of_memories(db: Connection, user_id: str, ids: Collection[int]) -> list[LedgerEntry]:
    return await select(db, user_id, "AND s.memory_id = ANY($2)", list(ids))


async def of_keys(db: Connection, user_id: str, like: Iterable[LedgerEntry]) -> list[LedgerEntry]:
    """All that say the same as one of these, in its project."""
    wanted = {(own.project_id, own.key) for own in like}
    found = await select(db, user_id, "AND s.key = ANY($2)", [key for _, key in wanted])
    return [own for own in found if (own.project_id, own.key) in wanted]


async def aimed_at_by(
    db: Connection, user_id: str, these: Sequence[LedgerEntry]
) -> list[LedgerEntry]:
    """Those that held when these were said, and that these may end."""
    labels, times = [_aims(user_id, own) for own in these], [own.at for own in these]
    holding = "s.marks && $2 AND s.at <= $4 AND (s.ended_at < $5) IS NOT TRUE"
    return await _meeting(db, user_id, holding, "DESC", these, labels, max(times), min(times))


async def aiming_at(
    db: Connection, user_id: str, these: Sequence[LedgerEntry], *, earlier_too: bool = False
) -> list[LedgerEntry]:
    """Later ones that may end these."""
    labels = [_marks(user_id, own) for own in these]
    since = None if earlier_too else min((own.at for own in these), default=None)
    later = "s.aims && $2 AND (s.at < $4) IS NOT TRUE"
    return await _meeting(db, user_id, later, "ASC" if since else "DESC", these, labels, since)


async def alike(db: Connection, user_id: str, own: LedgerEntry, most: int) -> list[LedgerEntry]:
    """Those of its kind and project that share the most words with it."""
    near = "abs(extract(epoch FROM s.at - $5))"
    kinds, words = [own.statement.kind], own.statement.claim.words
    return await _sharing(db, user_id, own.project_id, kinds, words, most, own.at, near, _UNFOLDED)


async def bearing_on(
    db: Connection, user_id: str, project_id: int, words: Collection[str], at: datetime, most: int
) -> list[LedgerEntry]:
    """Of facts and notes that held at that time, those that share the most of these words."""
    holding = """AND s.at < $5 AND EXISTS (
        SELECT FROM memories WHERE user_id = $1 AND id = s.memory_id
        AND (superseded_at < $5) IS NOT TRUE
    )"""
    found = await _sharing(
        db, user_id, project_id, ("fact", "note"), words, most, at, "s.at DESC", holding
    )
    return list({own.key: own for own in found}.values())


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
        [digest(user_id, k, f"word {w}") for k in kinds for w in own] for own in (words, rare)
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
                *(user_id, own.statement.source_id, own.statement.context_ids, own.memory_id),
                *(own.project_id, own.statement.kind, own.key),
                *(_marks(user_id, own) + _words(user_id, own), _aims(user_id, own)),
                *(own.by_llm, own.at, own.recorded_at, _BODY.dump_json(own.statement).decode()),
                *(own.statement.error_id, own.ended_at),
            )
            for own in new
        ],
    )


async def remove(db: Connection, user_id: str, going: Sequence[LedgerEntry]) -> None:
    if going:
        await db.execute(
            "DELETE FROM statements WHERE user_id = $1 AND id = ANY($2)",
            user_id,
            [own.id for own in going],
        )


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
    these: Sequence[LedgerEntry],
    labels: list[list[int]],
    *times: datetime | None,
) -> list[LedgerEntry]:
    if not (wanted := list({label for own in labels for label in own})):
        return []
    return await select(
        db,
        user_id,
        # The collation keeps the primary key out of the plan, which leaves the GIN index.
        f'COLLATE "C" AND {condition} AND s.project_id = ANY($3)',
        *(wanted, list({own.project_id for own in these}), *times),
        ending=f"ORDER BY s.at {order}, s.id {order} LIMIT {_NEAREST + 10 * len(these)}",
    )


def _marks(user_id: str, own: LedgerEntry) -> list[int]:
    return [digest(user_id, mark) for mark in claims.marks(own.statement.claim, own.key)]


def _aims(user_id: str, own: LedgerEntry) -> list[int]:
    return [digest(user_id, aim) for aim in claims.aims(own.statement.claim)]


def _words(user_id: str, own: LedgerEntry) -> list[int]:
    said = own.statement
    return [digest(user_id, said.kind, f"word {word}") for word in said.claim.words]
