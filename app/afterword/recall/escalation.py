"""A search that starts from a level: a result is given in full only if it matches."""

import asyncio
from collections.abc import Sequence

from afterword.db.connection import Connection
from afterword.index.passages import Passage
from afterword.memory import records
from afterword.recall.fusion import Ranked
from afterword.recall.recipes import LEARNING
from afterword.recall.serving import Served
from afterword.summaries import levels


async def from_level(
    db: Connection,
    user_id: str,
    ranked: Sequence[Ranked],
    served: Sequence[Served],
    level: str,
    *,
    confident: bool,
) -> list[Served]:
    """The best result of a confident reply matches, whatever words it shares with the query."""
    by_id = {memory.id: memory for memory in served}
    weak = [
        hit.id
        for place, hit in enumerate(ranked)
        if hit.id in by_id
        and by_id[hit.id].coverage < LEARNING.match_coverage
        and not (hit.features["identifier"] or (confident and place == 0))
    ]
    memories = await records.load(db, user_id, weak)
    texts = await asyncio.to_thread(lambda: [levels.text_at(own, level) for own in memories])
    for memory, text in zip(memories, texts, strict=True):
        own = by_id[memory.number]
        if text:
            by_id[own.id] = own._replace(passages=[Passage("mixed", text)], shown_at=level)
    return list(by_id.values())
