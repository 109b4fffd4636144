"""A summary is found through its turns, and only by a search whose `kinds` ask for it."""

from collections.abc import Sequence
from dataclasses import replace

from afterword.db.connection import Connection, Params
from afterword.index.passages import Passage
from afterword.index.selection import Selection
from afterword.memory import records
from afterword.recall.candidates import describe
from afterword.recall.fusion import Ranked
from afterword.recall.serving import Served
from afterword.summaries import summary_rows

TURNS_READ = 200


def through_turns(selection: Selection) -> Selection:
    """What it selects, and the turns of the summaries that it selects."""
    own = replace(selection, folded_too=True)

    def condition(param: Params) -> str:
        summaries = (
            f"SELECT m.id FROM memories m WHERE {own.memories(param)} AND m.kind = 'summary'"
        )
        return f"""({own.memories(param)}) OR m.id IN (
            SELECT source_id FROM summary_sources
            WHERE user_id = {param(own.user_id)} AND memory_id IN ({summaries})
        )"""

    kinds = (*own.kinds, "episode")
    return Selection(own.user_id, own.project_ids, kinds, as_of=own.as_of, conditions=(condition,))


async def in_place_of_turns(
    db: Connection, selection: Selection, ranked: Sequence[Ranked], served: Sequence[Served]
) -> tuple[list[Ranked], list[Served]]:
    """Each takes the place of its best turn, or follows it if turns were asked for too."""
    by_id = {memory.id: memory for memory in served}
    homes = await summary_rows.of_turns(db, selection.user_id, by_id)
    found = await describe(db, replace(selection, folded_too=True), {*by_id, *homes.values()})
    traces = {memory.id: memory.trace for memory in found}
    loaded = await records.load(db, selection.user_id, list(traces.keys() & homes.values()))
    waiting = {summary.number: summary for summary in loaded}
    placed: list[tuple[Ranked, Served]] = []
    for hit in (own for own in ranked if own.id in by_id):
        turn = by_id[hit.id]
        if hit.id in traces:
            placed.append((hit, turn))
        if summary := waiting.pop(number := homes.get(hit.id, 0), None):
            shown = turn._replace(id=number, kind="summary", at=summary.at, turn_id=None, tags=[])
            passages = [Passage("mixed", summary.text), turn.passages[0]]
            shown = shown._replace(
                memory_type=summary.memory_type, passages=passages, trace=traces.get(number)
            )
            placed.append((hit._replace(id=number), shown))
    return [hit for hit, _ in placed], [memory for _, memory in placed]
