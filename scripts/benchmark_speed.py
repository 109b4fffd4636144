"""Measures one user's latency, idle and during an import, and what the service uses at rest."""

import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from uuid import uuid4

import psutil

from afterword.core.runfile import running_server
from afterword.inference.models import IDLE_SECONDS
from afterword.text.splitter import cut
from footprint import family, memory_bytes
from histories import History, Json, arguments, read_histories
from live_server import CONCURRENT_HEADER, Api, served
from report import spread, table

_USER = "large-store"
_CALLS = 200
_IMPORTED_PASSAGES = 1_500
_RESTING_SECONDS = 30


def latencies(api: Api, histories: Sequence[History]) -> Iterator[list[str]]:
    def timed(path: str, bodies: list[Json]) -> list[str]:
        return spread([api.timed(path, _USER, **body)[1] for body in bodies])

    queries = [
        {"query": question["question"]} for history in histories for question in history.questions
    ]
    yield ["`/recall`", *timed("/recall", queries[:_CALLS])]
    note = "The service on port {} must be restarted after a deploy."
    notes = [{"content": note.format(8000 + n), "tags": ["timed"]} for n in range(_CALLS)]
    yield ["`/api/remember`", *timed("/api/remember", notes)]
    api.wait_for_worker(_USER)
    api.post("/forget/tags", user_id=_USER, tags=["timed"])

    # The turns get new ids, so that no tombstone from an earlier run keeps them out.
    run = uuid4().hex
    turns = [
        turn | {"id": f"{run}-{number}", "session": run, "user": f"{run} {turn['user']}"}
        for number, turn in enumerate(turns_holding(histories, _IMPORTED_PASSAGES))
    ]
    api.ingest(_USER, turns)
    queued = api.status(_USER)["pending_jobs"]
    while api.status(_USER)["pending_jobs"] == queued:
        time.sleep(0.2)
    times = timed("/recall", queries[:_CALLS])
    if not api.status(_USER)["pending_jobs"]:
        sys.exit("The import ended before the recalls did.")
    yield ["`/recall` while an import is embedded", *times]
    api.wait_for_worker(_USER)
    imported = api.post("/recall", user_id=_USER, query=run, session_id=run, limit=200)
    while ids := [result["id"] for result in imported["results"]]:
        api.post("/forget/ids", user_id=_USER, ids=ids)
        imported = api.post("/recall", user_id=_USER, query=run, session_id=run, limit=200)


def concurrent_load(api: Api, histories: Sequence[History]) -> Iterator[list[str]]:
    queries = [
        {"query": question["question"]} for history in histories for question in history.questions
    ]
    yield ["`/recall`", *api.concurrently("/recall", _USER, queries)]
    notes = [{"content": f"Ticket {n} is open.", "tags": ["timed"]} for n in range(10**5)]
    yield ["`/api/remember`", *api.concurrently("/api/remember", _USER, notes)]
    api.post("/forget/tags", user_id=_USER, tags=["timed"])


def at_rest(server: psutil.Process) -> Iterator[list[str]]:
    """Measure each process's memory and CPU use, once the idle models have been unloaded."""

    def milliseconds_used() -> Counter[str]:
        used = Counter[str]()
        for process in family(server):
            used[part_of(process)] += round(1000 * sum(process.cpu_times()[:4]))
        return used

    def part_of(process: psutil.Process) -> str:
        if process == server:
            return "Server"
        return "Postgres" if process.name() == "postgres" else "Worker"

    time.sleep(2 * IDLE_SECONDS + 1 - _RESTING_SECONDS)
    before = milliseconds_used()
    time.sleep(_RESTING_SECONDS)
    for part, used in milliseconds_used().items():
        size = memory_bytes(process for process in family(server) if part_of(process) == part)
        share = (used - before[part]) / 1000 / _RESTING_SECONDS
        yield [part, f"{size / 10**6:.0f}", f"{share:.1%}"]


def turns_holding(histories: Sequence[History], passages: int) -> Iterator[Json]:
    for history in histories:
        for turn in history.turns:
            yield turn | {"session": f"{history.user}-{turn['session']}"}
            passages -= len(cut(turn["user"])) + len(cut(turn["assistant"]))
            if passages <= 0:
                return
    sys.exit(f"The histories are {passages} passages short; lower --passages.")


def measure(home: Path | None, histories: Sequence[History], passages: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        home = (home or Path(scratch)).resolve()
        with served(home) as api:
            api.ingest(_USER, turns_holding(histories, passages))
            api.wait_for_worker(_USER)
            header = [f"At {passages:,} passages", "Median ms", "95th percentile"]
            table(header, latencies(api, histories))
            table(CONCURRENT_HEADER, concurrent_load(api, histories))
            if running := running_server(home):
                table(["At rest", "MB", "Of a core"], at_rest(running.process))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--passages", type=int, default=10_000)
    args = parser.parse_args()
    measure(args.home, read_histories(args.folder), args.passages)


if __name__ == "__main__":
    main()
