"""A memory that was merged away is still found by its words, and gives its place to its sibling."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from afterword.db.connection import Connection
from afterword.index.selection import Selection
from afterword.recall.candidates import describe
from afterword.recall.fusion import Ranked
from afterword.recall.serving import Served

_MOST_STEPS = 100


async def survivors(db: Connection, selection: Selection, folded: Sequence[int]) -> dict[int, int]:
    """For each, the one that stayed, or what superseded that.

    Where the filter selects neither, it has no entry, and stands for itself.
    """
    rows = await db.fetch(
        """
        WITH RECURSIVE line (folded, id, steps) AS (
            SELECT id, merged_into, 0 FROM memories WHERE user_id = $1 AND id = ANY($2)
            UNION ALL
            SELECT folded, (
                SELECT coalesce(merged_into, superseded_by) FROM memories
                WHERE user_id = $1 AND id = line.id
            ), steps + 1
            FROM line WHERE id IS NOT NULL AND steps < $3
        )
        SELECT folded, id FROM line WHERE id IS NOT NULL ORDER BY steps DESC
        """,
        *(selection.user_id, folded, _MOST_STEPS),
    )
    found = await describe(db, replace(selection, folded_too=False), {row[1] for row in rows})
    selected = {memory.id for memory in found}
    return {number: heir for number, heir in rows if heir in selected}


def in_their_places(
    ranked: Sequence[Ranked], heirs: Mapping[int, int]
) -> tuple[list[Ranked], dict[int, int]]:
    """Also gives, for a sibling, the folded memory that matched better than it did."""
    placed: dict[int, Ranked] = {}
    found_by = {}
    for hit in ranked:
        if (number := heirs.get(hit.id, hit.id)) not in placed:
            placed[number] = hit._replace(id=number)
            if number != hit.id:
                found_by[number] = hit.id
    return list(placed.values()), found_by


def with_folded(served: Sequence[Served], found_by: Mapping[int, int]) -> list[Served]:
    """A sibling keeps the folded memory's passage, where that holds more of the query."""
    by_id = {memory.id: memory for memory in served}
    kept = []
    for own in (memory for memory in served if memory.id not in found_by.values()):
        folded = by_id.get(found_by.get(own.id, 0))
        if folded and folded.coverage > own.coverage:
            own = own._replace(folded=folded, coverage=folded.coverage)
        kept.append(own)
    return kept
