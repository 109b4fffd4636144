"""Searches with the filter, as a paged list that is ordered by relevance if there is a query."""

from afterword.core.ids import number_in
from afterword.core.scope import Scope
from afterword.memory import views
from afterword.memory.lists import ListRequest, list_memories
from afterword.recall.pipeline import recall
from afterword.recall.request import MOST_RESULTS, Query, RecallOptions, RecallRequest
from afterword.recall.resources import Resources
from afterword.schemas.memories import Listed
from afterword.schemas.replies import Page, page_of


class SearchRequest(ListRequest, RecallOptions):
    query: Query | None = None


async def search(resources: Resources, scope: Scope, request: SearchRequest) -> Page[Listed]:
    database = resources.database
    if request.query is None:
        async with database.connection() as db:
            return await list_memories(db, scope, request, resources.show)
    options = {name: getattr(request, name) for name in RecallOptions.model_fields}
    # Every page is cut from the same ranking, so that pages never overlap.
    unpaged = RecallRequest(**options, query=request.query, limit=MOST_RESULTS, max_tokens=10**9)
    recalled = await recall(resources, scope, unpaged)
    page = page_of(recalled.results, request.limit, request.cursor)
    scores = {result.id: result.score for result in page.results}
    async with database.connection() as db:
        memories = await views.view(db, scope, [number_in(i) for i in scores])
        shown = await resources.show(db, scope, memories)
    results = [item.model_copy(update={"score": scores[item.id]}) for item in shown]
    return Page(results=results, cursor=page.cursor, hint=recalled.hint)
