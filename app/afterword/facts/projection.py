"""Brings memories in line with the ledger, after statements came or went."""

from collections.abc import Sequence

from afterword.core.scope import Scope
from afterword.db.connection import Connection
from afterword.facts import derived_memories, folds, ledger
from afterword.facts.derived_memories import Settled
from afterword.facts.periods import Period, contradicts, periods_of
from afterword.facts.statements import LedgerEntry
from afterword.memory import writer
from afterword.strength import links


async def settle(db: Connection, scope: Scope, changed: Sequence[LedgerEntry]) -> list[int]:
    """Returns the derived memories that it looked at. The caller holds the user's lock."""
    if not changed:
        return []
    user_id = scope.user_id
    statements = await _affected(db, user_id, changed)
    periods = await _periods(db, user_id, statements)
    before = {own.memory_id for own in (*statements, *changed) if own.memory_id}
    derived = await derived_memories.among(db, user_id, before)
    numbers = await _numbers(db, scope, periods, derived)
    homes = {
        own.id: n for period, n in zip(periods, numbers, strict=True) for own in period.support
    }
    ends = {
        own.id: period.ended_by and period.ended_by.at
        for period in periods
        for own in period.support
    }
    await db.executemany(
        "UPDATE statements SET memory_id = $3, ended_at = $4 WHERE user_id = $1 AND id = $2",
        [
            (user_id, own.id, homes[own.id], ends[own.id])
            for own in statements
            if (own.memory_id, own.ended_at) != (homes[own.id], ends[own.id])
        ],
    )
    settled = [
        Settled(number, period, homes.get(ended_by.id, ended_by.memory_id) if ended_by else None)
        for period, number in zip(periods, numbers, strict=True)
        for ended_by in [period.ended_by]
    ]
    await derived_memories.write(
        db, scope, [own for own in settled if not _curated(own.period, derived)]
    )
    # A note that was said twice, with its opposite in between, holds as its later period does.
    latest = {own.id: own for own in sorted(settled, key=lambda own: own.period.support[-1].at)}
    await derived_memories.set_ends(db, user_id, list(latest.values()))
    unused = derived.difference(numbers)
    for former, heir in {own.memory_id: homes[own.id] for own in statements}.items():
        if former and former in unused:
            await links.prune(db, scope, [former, heir])
            await folds.redirect(db, user_id, former, heir)
    await writer.skip_as_successors(db, user_id, list(unused))
    await writer.erase(db, user_id, list(unused))
    return list(derived - unused)


async def _affected(
    db: Connection, user_id: str, changed: Sequence[LedgerEntry]
) -> list[LedgerEntry]:
    """Those with the same keys, those that they end, and those that name either as successor."""
    near = await ledger.aimed_at_by(db, user_id, changed)
    ended = [old for old in near if any(contradicts(new, old) for new in changed)]
    own = await ledger.of_keys(db, user_id, [*changed, *ended])
    if not (numbers := [s.memory_id for s in (*own, *changed) if s.memory_id]):
        return own
    earlier = await ledger.select(
        db,
        user_id,
        """AND s.memory_id = ANY(ARRAY(
            SELECT id FROM memories WHERE user_id = $1 AND superseded_by = ANY($2)
        ))""",
        numbers,
    )
    return await ledger.of_keys(db, user_id, [*own, *earlier]) if earlier else own


async def _periods(db: Connection, user_id: str, statements: list[LedgerEntry]) -> list[Period]:
    """A memory that a request superseded keeps its statements, and takes no further part."""
    others = await ledger.aiming_at(db, user_id, statements)
    if closed := [own.memory_id for own in statements if own.ended_at]:
        successors = "SELECT superseded_by FROM memories WHERE user_id = $1 AND id = ANY($2)"
        others += await ledger.select(
            db, user_id, f"AND s.memory_id = ANY(ARRAY({successors}))", closed
        )
    numbers = [own.memory_id for own in (*statements, *others) if own.memory_id]
    query = """
        SELECT id, superseded_by, inferred_end, pinned_at FROM memories
        WHERE user_id = $1 AND id = ANY($2)
    """
    states = await db.fetch(query, user_id, numbers) if numbers else []
    ended = [row[:3] for row in states if row["superseded_by"]]
    retired = {number for number, _, inferred in ended if not inferred}
    silent = retired - {successor for _, successor, inferred in ended if inferred}
    periods = periods_of(
        [own for own in statements if own.memory_id not in retired],
        [own for own in others if own.memory_id not in silent],
        pinned={row["id"] for row in states if row["pinned_at"]},
    )
    kept = ([own for own in statements if own.memory_id == number] for number in retired)
    return periods + [Period(support) for support in kept if support]


def _curated(period: Period, derived: set[int]) -> list[int]:
    """The notes or entries of the user's own that stand for it, the earliest said first."""
    # A note that says it itself counts at the time of its own statement.
    saying = [entry.memory_id for entry in period.support if entry.is_curated]
    adopted = [entry.memory_id for entry in period.support if entry.memory_id not in derived]
    return list(dict.fromkeys(filter(None, saying or adopted)))


async def _numbers(
    db: Connection, scope: Scope, periods: list[Period], derived: set[int]
) -> list[int]:
    """Each period's memory: a curated one, else the one that it had, else a new one."""
    numbers: list[int] = []
    free = set(derived)
    folded: dict[int, int] = {}
    for period in periods:
        if curated := list(dict.fromkeys(folded.get(n, n) for n in _curated(period, derived))):
            curated = await folds.up_to_date(db, scope.user_id, curated)
            number = await folds.fold(db, scope, curated)
            folded |= {former: number for former, heir in folded.items() if heir in curated}
            folded |= dict.fromkeys(curated, number)
        else:
            number = min(free & {own.memory_id or 0 for own in period.support}, default=0)
            free.discard(number)
        numbers.append(number)
    spare = iter(await writer.new_ids(db, numbers.count(0)))
    return [folded.get(number, number) or next(spare) for number in numbers]
