"""The faults. Each function causes one, checks what is promised, and returns a summary."""

import os
import random
import time
from contextlib import suppress
from itertools import count, cycle, islice
from statistics import median

import psutil

from afterword.core.processes import wait_until_gone
from afterword.db import schema
from afterword.inference.catalogue import EMBEDDER
from fault_injection.clients import Ledger, running_clients
from fault_injection.rig import Rig, require, until

CLIENTS = 8
# With this pause the worker keeps up on two cores, and is still seldom idle.
_PAUSE_SECONDS = 0.25


def kills(rig: Rig, seed: int, times: int) -> str:
    """Kill each process in turn. Only the server is restarted from outside, as a hook would do."""
    ledger, rng = Ledger(), random.Random(seed)
    waits: dict[str, list[float]] = {"server": [], "worker": [], "postgres": []}
    with running_clients([rig.url], ledger, f"kill{seed}", CLIENTS, _PAUSE_SECONDS):
        for name in islice(cycle(waits), times):
            _until_written(ledger, rng.randint(3, 12))
            time.sleep(rng.random() / 2)
            victim = until(lambda: rig.part(name), f"the {name} runs")  # noqa: B023
            # Postgres answers the death of any of its processes by starting them all again.
            if name == "postgres" and len(waits[name]) % 2:
                victim = until(lambda: _backend(rig), "a client is connected")
            with suppress(psutil.NoSuchProcess):
                victim.kill()
            wait_until_gone([victim], 10)
            killed = time.monotonic()
            if name == "server":
                rig.start()
            until(lambda: _has_recovered(rig, victim, name), f"the {name} comes back")  # noqa: B023
            waits[name].append(time.monotonic() - killed)
        _until_written(ledger, 3)
    rig.require_no_fault_logged()
    ledger.audit(rig)
    back = ", ".join(
        f"{name} {median(seconds):.1f} s" for name, seconds in waits.items() if seconds
    )
    return f"{times} kills, {_summary(ledger)}; back after a median of: {back}"


def _until_written(ledger: Ledger, more: int) -> None:
    wanted = len(ledger.acknowledged) + more
    until(lambda: len(ledger.acknowledged) >= wanted, "writes are taken")


def _backend(rig: Rig) -> psutil.Process | None:
    query = "SELECT pid FROM pg_stat_activity WHERE application_name = 'afterword'"
    return next((psutil.Process(row[0]) for row in rig.sql(query)), None)


def _has_recovered(rig: Rig, victim: psutil.Process, name: str) -> bool:
    return rig.part(name) not in (None, victim) and bool(rig.get("/api/status")["worker"])


def _summary(ledger: Ledger) -> str:
    refused = ledger.statuses.total() - ledger.statuses[200]
    writes = f"{len(ledger.acknowledged):,} acknowledged writes, {len(ledger.forgotten):,} forgets"
    return f"{writes}, {refused:,} of {ledger.statuses.total():,} calls refused or cut off"


def full_disk(rig: Rig, seed: int) -> str:
    """Fill the disk. The rig's folder must be on a small file system of its own."""
    ledger, ballast = Ledger(), rig.home / "ballast"
    with running_clients([rig.url], ledger, f"disk{seed}", CLIENTS, _PAUSE_SECONDS):
        _until_written(ledger, 10)
        with suppress(OSError), ballast.open("wb", buffering=0) as file:
            while True:
                file.write(bytes(2**16))
        for number in count():
            turn = {"id": str(number), "user": os.urandom(20_000).hex(" ")}
            filler = {"session_id": "filler", "turns": [turn]}
            if (reply := rig.http.post("/ingest?user_id=filler", json=filler)).is_error:
                break
        require(reply.status_code == 503, f"a full disk is a 503: {reply.text}")
        require("disk is full" in reply.text, f"the refusal names the cause: {reply.text}")
        until(lambda: rig.post("/recall", query="cache")["results"], "recall goes on")
        until(lambda: rig.http.get("/api/export").text.count('"type":"end"'), "so does an export")
        ballast.unlink()
        _until_written(ledger, 10)
    until(lambda: rig.post("/forget/all", user_id="filler", confirm="filler"), "forgetting works")
    ledger.audit(rig)
    return f"{_summary(ledger)}; recall and export went on"


