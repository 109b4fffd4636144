"""Lists the timeline: dated events in order, all of them or those that match a query."""

from typing import Annotated, Any

from pydantic import Field

from afterword.core.ids import number_in
from afterword.core.scope import Scope
from afterword.core.times import TICK
from afterword.extraction.english import claims, dates
from afterword.memory import lists, views
from afterword.memory.filters import Filter
from afterword.memory.lists import ListRequest
from afterword.recall.pipeline import recall
from afterword.recall.request import MOST_RESULTS, Query, RecallRequest
from afterword.recall.resources import Resources
from afterword.schemas.memories import AnyMemory, Happening
from afterword.schemas.replies import Page
from afterword.schemas.requests import Name

# The order hides the ranks, so an entry that only fills the list is left out.
_LEAST_SHARE_OF_BEST = 0.5


class TimelineRequest(Filter):
    query: Query | None = None
    limit: Annotated[int, Field(ge=1, le=MOST_RESULTS)] = 20
    """How many entries to list: the best matches, or without a query the latest."""
    cursor: Name | None = None
    """Without a query, a cursor leads to earlier entries."""


class Timeline(Page[Happening]):
    confident: bool
    more: int = 0
    """How many entries `limit` left out: the earlier ones, or with a query further matches."""
    unmatched: int = 0
    """How many of the filter's entries are left out for matching the query poorly."""


async def timeline(resources: Resources, scope: Scope, request: TimelineRequest) -> Timeline:
    request = _dated(request, scope)
    given = {name: getattr(request, name) for name in Filter.model_fields}
    given |= {"kinds": ["timeline"]}
    if request.query:
        return await _matching(resources, scope, request.query, given, request.limit)
    async with resources.database.connection() as db:
        listing = ListRequest(**given, limit=request.limit, cursor=request.cursor)
        page = await lists.full_page(db, scope, listing)
        rest = ListRequest(**given, cursor=page.cursor)
        more = await lists.count(db, scope, rest) if page.cursor else 0
    entries = _in_order(page.results[::-1])
    return Timeline(
        results=entries, cursor=page.cursor, hint=page.hint, confident=bool(entries), more=more
    )


async def _matching(
    resources: Resources, scope: Scope, query: str, given: dict[str, Any], limit: int
) -> Timeline:
    request = RecallRequest(
        **given, query=query, limit=MOST_RESULTS, max_tokens=10**9, include_diagnostics=True
    )
    recalled = await recall(resources, scope, request)
    signals = {number_in(result.id): result.diagnostics or {} for result in recalled.results}
    best = max(map(_match, signals.values()), default=0)
    least = min(best, _LEAST_SHARE_OF_BEST * best)
    good = [number for number, one in signals.items() if _match(one) >= least or one["all_terms"]]
    async with resources.database.connection() as db:
        found = await views.view(db, scope, good[:limit])
        total = await lists.count(db, scope, ListRequest(**given))
    return Timeline(
        results=_in_order(found),
        hint=recalled.hint,
        confident=recalled.confident,
        more=len(good[limit:]),
        unmatched=max(total - len(good), 0),
    )


def _in_order(memories: list[AnyMemory]) -> list[Happening]:
    entries = [memory for memory in memories if isinstance(memory, Happening)]
    return sorted(entries, key=lambda entry: entry.at)


def _dated(request: TimelineRequest, scope: Scope) -> TimelineRequest:
    """Moves a query's words of time, as in "what happened yesterday", into `since` and `until`."""
    if not request.query or request.since or request.until:
        return request
    if not (dated := dates.find(request.query, scope.now, scope.zone)):
        return request
    subject = dates.without(request.query)
    has_subject = claims.words_of(subject) - {"happen"}
    until = None if dated.words.startswith("since") else (dated.span.end - TICK).isoformat()
    period = {"since": dated.span.start.isoformat(), "until": until}
    return request.model_copy(update=period | {"query": subject if has_subject else None})


def _match(features: dict[str, float]) -> float:
    return max(features["words"], features["meaning"]) + features["in_period"]
