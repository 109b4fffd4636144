"""A memory that was merged away is still found by its words, and gives its place to its sibling."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from afterword.db.connection import Connection
from afterword.index.selection import Selection
from afterword.recall.candidates import describe
from afterword.recall.fusion import Ranked
from afterword.recall.serving import Served


async def survivors(
    db: Connection, selection: Selection, folded: Sequence[int]
) -> dict[int, int | None]:
    """None where that one was superseded. One whose sibling the filter leaves out has no entry."""
    rows = await db.fetch(
        """
        WITH RECURSIVE line (folded, id) AS (
            SELECT id, merged_into FROM memories WHERE user_id = $1 AND id = ANY($2)
            UNION
            SELECT folded, (SELECT merged_into FROM memories WHERE user_id = $1 AND id = line.id)
            FROM line WHERE id IS NOT NULL
        )
        SELECT folded, m.id, m.superseded_by IS NOT NULL FROM line, LATERAL (
            SELECT * FROM memories WHERE user_id = $1 AND id = line.id LIMIT 1
        ) m WHERE m.merged_into IS NULL
        """,
        *(selection.user_id, folded),
    )
    found = await describe(db, replace(selection, folded_too=False), {row[1] for row in rows})
    selected = {memory.id for memory in found}
    return {
        number: heir if heir in selected else None
        for number, heir, is_superseded in rows
        if heir in selected or is_superseded
    }


def in_their_places(
    ranked: Sequence[Ranked], heirs: Mapping[int, int | None]
) -> tuple[list[Ranked], dict[int, int]]:
    """Also gives, for a sibling, the folded memory that matched better than it did."""
    placed: dict[int, Ranked] = {}
    found_by = {}
    for hit in ranked:
        if (number := heirs.get(hit.id, hit.id)) and number not in placed:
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