def poison_job(rig: Rig, seed: int) -> str:
    """Damage a turn's row, so that each attempt to extract from it fails."""
    user = {"user_id": f"poison{seed}"}

    def ingest(session: str, text: str) -> None:
        rig.post("/ingest", session_id=session, turns=[{"id": "1", "user": text}], **user)

    ingest("poisoned", "Our queue is Kafka.")
    rig.settle(*user.values())
    read = "SELECT memory_id, parts FROM episodes WHERE user_id = $1"
    write = "UPDATE episodes SET parts = $3 WHERE user_id = $1 AND memory_id = $2"
    [(memory_id, parts)] = rig.sql(read, *user.values())
    rig.sql(write, *user.values(), memory_id, "[[7]]")
    again = (
        "INSERT INTO jobs (user_id, memory_id, kind, event_at) VALUES ($1, $2, 'extract', now())"
    )
    rig.sql(again, *user.values(), memory_id)
    ingest("healthy", "Our cache is Redis.")

    def is_parked() -> bool:
        # The job's backoff is skipped, since it would add up to half a minute.
        rig.sql(
            "UPDATE jobs SET run_at = now() WHERE user_id = $1 AND lease IS NULL", *user.values()
        )
        rig.sql("NOTIFY afterword_jobs")
        status = rig.get("/api/status", **user)
        return (status["failed_jobs"], status["pending_jobs"]) == (1, 0)

    until(is_parked, "the poison job is parked, and the others finish")
    rig.sql(write, *user.values(), memory_id, parts)
    rig.post("/api/retry", **user)
    require(not rig.settle(*user.values())["failed_jobs"], "a retry finishes it")
    require(len(rig.get("/api/facts", **user)["results"]) == 2, "both turns give their fact")
    return "parked after five tries, held up no other job, and finished on a retry"


def corrupt_model(rig: Rig, seed: int) -> str:
    """Overwrite some weights in the rig's copy of the model, so that the file still loads."""
    user = {"user_id": f"model{seed}"}
    rig.post("/api/remember", content="Bicycles are kept in the cellar.", **user)
    path = EMBEDDER.folder(rig.settings.cache) / "model.onnx"
    sound = path.read_bytes()
    middle = len(sound) * 3 // 4
    path.unlink()
    path.write_bytes(sound[:middle] + random.Random(seed).randbytes(999) + sound[middle + 999 :])
    until(lambda: rig.part("server"), "the server runs").kill()
    until(lambda: not rig.part("server"), "it is gone")
    rig.start()
    until(lambda: rig.get("/api/status")["retrieval_mode"] == "hybrid", "the model is built again")
    require(path.read_bytes() == sound, "the model is as it was")
    found = rig.post("/recall", query="where do the bikes go?", mode="semantic", **user)
    require(found["results"], "recall by meaning works")
    return "noticed at the start, and built again"


def missing_index(rig: Rig, seed: int) -> str:
    user = {"user_id": f"index{seed}"}
    turns = [{"id": str(n), "user": f"Port {n} serves walruses."} for n in range(3)]
    rig.post("/ingest", session_id="s", turns=turns, **user)
    rig.settle(*user.values())

    def recalled() -> list[str]:
        return [result["id"] for result in rig.post("/recall", query="walruses", **user)["results"]]

    before, names = recalled(), sorted(schema.indexes())
    for name in names:
        rig.sql(f"DROP INDEX {name}")
    require(recalled() == before, "recall gives the same without them")
    rig.post("/api/remember", content="Written without them.", **user)
    require(sorted(rig.get("/api/index")["broken_indexes"]) == names, "each is named")
    metrics = rig.http.get("/metrics").text
    require(f"afterword_broken_indexes {len(names)}.0" in metrics, "the metric counts them")
    require(not rig.post("/api/index/repair")["broken_indexes"], "`doctor --fix` builds them")
    return f"{len(names)} dropped; recall and writes went on, and all were built again"
