import asyncio
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from afterword import AfterwordError, AsyncMemory, Invalid, Memory, Unauthorized, Unavailable
from tests.support.machine import listening, stranger, web_server
from tests.support.service import free_port


def connections_to(server):
    sockets = psutil.Process().net_connections()
    return {c.laddr.port for c in sockets if c.raddr and c.raddr.port == server.port}


async def test_memory_keeps_its_connection_inside_a_running_loop_and_past_a_proxy(
    server, monkeypatch
):
    with stranger() as (proxy, heard):
        for name in ("HTTP_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, proxy)
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        before = connections_to(server)
        with Memory(server.url) as memory:
            memory.status()
            opened = connections_to(server) - before
            for _ in range(5):
                assert memory.status().retrieval_mode == "hybrid"
            assert connections_to(server) - before == opened != set()
        assert not connections_to(server) & opened
    assert heard == []


def test_threads_share_one_client(server):
    with Memory(server.url, user_id="threads") as memory, ThreadPoolExecutor(8) as threads:

        def round_trip(number):
            user = {"user_id": f"thread {number}"}
            return memory.get_memory(memory.remember(f"note {number}", **user).id, **user).text

        assert list(threads.map(round_trip, range(16))) == [f"note {n}" for n in range(16)]


def test_an_async_client_outlives_a_loop(server):
    memory = AsyncMemory(server.url, user_id="loops")

    async def use():
        async with memory:
            return await asyncio.gather(*(memory.get_memory(note.id) for _ in range(5)))

    with ThreadPoolExecutor(1) as thread:
        note = thread.submit(asyncio.run, memory.remember("alpacas")).result()
        assert {m.text for m in thread.submit(asyncio.run, use()).result()} == {"alpacas"}


async def test_nothing_is_sent_to_a_stranger_on_the_port():
    with stranger() as (url, heard):
        refused = pytest.raises(AfterwordError, match="is not afterword")
        with Memory(url, api_key="sesame") as memory:
            for _ in range(2):
                with refused:
                    memory.remember("alpacas")
        async with AsyncMemory(url, api_key="sesame") as memory:
            with refused:
                await memory.remember("alpacas")
    assert [request.split()[1] for request in heard] == ["/health/live"] * 3
    assert "sesame" not in "".join(heard)


async def test_nothing_is_sent_to_a_stranger_that_keeps_its_connection_open():
    paths = []

    def answer(call, body):
        paths.append(call.path)
        call.protocol_version = "HTTP/1.1"
        call.close_connection = False
        call.send_response(200)
        call.send_header("Content-Length", "2")
        call.end_headers()
        call.wfile.write(b"{}")

    refused = pytest.raises(AfterwordError, match="is not afterword")
    with web_server(answer, 0) as url, Memory(url) as blocking:
        async with AsyncMemory(url) as awaited:
            for _ in range(2):
                with refused:
                    blocking.remember("alpacas")
                with refused:
                    await awaited.remember("alpacas")
    assert paths == ["/health/live"] * 4


async def test_the_key_comes_from_the_argument_or_from_the_settings_of_that_server(
    make_api, monkeypatch
):
    async with listening(make_api(api_keys="sesame").resources) as served:

        async def status(**arguments):
            async with AsyncMemory(served.url, **arguments) as memory:
                return await memory.status()

        with pytest.raises(Unauthorized, match="not one of"):
            await status(api_key="barley")
        assert (await status(api_key="sesame")).pending_jobs == 0
        monkeypatch.setenv("AFTERWORD_TOKEN", "sesame")
        assert (await status()).pending_jobs == 0
        monkeypatch.setenv("AFTERWORD_URL", f"http://127.0.0.1:{free_port()}")
        with pytest.raises(Unauthorized, match="needs a key"):
            await status()


def test_without_a_server_the_error_names_the_cure_and_no_password():
    memory = Memory(f"me:hunter2@127.0.0.1:{free_port()}")
    with memory, pytest.raises(Unavailable, match="afterword serve") as raised:
        memory.status()
    assert "hunter2" not in str(raised.value)


def test_a_server_that_hangs_is_given_up():
    given_up = pytest.raises(Unavailable, match="ReadTimeout")
    with stranger(hangs=True) as (url, _), Memory(url, timeout=0.05) as memory, given_up:
        memory.status()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"url": "./a folder"}, "url: expected a URL"),
        ({"url": "ftp://127.0.0.1"}, "url: expected a URL"),
        ({"url": "127.0.0.1", "storage_path": "x"}, "not both"),
        ({"storage_path": ""}, "storage_path: must not be empty"),
        ({"project": " "}, "project: must not be empty"),
        ({"api_key": "two\nlines"}, "api_key: a key is one line"),
        ({"timeout": -1}, "timeout: "),
    ],
)
def test_a_bad_argument_is_named(arguments, cause):
    with pytest.raises(Invalid, match=cause):
        Memory(**arguments)


def test_the_package_loads_the_client_only_when_asked_and_never_the_server():
    code = (
        "import sys, afterword; print(*sys.modules); from afterword import *; print(*sys.modules)"
    )
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    bare, with_client = (set(line.split()) for line in printed.splitlines())
    assert not {"httpx", "pydantic", "afterword.client"} & bare
    assert "httpx" in with_client
    assert not {"asyncpg", "numpy", "onnxruntime", "fastapi", "fastmcp"} & with_client
