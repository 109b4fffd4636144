"""Projects the ledger onto memories: gives each period its memory, after statements change."""

from collections.abc import Sequence
from datetime import datetime

from afterword.core.scope import Scope
from afterword.db.connection import Connection
from afterword.facts import derived_memories, folds, ledger
from afterword.facts.derived_memories import PeriodMemory
from afterword.facts.periods import Period, contradicts, periods_of
from afterword.facts.statements import LedgerEntry
from afterword.memory import writer
from afterword.strength import links


async def settle(db: Connection, scope: Scope, changed: Sequence[LedgerEntry]) -> list[int]:
    """Derives again the periods that these entries bear on, and writes their memories.

    It returns the derived memories that it looked at and kept. The caller holds the user's lock.
    """
    if not changed:
        return []
    user_id = scope.user_id
    statements = await _affected(db, user_id, changed)
    periods = await _periods(db, user_id, statements)
    before = {entry.memory_id for entry in (*statements, *changed) if entry.memory_id}
    derived = await derived_memories.among(db, user_id, before)
    memory_ids = await _memory_ids(db, scope, periods, derived)
    memory_of: dict[int, int] = {}
    ends: dict[int, datetime | None] = {}
    for period, memory_id in zip(periods, memory_ids, strict=True):
        for entry in period.support:
            memory_of[entry.id] = memory_id
            ends[entry.id] = period.ended_by.at if period.ended_by else None
    await db.executemany(
        "UPDATE statements SET memory_id = $3, ended_at = $4 WHERE user_id = $1 AND id = $2",
        [
            (user_id, entry.id, memory_of[entry.id], ends[entry.id])
            for entry in statements
            if (entry.memory_id, entry.ended_at) != (memory_of[entry.id], ends[entry.id])
        ],
    )
    settled = []
    for period, memory_id in zip(periods, memory_ids, strict=True):
        ended_by = period.ended_by
        successor = memory_of.get(ended_by.id, ended_by.memory_id) if ended_by else None
        settled.append(PeriodMemory(memory_id, period, successor))
    await derived_memories.write(
        db, scope, [memory for memory in settled if not _curated(memory.period, derived)]
    )
    # A note that was said twice, with its opposite in between, holds as its later period does.
    in_order = sorted(settled, key=lambda memory: memory.period.support[-1].at)
    latest = {memory.id: memory for memory in in_order}
    await derived_memories.set_ends(db, user_id, list(latest.values()))
    unused = derived.difference(memory_ids)
    for former, heir in {entry.memory_id: memory_of[entry.id] for entry in statements}.items():
        if former and former in unused:
            await links.prune(db, scope, [former, heir])
            await folds.redirect(db, user_id, former, heir)
    await writer.skip_as_successors(db, user_id, list(unused))
    await writer.erase(db, user_id, list(unused))
    return list(derived - unused)


async def _affected(
    db: Connection, user_id: str, changed: Sequence[LedgerEntry]
) -> list[LedgerEntry]:
    """Returns the entries with these keys, those that they end, and those that either succeeded."""
    near = await ledger.aimed_at_by(db, user_id, changed)
    ended = [old for old in near if any(contradicts(new, old) for new in changed)]
    same_keys = await ledger.of_keys(db, user_id, [*changed, *ended])
    if not (memory_ids := [entry.memory_id for entry in (*same_keys, *changed) if entry.memory_id]):
        return same_keys
    earlier = await ledger.select(
        db,
        user_id,
        """AND s.memory_id = ANY(ARRAY(
            SELECT id FROM memories WHERE user_id = $1 AND superseded_by = ANY($2)
        ))""",
        memory_ids,
    )
    return await ledger.of_keys(db, user_id, [*same_keys, *earlier]) if earlier else same_keys


async def _periods(db: Connection, user_id: str, statements: list[LedgerEntry]) -> list[Period]:
    """Derives the periods. A memory that a request superseded only keeps its statements."""
    others = await ledger.aiming_at(db, user_id, statements)
    if closed := [entry.memory_id for entry in statements if entry.ended_at]:
        successors = "SELECT superseded_by FROM memories WHERE user_id = $1 AND id = ANY($2)"
        others += await ledger.select(
            db, user_id, f"AND s.memory_id = ANY(ARRAY({successors}))", closed
        )
    memory_ids = [entry.memory_id for entry in (*statements, *others) if entry.memory_id]
    query = """
        SELECT id, superseded_by, inferred_end, pinned_at FROM memories
        WHERE user_id = $1 AND id = ANY($2)
    """
    states = await db.fetch(query, user_id, memory_ids) if memory_ids else []
    ended = [row[:3] for row in states if row["superseded_by"]]
    retired = {memory_id for memory_id, _, inferred in ended if not inferred}
    silent = retired - {successor for _, successor, inferred in ended if inferred}
    periods = periods_of(
        [entry for entry in statements if entry.memory_id not in retired],
        [entry for entry in others if entry.memory_id not in silent],
        pinned={row["id"] for row in states if row["pinned_at"]},
    )
    kept = (
        [entry for entry in statements if entry.memory_id == memory_id] for memory_id in retired
    )
    return periods + [Period(support) for support in kept if support]


def _curated(period: Period, derived: set[int]) -> list[int]:
    """Returns the user's own notes or entries that stand for the period, the earliest first."""
    # A note that says it itself counts at the time of its own statement.
    saying = [entry.memory_id for entry in period.support if entry.is_curated]
    adopted = [entry.memory_id for entry in period.support if entry.memory_id not in derived]
    return list(dict.fromkeys(filter(None, saying or adopted)))


async def _memory_ids(
    db: Connection, scope: Scope, periods: list[Period], derived: set[int]
) -> list[int]:
    """Picks each period's memory: the user's own, else the one that it had, else a new one."""
    memory_ids: list[int] = []
    free = set(derived)
    folded: dict[int, int] = {}
    for period in periods:
        if curated := [folded.get(note_id, note_id) for note_id in _curated(period, derived)]:
            curated = await folds.up_to_date(db, scope.user_id, list(dict.fromkeys(curated)))
            memory_id = await folds.fold(db, scope, curated)
            folded |= {former: memory_id for former, heir in folded.items() if heir in curated}
            folded |= dict.fromkeys(curated, memory_id)
        else:
            memory_id = min(free & {entry.memory_id or 0 for entry in period.support}, default=0)
            free.discard(memory_id)
        memory_ids.append(memory_id)
    spare = iter(await writer.new_ids(db, memory_ids.count(0)))
    return [folded.get(memory_id, memory_id) or next(spare) for memory_id in memory_ids]
