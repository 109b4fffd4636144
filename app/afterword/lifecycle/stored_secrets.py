"""Redacts stored memories again, in place and by the surest rules only.

Ids, pins, revisions and feedback stay. The caller holds the user's lock.
"""

import asyncio
import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from afterword.capture.turns import Turn, stored_parts
from afterword.core.scope import Scope
from afterword.db.connection import Connection, Row
from afterword.facts import derived_memories, ledger, updates
from afterword.index import passages, vectors
from afterword.index.passages import Indexed
from afterword.lifecycle import derived_secrets
from afterword.lifecycle.derived_secrets import Secrets
from afterword.memory import episodes, level_texts, records, rows
from afterword.memory.note_rows import Wording
from afterword.schemas.memories import AnyMemory, Episode, Note
from afterword.strength import retrievals
from afterword.summaries import consolidation, summary_rows
from afterword.text.redaction import redact_surely, secrets_in

# Each table's key, whose first column is the memory's id, and its columns of text.
_TEXTS = {
    "memories": (("id",), ("tags", "files")),
    "episodes": (("memory_id",), ("parts", "source", "branch", "directory")),
    "notes": (("memory_id",), ("hook", "body")),
    "note_revisions": (("memory_id", "revision"), ("hook", "body", "tags")),
    "web_pages": (("memory_id",), ("url", "title", "body")),
    "happenings": (("memory_id",), ("text", "author")),
    "level_texts": (("memory_id", "level"), ("text",)),
}
Stored = dict[str, list[Row]]
"""Rows by their table."""


async def redact_again(db: Connection, scope: Scope, memory_ids: Sequence[int]) -> None:
    user_id = scope.user_id
    stored = await _load(db, user_id, memory_ids)
    found = await asyncio.to_thread(_secrets_by_memory, stored)
    if not found:
        return
    changed, query_words = list(found), await retrievals.indexed_query_terms(db, user_id)
    before = await records.load(db, user_id, changed)
    for memory in before:
        await _redact(db, scope, memory, Secrets(found[memory.number], redact_surely))
    summaries = list(set((await summary_rows.of_turns(db, user_id, changed)).values()))
    await consolidation.rewrite(db, scope, summaries)
    await retrievals.withdraw(db, user_id, [], query_words)


async def _redact(db: Connection, scope: Scope, memory: AnyMemory, secrets: Secrets) -> None:
    user_id, number = scope.user_id, memory.number
    # A note's hook may be cut off inside a secret. A turn must stay as a resend will know it.
    clean = secrets.removed_from if memory.kind == "note" else redact_surely
    await _rewrite(db, user_id, [number], clean)
    await level_texts.outdate(db, user_id, [number], given_too=False)
    await db.execute(
        "DELETE FROM mentions WHERE user_id = $1 AND memory_id = $2 AND name = ANY($3)",
        *(user_id, number, [e.name for e in memory.entities if secrets.show_in(e.name)]),
    )
    for after in await records.load(db, user_id, [number]):
        await _reindex(db, user_id, after)
        if isinstance(memory, Episode) and isinstance(after, Episode):
            await derived_secrets.keep_refused(
                db, user_id, memory.uuid, memory.texts(), after.texts()
            )
    await _scrub_statements(db, scope, number, secrets)
    if memory.kind != "web":
        await rows.extract_later(db, user_id, [number])


async def _load(db: Connection, user_id: str, memory_ids: Sequence[int]) -> Stored:
    return {
        table: await db.fetch(
            f"""
            SELECT {", ".join(key + columns)} FROM {table} WHERE user_id = $1 AND {key[0]} = ANY($2)
            """,
            *(user_id, memory_ids),
        )
        for table, (key, columns) in _TEXTS.items()
    }


