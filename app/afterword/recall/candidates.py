"""What ranking knows of a memory beyond its scores: its traits and its place in its session."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from afterword.db.connection import Connection, Params
from afterword.index.selection import GLOBAL, Selection
from afterword.memory.records import neighbours
from afterword.strength.decay import Trace
from afterword.strength.sql import TRACE

_NO_TRACE = Trace(0, datetime.min.replace(tzinfo=UTC))
_MOST_WITHIN = 2_000


class Candidate(NamedTuple):
    id: int
    session_id: str | None
    at: datetime
    traits: int
    user_chars: int
    before: list[int]
    """The two turns before it, nearest first."""
    after: list[int]
    is_turn: bool = True
    sources: Sequence[int] = ()
    """Of a derived memory, the latest turns that said it."""
    is_note: bool = False
    is_global: bool = False
    trace: Trace = _NO_TRACE


SOURCES = """ARRAY(
    SELECT source_id FROM statements WHERE user_id = {user} AND memory_id = m.id
    ORDER BY at DESC LIMIT 2
)"""


async def describe(db: Connection, selection: Selection, ids: Collection[int]) -> list[Candidate]:
    """Those of the memories that the filter selects."""
    param = Params()
    user = param(selection.user_id)
    rows = await db.fetch(
        f"""
        SELECT m.id, m.session_id, m.at, m.traits, m.user_chars,
               ARRAY({neighbours(user, "<", 2)}), ARRAY({neighbours(user, ">", 2)}),
               m.kind = 'episode',
               CASE WHEN m.derived THEN {SOURCES.format(user=user)} ELSE '{{}}' END,
               m.kind = 'note', m.project_id = {GLOBAL}, {TRACE}
        FROM unnest({param(list(ids))}::bigint[]) wanted,
        LATERAL (SELECT * FROM memories WHERE user_id = {user} AND id = wanted LIMIT 1) m
        WHERE {selection.memories(param)}
        """,
        *param,
    )
    return [Candidate._make((*row[:11], Trace(*row[11:]))) for row in rows]


async def within(
    db: Connection, selection: Selection, period: tuple[datetime, datetime]
) -> list[int]:
    """The latest selected memories of that time."""
    param = Params()
    ids: list[int] = await db.fetchval(
        f"""
        SELECT ARRAY(
            SELECT m.id FROM memories m WHERE {selection.memories(param)} AND NOT m.derived
              AND m.at >= {param(period[0])} AND m.at < {param(period[1])}
            ORDER BY m.at DESC LIMIT {_MOST_WITHIN}
        )
        """,
        *param,
    )
    return ids
