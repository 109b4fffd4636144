"""Enters an extractor's statements into the ledger. The caller holds the user's lock."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from afterword.core.scope import Scope
from afterword.db.connection import Connection
from afterword.facts import ledger, retirement
from afterword.facts.forget import tombstones
from afterword.facts.projection import settle
from afterword.facts.statements import RULES_VERSION, LedgerEntry
from afterword.memory import identities
from afterword.strength import counters


async def unchanged(
    db: Connection, user_id: str, read: Mapping[int, tuple[datetime | None, int]]
) -> set[int]:
    """Returns the memories whose last change and project are still as they were `read`."""
    rows = await db.fetch(
        "SELECT id, updated_at, project_id FROM memories WHERE user_id = $1 AND id = ANY($2)",
        *(user_id, list(read)),
    )
    return {row[0] for row in rows if read[row[0]] == (row[1], row[2])}


async def record(
    db: Connection, scope: Scope, sources: Collection[int], new: Sequence[LedgerEntry]
) -> None:
    """Makes `new` all that the local extractor says of these turns. What stays keeps its date."""
    user_id = scope.user_id
    old = [entry for entry in await ledger.of_sources(db, user_id, sources) if not entry.by_llm]
    wanted = {
        _identity(entry): replace(
            entry, statement=replace(entry.statement, rules_version=RULES_VERSION)
        )
        for entry in new
    }
    going = [entry for entry in old if wanted.pop(_identity(entry), None) is None]
    going = await retirement.retire_outdated(db, scope, await unpinned(db, user_id, going))
    coming = await _not_forgotten(db, user_id, list(wanted.values()))
    known = [entry for entry in await ledger.of_keys(db, user_id, coming) if entry not in going]
    await swap(db, scope, going, await with_overruled(db, user_id, coming, known))


async def swap(
    db: Connection,
    scope: Scope,
    going: Sequence[LedgerEntry],
    coming: Sequence[LedgerEntry],
    touched: Sequence[LedgerEntry] = (),
) -> None:
    """Removes and adds entries, and brings the memories in line."""
    await ledger.remove(db, scope.user_id, going)
    await ledger.add(db, scope.user_id, coming)
    await settle(db, scope, [*going, *coming, *touched])


def _identity(entry: LedgerEntry) -> tuple[object, ...]:
    return entry.statement.source_id, entry.statement.kind, entry.statement.text


async def unpinned(db: Connection, user_id: str, entries: list[LedgerEntry]) -> list[LedgerEntry]:
    """Leaves out a pinned memory's entries, which stay even if their turn now reads otherwise."""
    if not entries:
        return []
    pinned = await counters.pinned_among(db, user_id, [entry.memory_id or 0 for entry in entries])
    return [entry for entry in entries if entry.memory_id not in pinned]


async def with_overruled(
    db: Connection, user_id: str, new: list[LedgerEntry], known: list[LedgerEntry]
) -> list[LedgerEntry]:
    """What was said before the user corrected it is corrected too, however late it arrives."""
    if not known:
        return new
    rows = await db.fetch(
        """
        SELECT id, superseded_at FROM memories
        WHERE user_id = $1 AND id = ANY($2) AND superseded_by <> id AND NOT inferred_end
        """,
        *(user_id, [entry.memory_id for entry in known]),
    )
    edited_at = {row["id"]: row["superseded_at"] for row in rows}
    homes = {
        (entry.project_id, entry.key): entry.memory_id
        for entry in known
        if entry.memory_id in edited_at
    }
    return [
        replace(entry, memory_id=home) if home and entry.at <= edited_at[home] else entry
        for entry in new
        for home in [homes.get((entry.project_id, entry.key))]
    ]


async def _not_forgotten(db: Connection, user_id: str, new: list[LedgerEntry]) -> list[LedgerEntry]:
    digests = await tombstones(db, user_id, [entry.statement for entry in new])
    buried = await identities.known(db, user_id, digests) if digests else {}
    return [entry for entry, digest in zip(new, digests, strict=True) if digest not in buried]
