"""Two accounts of one machine: neither reads the other's memory, nor sends it anything."""

import asyncio
import json
import socket
import stat
import subprocess
import sys
from contextlib import closing, suppress

import httpx
import pytest

from afterword import AsyncMemory, Forbidden, Memory, Unavailable
from afterword.core.processes import python
from afterword.core.runfile import running_server
from afterword_hooks.credentials import owner_key
from afterword_hooks.listeners import CHALLENGE_HEADER, PROOF_HEADER, proof
from tests.support.accounts import (
    OTHER_UID,
    as_other_account,
    other_accounts_listener,
    without_accounts,
)
from tests.support.machine import PLUGIN, Machine
from tests.support.transcripts import Transcript

# This program makes its requests on one connection, and prints each reply.
_CALLER = """
import json, sys
from http.client import HTTPConnection

connection = HTTPConnection("127.0.0.1", int(sys.argv[1]))
for method, path, headers in json.loads(sys.argv[2]):
    connection.request(method, path, None, headers)
    reply = connection.getresponse()
    print(json.dumps([reply.status, reply.read().decode()]))
"""
# This program judges a connection as the server of another account would.
_GUARD = """
import pathlib, sys
from afterword.api.guard import require_owner

server, client = (("127.0.0.1", int(port)) for port in sys.argv[1:])
require_owner({"server": server, "client": client}, pathlib.Path("none"), [])
"""
_REMEMBER = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "tools/call",
    "params": {"name": "remember", "arguments": {"content": "Alpacas hum."}},
}


def replies_to_other_account(port, requests):
    command = as_other_account(_CALLER, port, json.dumps(requests))
    printed = subprocess.run(command, capture_output=True, check=True).stdout
    return [json.loads(line) for line in printed.splitlines()]


def assert_only_asked_who_it_is(heard):
    assert all(request.startswith("GET /health/") for request in heard)
    assert not any(word in "".join(heard).lower() for word in ("sesame", "x-api-key", "alpaca"))


@pytest.fixture
async def database_on_a_port(database):
    """The database's URL by way of TCP, since a user namespace may not open its socket."""
    where = database.address.arguments

    async def copy(reader, writer):
        with closing(writer), suppress(ConnectionError):
            while chunk := await reader.read(65536):
                writer.write(chunk)

    async def relay(reader, writer):
        path = f"{where['host'][0]}/.s.PGSQL.{where['port']}"
        replies, requests = await asyncio.open_unix_connection(path)
        await asyncio.gather(copy(reader, requests), copy(replies, writer))

    with closing(await asyncio.start_server(relay, "127.0.0.1", 0)) as relaying:
        port = relaying.sockets[0].getsockname()[1]
        yield f"postgresql://{where['user']}@127.0.0.1:{port}/{where['database']}"


async def call_bridge(machine, wrap=list, env=None):
    command = wrap([sys.executable, "-I", "-S", str(PLUGIN / "hook.py"), "mcp"])
    done = await machine.execute(command, json.dumps(_REMEMBER).encode() + b"\n", env)
    return json.loads(done.stdout)


def test_another_account_gets_a_403_on_every_route_but_health_and_metrics(server):
    paths = server.http.get("/openapi.json").json()["paths"] | {"/mcp": ["post"]}
    requests = [(method.upper(), path, {}) for path in paths for method in paths[path]]
    replies = replies_to_other_account(server.port, requests)
    assert len(replies) > 30
    for (_, path, _), (status, text) in zip(requests, replies, strict=True):
        if path.startswith(("/health", "/metrics")):
            assert status == 200, path
        else:
            assert (status, f"another account (uid {OTHER_UID})" in text) == (403, True), path
    assert server.http.get("/api/export").status_code == 200


def test_no_header_makes_a_connection_the_owners_but_the_owners_key(server):
    with socket.create_connection(("127.0.0.1", server.port)) as owners:
        forwarded = {"X-Forwarded-For": "{}:{}".format(*owners.getsockname())}
        tried = [forwarded, {"Host": "localhost"}, {"X-API-Key": "guess"}]
        tried.append({"X-API-Key": owner_key(str(server.home))})
        requests = [("GET", "/api/status", headers) for headers in tried]
        replies = replies_to_other_account(server.port, requests)
    assert [status for status, _ in replies] == [403, 403, 403, 200]
    assert server.http.get("/api/status", headers=forwarded).status_code == 200


def test_root_is_another_account_too(server):
    with socket.create_connection(("127.0.0.1", server.port)) as roots:
        command = as_other_account(_GUARD, server.port, roots.getsockname()[1])
        refusal = subprocess.run(command, capture_output=True, text=True).stderr
    assert "another account (uid 0)" in refusal


