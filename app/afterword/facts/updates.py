"""Enters what was read into the ledger. The caller holds the user's lock."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from afterword.core.scope import Scope
from afterword.db.connection import Connection
from afterword.facts import ledger
from afterword.facts.forget import tombstones
from afterword.facts.projection import settle
from afterword.facts.statements import LedgerEntry
from afterword.memory import identities
from afterword.strength import counters


async def unchanged(
    db: Connection, user_id: str, read: Mapping[int, tuple[datetime | None, int]]
) -> set[int]:
    """Of memories that were read, with their last change and project, those that are still so."""
    rows = await db.fetch(
        "SELECT id, updated_at, project_id FROM memories WHERE user_id = $1 AND id = ANY($2)",
        *(user_id, list(read)),
    )
    return {row[0] for row in rows if read[row[0]] == (row[1], row[2])}


async def record(
    db: Connection,
    scope: Scope,
    sources: Collection[int],
    new: Sequence[LedgerEntry],
    *,
    by_llm: bool,
) -> None:
    """Makes `new` all that this extractor says of these turns. What stays keeps its date."""
    user_id = scope.user_id
    old = [own for own in await ledger.of_sources(db, user_id, sources) if own.by_llm == by_llm]
    wanted = {_name(own): replace(own, by_llm=by_llm) for own in new}
    going = [own for own in old if wanted.pop(_name(own), None) is None]
    going = await _unpinned(db, user_id, going)
    coming = await _not_forgotten(db, user_id, list(wanted.values()))
    known = [own for own in await ledger.of_keys(db, user_id, coming) if own not in going]
    everyone = [*known, *coming]
    going += [own for own in known if _is_echo(own, everyone)]
    coming = [own for own in coming if not _is_echo(own, everyone)]
    await swap(db, scope, going, await _with_overruled(db, user_id, coming, known))


async def swap(
    db: Connection,
    scope: Scope,
    going: Sequence[LedgerEntry],
    coming: Sequence[LedgerEntry],
    touched: Sequence[LedgerEntry] = (),
) -> None:
    await ledger.remove(db, scope.user_id, going)
    await ledger.add(db, scope.user_id, coming)
    await settle(db, scope, [*going, *coming, *touched])


def _name(own: LedgerEntry) -> tuple[object, ...]:
    return own.statement.source_id, own.statement.kind, own.statement.text


async def _unpinned(db: Connection, user_id: str, entries: list[LedgerEntry]) -> list[LedgerEntry]:
    """A pinned memory keeps its statements, also if its turn is read otherwise by now."""
    if not entries:
        return []
    pinned = await counters.pinned_among(db, user_id, [entry.memory_id or 0 for entry in entries])
    return [entry for entry in entries if entry.memory_id not in pinned]


async def _with_overruled(
    db: Connection, user_id: str, new: list[LedgerEntry], known: list[LedgerEntry]
) -> list[LedgerEntry]:
    """What was said before an edit overruled it is overruled too, however late it arrives."""
    if not known:
        return new
    rows = await db.fetch(
        "SELECT id, superseded_at FROM memories WHERE user_id = $1 AND id = ANY($2) AND overruled",
        *(user_id, [entry.memory_id for entry in known]),
    )
    edited_at = {row["id"]: row["superseded_at"] for row in rows}
    homes = {(e.project_id, e.key): e.memory_id for e in known if e.memory_id in edited_at}
    return [
        replace(entry, memory_id=home) if home and entry.at <= edited_at[home] else entry
        for entry in new
        for home in [homes.get((entry.project_id, entry.key))]
    ]


async def _not_forgotten(db: Connection, user_id: str, new: list[LedgerEntry]) -> list[LedgerEntry]:
    digests = await tombstones(db, user_id, [own.statement for own in new])
    buried = await identities.known(db, user_id, digests) if digests else {}
    return [own for own, digest in zip(new, digests, strict=True) if digest not in buried]


def _is_echo(own: LedgerEntry, others: Sequence[LedgerEntry]) -> bool:
    """An assistant that repeats what was known is no evidence: it may have been shown just that."""
    said = own.statement
    if said.kind != "fact" or not said.by_assistant or said.claim.change:
        return False
    return any(
        (other.project_id, other.key) == (own.project_id, own.key)
        and (other.at, other.statement.source_id) < (own.at, said.source_id)
        for other in others
    )
