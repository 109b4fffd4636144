"""A summary is found through its turns, and only by a search whose `kinds` ask for it."""

from collections.abc import Sequence
from dataclasses import replace

from afterword.condensing import summary_rows
from afterword.core.ids import MemoryId
from afterword.db.connection import Connection
from afterword.index.passages import Passage
from afterword.index.selection import Selection
from afterword.memory import records
from afterword.recall.fusion import Ranked
from afterword.recall.serving import Served
from afterword.strength import standing

TURNS_READ = 200
_CONDENSED = """m.kind <> 'episode' OR EXISTS (
    SELECT FROM summary_sources
    WHERE (user_id, source_id) = (m.user_id, m.id) AND memory_id IS NOT NULL
)"""


def through_turns(selection: Selection) -> Selection:
    if "episode" in selection.kinds:
        return selection
    conditions = (*selection.conditions, lambda _: _CONDENSED)
    return replace(selection, kinds=(*selection.kinds, "episode"), conditions=conditions)


async def in_place_of_turns(
    db: Connection, selection: Selection, ranked: Sequence[Ranked], served: Sequence[Served]
) -> tuple[list[Ranked], list[Served]]:
    """Each takes the place of its best turn, or follows it if turns were asked for too."""
    by_id = {memory.id: memory for memory in served}
    homes = await summary_rows.of_turns(db, selection.user_id, by_id)
    loaded = await records.load(db, selection.user_id, list(set(homes.values())))
    traces = await standing.traces(db, selection.user_id, set(homes.values()))
    waiting = {MemoryId.parse(summary.id).number: summary for summary in loaded}
    placed: list[tuple[Ranked, Served]] = []
    for hit in (own for own in ranked if own.id in by_id):
        turn = by_id[hit.id]
        if turn.kind in selection.kinds:
            placed.append((hit, turn))
        if summary := waiting.pop(number := homes.get(hit.id, 0), None):
            shown = turn._replace(id=number, kind="summary", at=summary.at, turn_id=None, tags=[])
            passages = [Passage("mixed", summary.text), turn.passages[0]]
            shown = shown._replace(
                memory_type=summary.memory_type, passages=passages, trace=traces.get(number)
            )
            placed.append((hit._replace(id=number), shown))
    return [hit for hit, _ in placed], [memory for _, memory in placed]
