"""Redacts stored memories again, in place and by the surest rules only.

Ids, pins, revisions and feedback stay. The caller holds the user's lock.
"""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from afterword.core.scope import Scope
from afterword.db.connection import Connection
from afterword.facts import derived_memories, ledger, updates
from afterword.lifecycle import derived_secrets
from afterword.lifecycle.derived_secrets import Secrets
from afterword.memory import level_texts, records, stored_texts, writer
from afterword.schemas.memories import AnyMemory, Episode
from afterword.strength import retrievals
from afterword.summaries import consolidation, summary_rows
from afterword.text.redaction import redact_surely, secrets_in


async def redact_again(db: Connection, scope: Scope, memory_ids: Sequence[int]) -> None:
    user_id = scope.user_id
    stored = await stored_texts.load(db, user_id, memory_ids)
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
    await stored_texts.rewrite(db, user_id, [number], clean)
    await level_texts.outdate(db, user_id, [number], given_too=False)
    await db.execute(
        "DELETE FROM mentions WHERE user_id = $1 AND memory_id = $2 AND name = ANY($3)",
        *(user_id, number, [e.name for e in memory.entities if secrets.show_in(e.name)]),
    )
    for after in await records.load(db, user_id, [number]):
        await stored_texts.reindex(db, user_id, after)
        if isinstance(memory, Episode) and isinstance(after, Episode):
            await derived_secrets.keep_refused(
                db, user_id, memory.uuid, memory.texts(), after.texts()
            )
    await _scrub_statements(db, scope, number, secrets)
    if memory.kind != "web":
        await writer.extract_later(db, user_id, [number])


def _secrets_by_memory(stored: stored_texts.RowsByTable) -> dict[int, list[str]]:
    found: dict[int, list[str]] = defaultdict(list)
    for memory_id, text in stored_texts.texts_in(stored):
        found[memory_id] += secrets_in(text, surely=True)
    return {memory_id: values for memory_id, values in found.items() if values}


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
    await stored_texts.rewrite(db, user_id, derived, secrets.removed_from)
    await level_texts.outdate(db, user_id, derived, given_too=False)