def _secrets_by_memory(stored: Stored) -> dict[int, list[str]]:
    found: dict[int, list[str]] = defaultdict(list)
    for table, (_, columns) in _TEXTS.items():
        for row in stored[table]:
            for text in (text for column in columns for text in _texts(column, row[column])):
                found[row[0]] += secrets_in(text, surely=True)
    return {number: values for number, values in found.items() if values}


def _texts(column: str, value: Any) -> Iterator[str]:
    if column == "parts":
        yield from (text for _, text in json.loads(value))
    elif value:
        yield from value if isinstance(value, list) else [value]


def _cleaned(column: str, value: Any, clean: Callable[[str], str]) -> Any:
    if column == "parts":
        return json.dumps([(kind, clean(text)) for kind, text in json.loads(value)])
    return list(map(clean, value)) if isinstance(value, list) else value and clean(value)


async def _rewrite(
    db: Connection, user_id: str, memory_ids: Sequence[int], clean: Callable[[str], str]
) -> None:
    for table, stored in (await _load(db, user_id, memory_ids)).items():
        key, columns = _TEXTS[table]
        places = [f"{name} = ${place}" for place, name in enumerate(key + columns, 2)]
        await db.executemany(
            f"""
            UPDATE {table} SET {", ".join(places[len(key) :])}
            WHERE user_id = $1 AND {" AND ".join(places[: len(key)])}
            """,
            [
                (user_id, *row[: len(key)], *(_cleaned(name, row[name], clean) for name in columns))
                for row in stored
            ],
        )


async def _reindex(db: Connection, user_id: str, memory: AnyMemory) -> None:
    """The least change of its time tells an extractor at work that what it read is out of date."""
    [(project_id, role, parts, has_hook)] = await db.fetch(
        """
        UPDATE memories m SET updated_at = updated_at + '1 microsecond'
        WHERE user_id = $1 AND id = $2
        RETURNING project_id,
            (SELECT role FROM passages WHERE user_id = $1 AND memory_id = $2 LIMIT 1),
            (SELECT parts FROM episodes WHERE user_id = $1 AND memory_id = $2),
            (SELECT hook_digest IS NOT NULL FROM notes WHERE user_id = $1 AND memory_id = $2)
        """,
        *(user_id, memory.number),
    )
    if isinstance(memory, Note):
        wording = Wording(memory.body, memory.hook if has_hook else None)
        await db.execute(
            """
            UPDATE notes SET (hook, hook_digest, text_digest) = ($3, $4, $5)
            WHERE user_id = $1 AND memory_id = $2
            """,
            *(user_id, memory.number, wording.hook, *wording.digests()),
        )
        wanted = wording.passages()
    elif isinstance(memory, Episode):
        wanted = episodes.passages_of(Turn("", None, None, "", stored_parts(parts), memory.files))
    else:
        wanted = passages.passages_of([(role, memory.text)] if role else [])
    await passages.replace(db, user_id, Indexed(memory.number, project_id, wanted))
    await vectors.embed_later(db, user_id, [memory.number])


async def _scrub_statements(db: Connection, scope: Scope, source_id: int, secrets: Secrets) -> None:
    """The memories that were derived from it are worded again, under their ids."""
    user_id = scope.user_id
    lent = await ledger.select(db, user_id, 'COLLATE "C" AND s.context_ids && $2', [source_id])
    entries = [*await ledger.of_sources(db, user_id, [source_id]), *lent]
    scrubbed = {entry.id: secrets.scrubbed(entry.statement) for entry in entries}
    going = [entry for entry in entries if scrubbed[entry.id] != entry.statement]
    coming = [replace(entry, statement=scrubbed[entry.id]) for entry in going]
    await updates.swap(db, scope, going, coming, entries)
    # They carry their turn's files, and a note among them has just gained a revision.
    derived = list(await derived_memories.among(db, user_id, [e.memory_id or 0 for e in entries]))
    await _rewrite(db, user_id, derived, secrets.removed_from)
    await level_texts.outdate(db, user_id, derived, given_too=False)
