"""Times a dream over a large made-up store, and counts the planted procedures that it finds."""

import argparse
import asyncio
import random
import tempfile
import time
import tracemalloc
from datetime import UTC, datetime, timedelta
from pathlib import Path

from report import table
from store_copies import Copy, opened

_PROJECTS = 10
_SESSION_TURNS = 20
_START = datetime(2026, 1, 1, tzinfo=UTC)
# One session in this many has its project's procedure.
_RARITY = 11
_EVERYDAY = (
    *("ls src/{n}", "git status", "git diff", "grep -rn name{n} src | head", "cat src/f{n}.py"),
    *("pytest tests/test_{n}.py -x 2>&1 | tail", "pytest", "ruff check .", "mypy", "git pull"),
    *('git add -A && git commit -m "Fix {n}"', "git push", "make target{n}", "rm out{n}.log"),
)


async def fill(store: Copy, turns: int) -> None:
    rng = random.Random(1)
    for session in range(turns // _SESSION_TURNS):
        project, start = session % _PROJECTS, _START + timedelta(hours=session)
        commands = [
            [template.format(n=rng.randrange(999)) for template in rng.choices(_EVERYDAY, k=4)]
            for _ in range(_SESSION_TURNS)
        ]
        if session % _RARITY == 0:
            commands[5] += [f"./stage{project}.sh 1.{session}.0", f"helm upgrade app{project} ."]
            commands[6] += [f"make announce{project}"]
        session_turns = [
            {
                "at": (start + timedelta(seconds=number)).isoformat(),
                "user": f"Find why case {rng.randrange(9999)} is slow, fix it, and test it.",
                "assistant": "It waited for the queue, so I moved the call.",
                "commands": turn_commands,
            }
            for number, turn_commands in enumerate(commands)
        ]
        await store.post(
            "/ingest", project=f"p{project}", session_id=f"s{session}", turns=session_turns
        )


async def main(turns: int) -> None:
    with tempfile.TemporaryDirectory() as home:
        async with (
            opened(Path(home), models=False) as opened_store,
            opened_store.original() as store,
        ):
            await fill(store, turns)
            started = time.perf_counter()
            first = await store.post("/api/dream")
            seconds = time.perf_counter() - started
            tracemalloc.start()
            second = await store.post("/api/dream")
            peak = tracemalloc.get_traced_memory()[1]
            skills = (await store.http.get("/api/skills")).json()["results"]
    texts = [skill["draft"]["text"] for skill in skills]
    found = sum(all(word in text for word in ("stage", "helm", "announce")) for text in texts)
    row = {
        "Turns read": f"{first['turns_read']:,}",
        "Seconds": f"{seconds:.1f}",
        "Peak MB": f"{peak / 1e6:.0f}",
        "Planted, found": f"{found} of {_PROJECTS}",
        "Other drafts": str(len(texts) - found),
        "Changed by a second dream": str(len(second["drafted"] + second["revised"])),
    }
    table(list(row), [list(row.values())])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=100_000)
    asyncio.run(main(parser.parse_args().turns))