async def test_a_second_account_gets_a_service_of_its_own_that_all_its_clients_find(
    quick_service, monkeypatch
):
    service, machine = quick_service, quick_service.machine
    transcript = Transcript(cwd=str(machine.home))
    transcript.user("Why do alpacas hum?").assistant("They are content.")
    monkeypatch.setenv("AFTERWORD_HOME", str(service.home))
    monkeypatch.setenv("AFTERWORD_PORT", str(service.port))
    with other_accounts_listener(service.port) as (_, heard):
        for secret in ("AFTERWORD_TOKEN", "AFTERWORD_API_KEYS"):
            refusal = await machine.run("remember", "alpaca", ok=False, env={secret: "sesame"})
            assert f"another account (uid {OTHER_UID})" in refusal
        with Memory() as memory, pytest.raises(Unavailable, match="afterword serve"):
            memory.remember("alpaca")
        await machine.hook("Stop", transcript, env={"AFTERWORD_AUTOSTART": "false"})

        await machine.hook("SessionStart", transcript)
        await machine.hook("Stop", transcript)
        moved_to = running_server(service.home).url
        assert moved_to != service.url
        assert "result" in await call_bridge(machine)
        await machine.run("remember", "Llamas spit.", env={"AFTERWORD_URL": service.url})
        with Memory() as memory:
            assert memory.status().memories.items() >= {"episode": 1, "note": 2}.items()

        await machine.run("stop")
        assert (await machine.json("serve", "--detach"))["url"] == moved_to
    assert_only_asked_who_it_is(heard)


async def test_a_named_server_of_another_account_is_sent_nothing_unless_both_have_a_key(tmp_path):
    machine = Machine(tmp_path)
    for needs_key, key in ((False, None), (False, "sesame"), (True, None)):
        with other_accounts_listener(needs_key=needs_key) as (port, heard):
            url = f"http://localhost:{port}"
            async with AsyncMemory(url, api_key=key) as memory:
                with pytest.raises(Forbidden, match="another account"):
                    await memory.remember("alpaca")
            named = {"AFTERWORD_URL": url, "AFTERWORD_TOKEN": key or ""}
            assert "another account" in (await call_bridge(machine, env=named))["error"]["message"]
        assert_only_asked_who_it_is(heard)


@pytest.mark.parametrize("is_named", [True, False])
async def test_a_shared_server_is_called_with_its_token(quick_service, is_named):
    """Docker Compose's server belongs to root, and is configured by its token alone."""
    service, machine = quick_service, quick_service.machine
    shared = {"AFTERWORD_TOKEN": "sesame", "AFTERWORD_URL": service.url if is_named else ""}
    with other_accounts_listener(service.port, needs_key=True) as (_, heard):
        await machine.run("remember", "Alpacas hum.", "--json", env=shared)
        await call_bridge(machine, env=shared)
    assert ["sesame" in request for request in heard if "Alpacas" in request] == [True, True]
    with other_accounts_listener(service.port, status=502):
        assert "did not reply" in (await call_bridge(machine, env=shared))["error"]["message"]
    assert running_server(service.home) is None


async def test_where_the_system_cannot_say_the_owners_clients_find_a_key(
    quick_service, database_on_a_port
):
    service, machine = quick_service, quick_service.machine
    machine.env["AFTERWORD_DATABASE_URL"] = database_on_a_port

    async def run(*words, env=None):
        done = await machine.execute(without_accounts(python("afterword", *words)), env=env)
        return (done.stdout + done.stderr).decode()

    with other_accounts_listener(service.port) as (_, heard):
        assert "result" in await call_bridge(machine, without_accounts)
    assert_only_asked_who_it_is(heard)
    url, key = running_server(service.home).url, owner_key(str(service.home))
    assert stat.S_IMODE((service.home / "owner.key").stat().st_mode) == 0o600
    async with httpx.AsyncClient(base_url=url, trust_env=False) as http:
        assert (await http.get("/health")).status_code == 200
        refused = await http.get("/api/status")
        assert (refused.status_code, "owner.key" in refused.text) == (403, True)
        assert (await http.get("/api/status", headers={"X-API-Key": key})).status_code == 200
    code = "from afterword import Memory; print(Memory().status().memories['note'])"
    assert (await machine.execute(without_accounts([sys.executable, "-c", code]))).stdout == b"1\n"
    printed = await run("dashboard", env={"BROWSER": "echo"})
    page = service.home / "dashboard.html"
    assert printed.split() == ["Opening", page.as_uri(), page.as_uri()]
    assert key in page.read_text()
    assert key not in (service.home / "server.log").read_text()
    await run("stop")


def test_a_proof_holds_only_for_the_address_that_gave_it(server):
    given = server.http.get("/health/access", headers={CHALLENGE_HEADER: "abc"}).headers
    key = owner_key(str(server.home))
    assert given[PROOF_HEADER] == proof(key, "abc", ("127.0.0.1", server.port))
    assert given[PROOF_HEADER] != proof(key, "abc", ("127.0.0.1", server.port + 1))
