"""Retires what earlier rules extracted and today's would not. The caller holds the user's lock.

A retired memory keeps its id and its statements, as history. It is stored as superseded by itself,
so it is left out wherever a superseded memory is, and its statements end nothing.
"""

from collections.abc import Collection

from afterword.core.scope import Scope
from afterword.db.connection import Connection
from afterword.facts import ledger
from afterword.facts.projection import settle
from afterword.facts.statements import RULES_VERSION, LedgerEntry
from afterword.memory import writer


async def retire_outdated(
    db: Connection, scope: Scope, going: list[LedgerEntry]
) -> list[LedgerEntry]:
    """Retires the memories of which only earlier rules' entries among `going` are left.

    It returns the entries that are still to be removed.
    """
    user_id = scope.user_id
    outdated = [entry for entry in going if is_outdated(entry)]
    if not outdated:
        return going
    query = "SELECT id FROM memories WHERE user_id = $1 AND id = ANY($2) AND undone"
    sources = [entry.statement.source_id for entry in outdated]
    undone = {row[0] for row in await db.fetch(query, user_id, sources)}
    outdated = [entry for entry in outdated if entry.statement.source_id not in undone]
    memory_ids = {entry.memory_id for entry in outdated if entry.memory_id}
    kept = await cherished(db, user_id, memory_ids) | await _replaced(db, user_id, memory_ids)
    support = await ledger.of_memories(db, user_id, memory_ids - kept)
    leaving = {entry.id for entry in going}
    retired = memory_ids - kept - {entry.memory_id for entry in support if entry.id not in leaving}
    if retired:
        ended = await ledger.of_memories(db, user_id, await writer.retire(db, scope, retired))
        await settle(db, scope, [*(e for e in support if e.memory_id in retired), *ended])
    staying = {entry.id for entry in outdated if entry.memory_id in kept | retired}
    return [entry for entry in going if entry.id not in staying]


def is_outdated(entry: LedgerEntry) -> bool:
    """Says whether earlier rules of the local extractor read it from a turn."""
    is_local = not (entry.by_llm or entry.is_curated)
    return is_local and entry.statement.rules_version < RULES_VERSION


async def cherished(db: Connection, user_id: str, memory_ids: Collection[int]) -> set[int]:
    """Returns those that were pinned, edited or used. A use that misled does not count."""
    rows = await db.fetch(
        """
        SELECT id FROM memories WHERE user_id = $1 AND id = ANY($2)
          AND (pinned_at IS NOT NULL OR NOT derived OR (uses > 0 AND misled <= helped))
        UNION SELECT merged_into FROM memories WHERE user_id = $1 AND merged_into = ANY($2)
        UNION SELECT memory_id FROM level_texts WHERE user_id = $1 AND memory_id = ANY($2) AND given
        """,
        *(user_id, list(memory_ids)),
    )
    return {row[0] for row in rows}


async def _replaced(db: Connection, user_id: str, memory_ids: Collection[int]) -> set[int]:
    """Returns those that are history already: retired, or superseded at a request's word."""
    rows = await db.fetch(
        """
        SELECT id FROM memories
        WHERE user_id = $1 AND id = ANY($2) AND superseded_by IS NOT NULL AND NOT inferred_end
        """,
        *(user_id, list(memory_ids)),
    )
    return {row[0] for row in rows}
