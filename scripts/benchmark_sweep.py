"""Counts the rows that a large store's sweep writes, and checks that missing it changes nothing."""

import argparse
import asyncio
import random
import statistics
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from histories import Json
from report import table
from store_copies import Copy, opened

_USER = "large"
_SESSION_TURNS = 50
_DAY = timedelta(days=1)
_START = datetime(2026, 1, 1, tzinfo=UTC)
_END = _START + 365 * _DAY
_DAYS_MISSED = 30
_WORDS = "cache queue index deploy login export report billing search upload schema token".split()  # noqa: SIM905


async def fill(store: Copy, memories: int) -> None:
    """Store a year of made-up sessions, with feedback on a pair of turns in each."""
    rng, sessions = random.Random(1), memories // _SESSION_TURNS
    for session in range(sessions):
        store.now = _START + (_END - _START) * session / sessions
        turns = [
            {
                "at": (store.now + timedelta(seconds=number)).isoformat(),
                "user": f"Why is the {rng.choice(_WORDS)} slow in case {rng.randrange(9999)}?",
                "assistant": f"The {rng.choice(_WORDS)} waited for the {rng.choice(_WORDS)}.",
            }
            for number in range(_SESSION_TURNS)
        ]
        await store.post("/ingest", user_id=_USER, session_id=f"s{session}", turns=turns)
        pair = [f"e:{session * _SESSION_TURNS + number}" for number in (1, 2)]
        await store.post("/api/reinforce", user_id=_USER, ids=pair, outcome="helpful")
    async with store.resources.database.connection() as db:
        await db.execute("DELETE FROM jobs")
        await db.execute("VACUUM ANALYZE")


async def measured(store: Copy, name: str) -> list[str]:
    before = await _row_versions(store)
    started = time.perf_counter()
    await store.post("/api/decay", user_id=_USER, dry_run=True)
    looked = time.perf_counter()
    swept = await store.sweep(_USER)
    seconds = time.perf_counter() - looked
    after = await _row_versions(store)
    changes = [
        ", ".join(f"{len(new):,} {t}" for t in sorted(one) if (new := one[t] - other[t])) or "none"
        for one, other in ((after, before), (before, after))
    ]
    times = (f"{looked - started:.1f}", f"{seconds:.1f}")
    return [name, f"{swept['sessions_queued']:,}", *changes, *times]


async def _row_versions(store: Copy) -> dict[str, set[str]]:
    async with store.resources.database.connection() as db:
        tables = await db.fetch("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        return {
            name: set(await db.fetchval(f"SELECT ARRAY(SELECT ctid || ' ' || xmin FROM {name})"))
            for (name,) in tables
        }


async def results(store: Copy, *, summaries_too: bool) -> list[object]:
    found: list[object] = [
        (await store.post("/recall", user_id=_USER, query=f"slow {word}"))["results"]
        for word in _WORDS
    ]
    for path in ("/context", f"/api/list/{_USER}", f"/api/graph/{_USER}/stats"):
        found.append((await store.http.get(path, params={"user_id": _USER})).text)
    brain: Json = (await store.http.get(f"/api/brain/{_USER}")).json()
    if summaries_too:
        page = await store.post("/api/search/advanced", user_id=_USER, kinds="summary", limit=200)
        return [*found, brain, [(summary["at"], summary["text"]) for summary in page["results"]]]
    del brain["stats"]["by_kind"]
    return [*found, brain]


async def reads(store: Copy, memories: int) -> list[list[str]]:
    calls: dict[str, tuple[str, Json]] = {
        "/context": ("GET", {}),
        "/api/fetch": ("POST", {"ids": f"e:{memories}"}),
        f"/api/list/{_USER}": ("GET", {}),
        "/api/context_summary": ("POST", {}),
        f"/api/users/{_USER}/stats": ("GET", {}),
        f"/api/graph/{_USER}/stats": ("GET", {}),
        f"/api/brain/{_USER}": ("GET", {}),
    }
    rows = []
    for path, (method, fields) in calls.items():
        times = []
        for _ in range(11):
            started = time.perf_counter()
            reply = await store.http.request(method, path, params=fields | {"user_id": _USER})
            times.append(1000 * (time.perf_counter() - started))
            reply.raise_for_status()
        rows.append([f"`{path}`", f"{statistics.median(times):.0f}"])
    return rows


async def measure(home: Path, memories: int) -> None:
    async with opened(home, models=False) as stores:
        async with stores.original() as store:
            await fill(store, memories)
            store.now = _END
            rows = [await measured(store, "The first"), await measured(store, "Again at once")]
        async with stores.copy() as store:
            store.now = _END
            timed = await reads(store, memories)
        async with stores.copy() as daily:
            daily.now = _END + _DAY
            rows.append(await measured(daily, "A day later"))
            for _ in range(_DAYS_MISSED - 1):
                daily.now += _DAY
                await daily.sweep(_USER)
            expected = [
                await results(daily, summaries_too=with_summaries)
                for with_summaries in (False, True)
            ]
        async with stores.copy() as late:
            late.now = daily.now
            unswept = await results(late, summaries_too=False)
            rows.append(await measured(late, f"After {_DAYS_MISSED} missed days"))
            same = [unswept == expected[0], await results(late, summaries_too=True) == expected[1]]
    header = ["Sweep", "Sessions", "Rows written", "Rows gone or replaced", "Seconds to look"]
    table([*header, "Seconds with its jobs"], rows)
    table(["Results as with daily sweeps, before the late one", "After it"], [list(map(str, same))])
    table(["Read", "Median ms"], timed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memories", type=int, default=100_000)
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(measure(Path(scratch), parser.parse_args().memories))


if __name__ == "__main__":
    main()
