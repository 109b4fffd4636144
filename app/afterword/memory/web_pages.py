"""Stores the web pages that an agent read. A page belongs to a turn, and is forgotten with it."""

from collections.abc import Sequence
from typing import NamedTuple

from afterword.capture.turns import Turn
from afterword.core.scope import Scope
from afterword.db.connection import Connection
from afterword.index import passages, vectors
from afterword.index.passages import Indexed
from afterword.memory import identities, writer
from afterword.memory.records import page_text
from afterword_hooks.transcripts.web import Page


class PageRead(NamedTuple):
    """A page, and the stored turn in which it was read."""

    page: Page
    former: Page
    """The page as revision 0008 redacted it."""
    source_id: int
    project_id: int
    turn: Turn


async def store_pages(
    db: Connection, scope: Scope, key: bytes, pages: Sequence[PageRead], *, forgotten_too: bool
) -> set[int]:
    """Stores the new pages, and returns their turns' ids. The caller holds the user's lock."""
    user_id = scope.user_id
    named = {_name(key, read.turn, read.page): read for read in pages}
    if not named:
        return set()
    former = {digest: _name(key, read.turn, read.former) for digest, read in named.items()}
    sought = [*named, *former.values()]
    known = await identities.known(db, user_id, sought, forgotten_too=not forgotten_too)
    unknown = [digest for digest in named if known.keys().isdisjoint((digest, former[digest]))]
    page_ids = {digest: await writer.new_id(db) for digest in unknown}
    new = {page_id: named[digest] for digest, page_id in page_ids.items()}
    await writer.save(db, scope, [_row(scope, page_id, read) for page_id, read in new.items()])
    await db.executemany(
        """
        INSERT INTO web_pages (user_id, memory_id, source_id, url, title, body)
        VALUES ($1, $2, $3, $4, $5, $6)
        """,
        [(user_id, page_id, read.source_id, *read.page) for page_id, read in new.items()],
    )
    # A third party's text never counts as the user's own.
    indexed = [
        Indexed(
            page_id, read.project_id, passages.passages_of([("assistant", page_text(*read.page))])
        )
        for page_id, read in new.items()
    ]
    await passages.add(db, user_id, indexed)
    await vectors.embed_later(db, user_id, list(new))
    await identities.record(db, user_id, page_ids)
    return {read.source_id for read in new.values()}


async def read_in(db: Connection, user_id: str, turn_ids: Sequence[int]) -> list[int]:
    """Returns the ids of the pages that were read in these turns."""
    found = await db.fetch(
        "SELECT memory_id FROM web_pages WHERE user_id = $1 AND source_id = ANY($2)",
        user_id,
        turn_ids,
    )
    return [row[0] for row in found]


def _name(key: bytes, turn: Turn, page: Page) -> bytes:
    return identities.named(key, "page", turn.session_id, turn.id, page.url, page.text)


def _row(scope: Scope, page_id: int, read: PageRead) -> writer.MemoryRow:
    return writer.MemoryRow(
        id=page_id,
        kind="web",
        project_id=read.project_id,
        at=read.turn.at or scope.now,
        user_words="",
        last_words="",
        session_id=read.turn.session_id,
        chars=len(page_text(*read.page)),
    )
