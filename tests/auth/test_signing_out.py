"""No token is lost from sight while it still works."""

import json

import pytest

from afterword.client import login
from afterword.client.connect import with_token
from afterword.config.settings import load_settings
from tests.support.machine import Machine, save, stranger
from tests.support.service import free_port

ADMIN = {"X-API-Key": "root"}


@pytest.fixture
def laptop(hub, tmp_path):
    return Machine(tmp_path / "home", AFTERWORD_URL=hub.url)


def credentials_of(machine):
    return machine.home / ".config" / "afterword" / "credentials.json"


def stored(machine):
    return list(json.loads(credentials_of(machine).read_text()).values())


async def live_ids(hub):
    rows = await hub.sql("SELECT id FROM tokens WHERE revoked_at IS NULL")
    return {row["id"] for row in rows}


async def test_a_logout_that_reaches_no_afterword_keeps_the_token(tmp_path):
    with stranger() as (foreign, heard):
        for url in (foreign, f"http://127.0.0.1:{free_port()}"):
            machine = Machine(tmp_path / "home", AFTERWORD_URL=url)
            save(credentials_of(machine), json.dumps({url: "the-token"}))
            assert "`afterword logout` again" in await machine.run("logout", ok=False)
            assert stored(machine) == ["the-token"]
    assert "the-token" not in str(heard)


async def test_a_token_is_replaced_or_deleted_only_once_it_is_revoked(hub, laptop):
    await laptop.run("login")
    first = stored(laptop)
    second_id = (await laptop.json("login"))["token_id"]
    second = stored(laptop)
    assert (await live_ids(hub), second != first) == ({second_id}, True)

    failing = f"revoked_at IS NULL OR id <> '{second_id}'"
    await hub.sql(f"ALTER TABLE tokens ADD CONSTRAINT failing CHECK ({failing})")
    for command in ("logout", "login"):
        assert f"`afterword {command}` again" in await laptop.run(command, ok=False)
        assert (stored(laptop), await live_ids(hub)) == (second, {second_id})
    await hub.sql("ALTER TABLE tokens DROP CONSTRAINT failing")
    await laptop.run("logout")
    assert (stored(laptop), await live_ids(hub)) == ([], set())


@pytest.mark.parametrize("ending", ["revoked_at = now()", "login = 'off-the-allowlist'"])
async def test_a_token_that_is_refused_already_is_deleted_and_cannot_return(hub, laptop, ending):
    await laptop.run("login")
    await hub.sql(f"UPDATE tokens SET {ending}")
    assert "Signed out." in await laptop.run("logout")
    assert (stored(laptop), await live_ids(hub)) == ([], set())


async def test_a_revocation_takes_what_the_token_made_and_a_sign_out_does_not(hub, clock):
    async def login_and_its_machine():
        client = with_token(load_settings(url=hub.url), None)
        key = {"X-API-Key": await login.by_device(client, lambda *_: None)}
        made = await hub.post("/api/tokens", headers=key)
        return f"/api/tokens/{made['made_by']}?user_id=first", key, made["id"]

    stolen, _, thiefs = await login_and_its_machine()
    leaving, key, kept = await login_and_its_machine()
    assert (await hub.request("DELETE", leaving, headers=key))["also_revoked"] == []
    assert (await hub.request("DELETE", stolen, headers=ADMIN))["also_revoked"] == [thiefs]
    assert await live_ids(hub) == {kept}
    clock.advance(30)
    await login_and_its_machine()
    assert (await hub.request("DELETE", leaving, headers=ADMIN))["also_revoked"] == [kept]
