"""What the reranker reads of each memory: both of its voices, and what a short one replies to."""

from collections.abc import Collection, Sequence
from itertools import accumulate

from afterword.db.connection import Connection
from afterword.memory.records import neighbours
from afterword.recall import budget
from afterword.recall.serving import Served

# A reranker's time grows with the length.
_MOST_TOKENS = 130
_SHORT_TOKENS = 90
_BEFORE_CHARS = 150


async def readings(
    db: Connection, user_id: str, served: Sequence[Served], terms: Collection[str]
) -> list[str]:
    texts = {own.id: "\n".join(budget.fit(_voices(own), _MOST_TOKENS, terms)) for own in served}
    short = [number for number, text in texts.items() if budget.tokens(text) <= _SHORT_TOKENS]
    for number, before in await _last_words_before(db, user_id, short):
        texts[number] = f"{before}\n{texts[number]}"
    return list(texts.values())


def affordable(texts: Sequence[str], tokens: int) -> list[str]:
    """The first ones, until they pass that many tokens together."""
    spent = accumulate(map(budget.tokens, texts), initial=0)
    return [text for text, before in zip(texts, spent, strict=False) if before < tokens]


def _voices(memory: Served) -> list[str]:
    if memory.found_by:
        return [memory.found_by]
    return [own.text for own in sorted(memory.passages, key=lambda own: own.role == "assistant")]


async def _last_words_before(db: Connection, user_id: str, ids: list[int]) -> list[tuple[int, str]]:
    rows = await db.fetch(
        f"""
        SELECT m.id, right(p.text, {_BEFORE_CHARS})
        FROM unnest($2::bigint[]) wanted,
        LATERAL (SELECT * FROM memories WHERE user_id = $1 AND id = wanted LIMIT 1) m,
        LATERAL (
            SELECT text FROM passages
            WHERE user_id = $1 AND memory_id = ({neighbours("$1", "<", 1)})
            ORDER BY position DESC LIMIT 1
        ) p
        """,
        *(user_id, ids),
    )
    return [(row[0], row[1]) for row in rows]
