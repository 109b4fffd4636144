"""Lists facts: those that hold now, that held at a time, or that were believed at a time."""

import asyncio
from collections import defaultdict
from dataclasses import replace
from datetime import datetime

from pydantic import BaseModel

from afterword.core.ids import MemoryId
from afterword.core.scope import Scope
from afterword.db.connection import Connection, Params
from afterword.facts import ledger
from afterword.facts.periods import Period, periods_of
from afterword.facts.shadows import shadowed
from afterword.facts.statements import LedgerEntry
from afterword.index import bm25
from afterword.index.selection import Selection
from afterword.memory import projects, records, views
from afterword.memory.filters import Group
from afterword.schemas.memories import Fact
from afterword.schemas.replies import Limit, Page, cursor_after, offset_of, page_of
from afterword.schemas.requests import Name, ProjectRequest, TimeText
from afterword.text.english import names
from afterword.text.terms import query_terms


class FactsRequest(ProjectRequest):
    entity: Name | None = None
    """A name in any of its spellings, or words that the fact holds."""
    as_of: TimeText | None = None
    """Lists what was true at this time. A date alone is that day's end."""
    known_at: TimeText | None = None
    """Answers from what had been learned until this time."""
    history: bool = False
    """Includes the facts that no longer hold."""
    group_id: Group | None = None
    limit: Limit = 100
    cursor: Name | None = None


class Span(BaseModel):
    since: datetime | None
    """When the earliest fact became true. Null if there is none."""


async def list_facts(db: Connection, scope: Scope, request: FactsRequest) -> Page[Fact]:
    """Lists facts, the latest to become true first."""
    project_ids, hint = await projects.for_reading(db, scope)
    as_of = scope.end_time(request.as_of) if request.as_of else None
    selection = Selection(
        scope.user_id,
        project_ids,
        ("fact",),
        as_of=as_of,
        superseded_too=request.history,
        group_id=request.group_id,
    )
    hidden = [] if request.history else await shadowed(db, selection, "fact")
    if request.known_at:
        page = await _believed(db, selection, request, scope.end_time(request.known_at), hidden)
    else:
        start = offset_of(request.cursor)
        ids = await _ids(db, selection, request.entity, hidden, request.limit + 1, start)
        following = cursor_after(start, request.limit, ids)
        page = Page(results=await _load(db, scope.user_id, ids[: request.limit]), cursor=following)
    results = await views.with_strength(db, scope, page.results)
    return Page(results=results, cursor=page.cursor, hint=hint)


async def span(db: Connection, scope: Scope) -> Span:
    project_ids, _ = await projects.for_reading(db, scope)
    param = Params()
    chosen = Selection(scope.user_id, project_ids, ("fact",), superseded_too=True).memories(param)
    since = await db.fetchval(f"SELECT min(m.at) FROM memories m WHERE {chosen}", *param)
    return Span(since=since)


async def _ids(
    db: Connection,
    selection: Selection,
    entity: str | None,
    hidden: list[int],
    most: int | None = None,
    start: int = 0,
) -> list[int]:
    param = Params()
    chosen = f"{selection.memories(param)} AND m.id <> ALL({param(hidden)}::bigint[])"
    if entity:
        terms = [bm25.term_id(selection.user_id, term) for term in query_terms(entity)]
        joined = "user_id = m.user_id AND memory_id = m.id"
        chosen += f""" AND (
            EXISTS (SELECT FROM mentions WHERE {joined} AND entity = {param(names.key_of(entity))})
            OR EXISTS (SELECT FROM passage_terms WHERE {joined} AND terms @> {param(terms or [-1])})
        )"""
    rows = await db.fetch(
        f"""
        SELECT m.id FROM memories m WHERE {chosen}
        ORDER BY m.at DESC, m.id DESC LIMIT {param(most)} OFFSET {param(start)}
        """,
        *param,
    )
    return [row[0] for row in rows]


async def _load(db: Connection, user_id: str, ids: list[int]) -> list[Fact]:
    return [memory for memory in await records.load(db, user_id, ids) if isinstance(memory, Fact)]


async def _believed(
    db: Connection, selection: Selection, request: FactsRequest, then: datetime, hidden: list[int]
) -> Page[Fact]:
    """Derives the periods again, from the statements that had been entered by then."""
    user_id, as_of = selection.user_id, selection.as_of
    ever = replace(selection, as_of=None, superseded_too=True)
    wanted = set(await _ids(db, ever, request.entity, hidden))
    statements = await ledger.select(
        db,
        user_id,
        """AND s.kind <> 'timeline' AND s.recorded_at <= $2
           AND (s.project_id = ANY($3) OR $3 IS NULL)""",
        *(then, selection.project_ids),
    )
    decided = await db.fetch(
        """
        SELECT id, pinned_at <= $3 AS pinned, superseded_at <= $3 AND NOT inferred_end AS replaced
        FROM memories WHERE user_id = $1 AND id = ANY($2)
        """,
        *(user_id, list(wanted), then),
    )
    retired = await db.fetch(
        "SELECT id FROM memories WHERE user_id = $1 AND superseded_by = id AND superseded_at <= $2",
        *(user_id, then),
    )
    pinned = {row["id"] for row in decided if row["pinned"]}
    # No statement says that an edit replaced a fact.
    wanted -= {row["id"] for row in decided if row["replaced"] and not request.history}
    derived = await asyncio.to_thread(_periods, statements, pinned, {row[0] for row in retired})
    periods = [
        period
        for period in derived
        if period.support[0].memory_id in wanted
        and (as_of is None or period.start <= as_of)
        and (request.history or (period.holds_at(as_of) if as_of else period.ended_by is None))
    ]
    periods.sort(key=lambda period: (period.start, period.support[0].id), reverse=True)
    page = page_of(periods, request.limit, request.cursor)
    fact_ids = [period.support[0].memory_id or 0 for period in page.results]
    today = {fact.id: fact for fact in await _load(db, user_id, fact_ids)}
    results = [
        _as_believed(fact, period)
        for fact_id, period in zip(fact_ids, page.results, strict=True)
        if (fact := today.get(str(MemoryId("fact", fact_id))))
    ]
    return Page(results=results, cursor=page.cursor)


def _periods(statements: list[LedgerEntry], pinned: set[int], retired: set[int]) -> list[Period]:
    """A retired memory keeps its own statements, and they end nothing."""
    apart: dict[int | None, list[LedgerEntry]] = defaultdict(list)
    for entry in statements:
        apart[entry.memory_id if entry.memory_id in retired else None].append(entry)
    return [*periods_of(apart.pop(None, []), pinned=pinned), *map(Period, apart.values())]


def _as_believed(fact: Fact, period: Period) -> Fact:
    ended_by = period.ended_by
    successor = MemoryId(ended_by.statement.kind, ended_by.memory_id or 0) if ended_by else None
    sources = dict.fromkeys(entry.statement.source_id for entry in period.support)
    believed = {
        "text": period.representative.statement.text,
        "at": period.start,
        "valid_from": period.start,
        "valid_to": period.end or (fact.valid_to if fact.retired else None),
        "recorded_at": period.recorded_at,
        "retracted_at": period.retracted_at,
        "sources": [str(MemoryId("episode", source_id)) for source_id in sources],
        "superseded_by": str(successor) if successor else None,
    }
    return fact.model_copy(update=believed)
