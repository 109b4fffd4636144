"""What the agent read on the web. A page comes from a turn, and goes when that turn goes."""

from collections.abc import Sequence
from typing import NamedTuple

from afterword.capture.turns import Page, Turn
from afterword.core.scope import Scope
from afterword.db.connection import Connection
from afterword.index import passages, vectors
from afterword.index.passages import Indexed
from afterword.memory import identities, writer
from afterword.memory.records import page_text


class Reading(NamedTuple):
    """A page, and the stored turn in which it was read."""

    page: Page
    former: Page
    """The page as revision 0008 redacted it."""
    source_id: int
    project_id: int
    turn: Turn


async def store_pages(
    db: Connection, scope: Scope, key: bytes, readings: Sequence[Reading], *, forgotten_too: bool
) -> set[int]:
    """Stores those that are new, and returns their turns. The caller holds the user's lock."""
    user_id = scope.user_id
    named = {_name(key, reading.turn, reading.page): reading for reading in readings}
    if not named:
        return set()
    former = {digest: _name(key, reading.turn, reading.former) for digest, reading in named.items()}
    sought = [*named, *former.values()]
    known = await identities.known(db, user_id, sought, forgotten_too=not forgotten_too)
    unknown = [digest for digest in named if known.keys().isdisjoint((digest, former[digest]))]
    numbers = {digest: await writer.new_id(db) for digest in unknown}
    new = {number: named[digest] for digest, number in numbers.items()}
    await writer.save(db, scope, [_row(scope, number, reading) for number, reading in new.items()])
    await db.executemany(
        """
        INSERT INTO web_pages (user_id, memory_id, source_id, url, title, body)
        VALUES ($1, $2, $3, $4, $5, $6)
        """,
        [(user_id, number, reading.source_id, *reading.page) for number, reading in new.items()],
    )
    # A third party's text never counts as the user's own.
    indexed = [
        Indexed(number, r.project_id, passages.passages_of([("assistant", page_text(*r.page))]))
        for number, r in new.items()
    ]
    await passages.add(db, user_id, indexed)
    await vectors.embed_later(db, user_id, list(new))
    await identities.record(db, user_id, numbers)
    return {reading.source_id for reading in new.values()}


async def read_in(db: Connection, user_id: str, turns: Sequence[int]) -> list[int]:
    found = await db.fetch(
        "SELECT memory_id FROM web_pages WHERE user_id = $1 AND source_id = ANY($2)", user_id, turns
    )
    return [row[0] for row in found]


def _name(key: bytes, turn: Turn, page: Page) -> bytes:
    return identities.named(key, "page", turn.session_id, turn.id, page.url, page.text)


def _row(scope: Scope, number: int, reading: Reading) -> writer.MemoryRow:
    return writer.MemoryRow(
        id=number,
        kind="web",
        project_id=reading.project_id,
        at=reading.turn.at or scope.now,
        user_words="",
        last_words="",
        session_id=reading.turn.session_id,
        chars=len(page_text(*reading.page)),
    )
