"""The service's processes, started and killed for real."""

import asyncio
import shutil
import signal
import subprocess
from contextlib import suppress

import httpx
import psutil
import pytest

from afterword.config.settings import load_settings
from afterword.db.connection import locate
from afterword.db.embedded import EmbeddedPostgres
from tests.support.api import turn
from tests.support.service import Service, eventually, free_port


def store(service, number):
    service.post("/ingest", session_id="s", turns=[turn(number, f"turn {number}")])


def stored(service):
    return service.status().get("memories", {}).get("episode")


def no_network():
    """Every download goes to a loopback port on which nothing listens."""
    nowhere = f"http://127.0.0.1:{free_port()}"
    return {"HF_ENDPOINT": nowhere, "HF_HUB_OFFLINE": "1", "AFTERWORD_CONDA_CHANNEL": nowhere}


def test_it_starts_offline_in_a_long_path_and_ctrl_c_stops_everything(tmp_path, models, cluster):
    with Service(tmp_path / ("a long name, " * 10) / "é") as service:
        serve = service.spawn("serve", env=no_network(), cwd=tmp_path)
        assert service.url in serve.stdout.readline()
        store(service, 1)
        service.wait_for_worker()
        assert service.status()["retrieval_mode"] == "hybrid"
        worker = service.child("afterword_worker")
        assert worker.nice() > service.process().nice()
        assert service.child("bin/postgres").uids().real != 0
        assert "already running" in service.run("serve", ok=False, cwd=tmp_path)

        serve.send_signal(signal.SIGINT)
        _, errors = serve.communicate(timeout=60)
        assert (serve.returncode, service.survivors()) == (0, [])
        assert "Traceback" not in errors


def test_each_part_can_be_killed(service):
    service.start()
    store(service, 1)
    service.wait_for_worker()

    service.child("afterword_worker").kill()
    store(service, 2)
    service.wait_for_worker()

    old = service.child("bin/postgres")
    old.kill()
    eventually(lambda: service.child("bin/postgres") not in (None, old) and stored(service) == 2)
    store(service, 3)
    service.wait_for_worker()

    (killed := service.process()).kill()
    # Its port stays open until its last thread has ended.
    with suppress(psutil.NoSuchProcess):
        eventually(lambda: (killed.status(), killed.num_threads()) == (psutil.STATUS_ZOMBIE, 1))
    service.start()
    assert stored(service) == 3

    service.process().kill()
    assert service.json("stop") == {"stopped": True}
    eventually(lambda: not service.survivors())
    assert "Traceback" not in (service.home / "server.log").read_text()


def test_pid_files_that_name_a_stranger_stop_nothing_and_harm_no_one(service):
    service.start()
    store(service, 1)
    server = service.process()
    family = [server, *server.children(recursive=True)]
    postmaster = service.child("bin/postgres").pid
    for process in family:
        # A backend ends by itself once its client has.
        with suppress(psutil.NoSuchProcess):
            process.kill()
    with subprocess.Popen(["sleep", "300"], cwd=service.home / "postgres") as stranger:
        try:
            for name, pid in (("postgres/postmaster.pid", postmaster), ("server.json", server.pid)):
                path = service.home / name
                path.write_text(path.read_text().replace(str(pid), str(stranger.pid), 1))
            service.start()
            assert stored(service) == 1
            service.run("stop")
            assert stranger.poll() is None
        finally:
            stranger.kill()


def test_ten_clients_at_once_start_one_server(service):
    clients = [service.spawn("serve", "--detach") for _ in range(10)]
    for client in clients:
        assert service.url in client.communicate(timeout=300)[0]
    store(service, 1)
    service.wait_for_worker()
    commands = [" ".join(process.cmdline()) for process in service.survivors()]
    for part in ("afterword serve", "afterword_worker", "bin/postgres"):
        assert sum(part in command for command in commands) == 1
    service.run("stop")
    assert service.survivors() == []


async def test_a_store_from_a_newer_release_is_refused_untouched(service):
    assert service.json("migrate")["changed"]
    settings = load_settings(home=service.home)
    async with EmbeddedPostgres(settings), locate(settings).connected() as db:
        await db.execute("UPDATE alembic_version SET version_num = '9999'")
    for command in (["serve"], ["serve", "--detach"], ["migrate"]):
        [line] = (await asyncio.to_thread(service.run, *command, ok=False)).splitlines()
        assert "newer release" in line
    assert service.survivors() == []
    async with EmbeddedPostgres(settings), locate(settings).connected() as db:
        assert await db.fetchval("SELECT version_num FROM alembic_version") == "9999"


@pytest.mark.parametrize(
    ("name", "cause"), [("PG_VERSION", "Postgres 99"), ("base", "has no PG_VERSION")]
)
def test_a_data_folder_is_never_initialised_again(service, name, cause):
    (folder := service.home / "postgres").mkdir(parents=True)
    (folder / name).write_text("99\n")
    assert cause in service.run("serve", ok=False)
    assert [path.name for path in folder.iterdir()] == [name]


async def test_an_external_database_must_be_migrated_first(service, new_database, external):
    service.env["AFTERWORD_DATABASE_URL"] = external(await new_database("template0"))
    assert "afterword migrate" in service.run("serve", ok=False)
    assert [service.json("migrate")["changed"] for _ in range(2)] == [True, False]
    service.start(AFTERWORD_WORKER="false")
    store(service, 1)
    assert service.child("afterword_worker") is None
    service.run("worker", "--check", ok=False)
    with service.spawn("worker") as worker:
        try:
            service.wait_for_worker()
            service.run("worker", "--check")
        finally:
            worker.terminate()
    assert (worker.returncode, (service.home / "postgres").exists()) == (0, False)


def test_an_unreachable_database_is_named_without_its_password(service):
    url = f"postgresql://me:swordfish@127.0.0.1:{free_port()}/shop"
    [line] = service.run("serve", ok=False, env={"AFTERWORD_DATABASE_URL": url}).splitlines()
    assert "database is not available" in line
    assert "swordfish" not in line


def test_serving_beyond_loopback_needs_a_key_which_can_be_made(service):
    assert "AFTERWORD_API_KEYS" in service.run("serve", "--host", "0.0.0.0", ok=False)
    service.env["AFTERWORD_API_KEY_FILE"] = str(key_file := service.home / "key")
    service.start()
    assert key_file.stat().st_mode & 0o777 == 0o600
    assert service.http.get("/api/status").status_code == httpx.codes.UNAUTHORIZED
    assert service.json("status")["memories"] == {}
    assert key_file.read_text().strip() not in (service.home / "server.log").read_text()


def test_models_that_arrive_late_are_picked_up_and_backfilled(service, settings, cluster, tmp_path):
    (cache := tmp_path / "cache").mkdir()
    for installed in settings.cache.glob("postgres-*[0-9]"):
        (cache / installed.name).symlink_to(installed)
    service.start(**no_network(), AFTERWORD_CACHE=str(cache), HF_HUB_CACHE=str(tmp_path / "hub"))
    store(service, 1)
    reply = service.post("/recall", query="turn")
    assert (reply["retrieval_mode"], len(reply["results"])) == ("lexical", 1)
    # Extraction does without the models, and the vectors wait.
    eventually(lambda: service.status()["pending_jobs"] == 1)

    for folder in settings.cache.glob("models/*/"):
        shutil.copytree(folder, tmp_path / "copy").rename(cache / "models" / folder.name)
    service.wait_for_worker()
    eventually(lambda: service.status()["retrieval_mode"] == "hybrid")
