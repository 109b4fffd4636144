"""Several servers and workers on one database."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import httpx

from afterword.config.settings import load_settings
from fault_injection.clients import Ledger, running_clients
from fault_injection.rig import Rig
from tests.support.api import turn
from tests.support.metrics import samples_of, total
from tests.support.service import Service, eventually, free_port


def work_together(one, other, metrics_url):
    def recalled(service):
        found = service.post(
            "/recall", query="where do the bikes go?", mode="semantic", user_id="u"
        )
        return [result["text"] for result in found["results"]]

    turns = [turn(n, f"Turn {n}.") for n in range(20)]
    with ThreadPoolExecutor(4) as pool:
        sent = pool.map(
            lambda server: server.post("/ingest", session_id="s", turns=turns), [one, other] * 2
        )
        assert sorted(reply["stored"] for reply in sent) == [0, 0, 0, 20]

    # Each server keeps a copy of the vectors.
    assert recalled(other) == []
    note = one.post("/api/remember", content="Bicycles are kept in the cellar.", user_id="u")
    assert recalled(other) == ["Bicycles are kept in the cellar."]
    one.post("/forget/ids", ids=[note["id"]], user_id="u")
    assert recalled(other) == []

    def steps(url):
        return total(samples_of(httpx.get(url, trust_env=False).text), "job_step_seconds_count")

    ledger = Ledger()
    with running_clients([one.url, other.url], ledger, "several", 8, pause=0.1):
        eventually(lambda: len(ledger.acknowledged) > 60 and steps(metrics_url))
        eventually(lambda: steps(f"{one.url}/metrics"))
    assert ledger.statuses.keys() == {200}
    return ledger


async def test_they_store_each_write_once_and_share_the_jobs(database, external, tmp_path, models):
    url, port = external(database.address), free_port()
    with Service(tmp_path / "one") as one, Service(tmp_path / "other") as other:
        for service in (one, other):
            service.env["AFTERWORD_DATABASE_URL"] = url
        with other.spawn("worker", env={"AFTERWORD_WORKER_METRICS_PORT": str(port)}) as worker:
            try:
                await asyncio.gather(
                    asyncio.to_thread(one.start),
                    asyncio.to_thread(other.start, AFTERWORD_WORKER="false"),
                )
                ledger = await asyncio.to_thread(
                    work_together, one, other, f"http://127.0.0.1:{port}"
                )
                rig = Rig(load_settings(home=one.home, port=one.port, database_url=url))
                await asyncio.to_thread(ledger.audit, rig)
                rig.require_no_fault_logged()
            finally:
                worker.terminate()
