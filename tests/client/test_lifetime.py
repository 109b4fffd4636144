"""`Memory(storage_path=…)`, with real servers. They run without models, to start quickly."""

import asyncio
import subprocess
import sys

import pytest

from afterword import AfterwordError, AsyncMemory, CannotStart, Memory, Unauthorized
from afterword.core.processes import wait_until_gone
from afterword.core.runfile import running_server
from tests.support.machine import stranger
from tests.support.service import eventually

PROGRAM = """
import sys
from afterword import Memory
memory = Memory(storage_path=sys.argv[1])
print(memory.remember(sys.argv[2]).id, flush=True)
sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def _no_models(monkeypatch):
    monkeypatch.setenv("AFTERWORD_MODELS", "false")


def program(service, note):
    """Starts a program that holds the store until its input ends, and never calls `close`."""
    command = [sys.executable, "-c", PROGRAM, service.home, note]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


async def test_a_store_is_its_folder_and_runs_until_its_last_user_closes(service, monkeypatch):
    monkeypatch.chdir(service.home.parent)
    with stranger() as (elsewhere, heard):
        monkeypatch.setenv("AFTERWORD_URL", elsewhere)
        monkeypatch.setenv("AFTERWORD_PORT", elsewhere.rpartition(":")[2])
        monkeypatch.setenv("AFTERWORD_HOME", "not this")
        monkeypatch.setenv("AFTERWORD_DATABASE_URL", f"postgresql{elsewhere[4:]}/not-this")
        monkeypatch.setenv("AFTERWORD_WORKER", "false")
        with Memory(storage_path=service.home.name, api_key="sesame") as first:
            note = first.remember("Deploys need Docker 24")
            assert first.flush().configured_mode == "lexical"
            with Memory(storage_path=service.home) as keyless, pytest.raises(Unauthorized):
                keyless.status()
            second = Memory(storage_path=service.home, api_key="sesame")
            server = service.process()
        assert second.recall("docker")[0].id == note.id
        assert service.process() == server
        second.close()
        second.close()
        assert service.survivors() == []
        with pytest.raises(AfterwordError, match="closed"):
            second.status()

        async with AsyncMemory(storage_path=service.home) as reopened:
            assert (await reopened.get_memory(note.id)).text == "Deploys need Docker 24"
            (server := service.process()).kill()
            await asyncio.to_thread(wait_until_gone, [server], 60)
            assert (await reopened.recall("docker"))[0].id == note.id
            # Its Postgres is left, and closing ends that too.
            (server := service.process()).kill()
            await asyncio.to_thread(wait_until_gone, [server], 60)
        eventually(lambda: not service.survivors())
    assert (heard, list(service.home.parent.iterdir())) == ([], [service.home])


def test_programs_share_one_server_and_leave_none_however_they_end(service):
    with program(service, "alpacas") as one, program(service, "bicycles") as other:
        assert {one.stdout.readline(), other.stdout.readline()} == {"n:1\n", "n:2\n"}
        with Memory(storage_path=service.home) as memory:
            server = service.process()
            one.kill()
            one.wait()
            assert len(memory.list_memories()) == 2
        assert server.is_running()
        other.kill()
    eventually(lambda: not service.survivors())

    with program(service, "cathedrals") as last:
        assert last.communicate()[0] == "n:3\n"
    assert running_server(service.home) is None


def test_a_server_that_was_started_by_hand_is_found_and_never_stopped(server, monkeypatch):
    process = server.process()
    with Memory(storage_path=server.home, user_id="attached") as memory:
        note = memory.remember("alpacas")
    monkeypatch.setenv("AFTERWORD_HOME", str(server.home))
    with Memory(user_id="attached") as local:
        assert local.get_memory(note.id).text == "alpacas"
    assert server.process() == process


def test_a_store_that_cannot_start_says_why(service, tmp_path):
    (tmp_path / "a file").touch()
    with pytest.raises(CannotStart, match="a file cannot hold a store"):
        Memory(storage_path=tmp_path / "a file")
    (service.home / "postgres").mkdir(parents=True)
    (service.home / "postgres" / "PG_VERSION").write_text("9")
    with pytest.raises(CannotStart, match="Postgres 9 store"):
        Memory(storage_path=service.home)
    assert service.survivors() == []
