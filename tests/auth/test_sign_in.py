import asyncio
import json
import stat
from urllib.parse import urlencode

import httpx
import httpx2
import pytest
from mcp import Client
from mcp.client.auth import OAuthClientProvider
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.auth import AuthorizationCodeResult, OAuthClientMetadata

from afterword.client import login
from afterword.client.connect import with_token
from afterword.config.settings import load_settings
from afterword.core.errors import AfterwordError, CannotStart
from afterword.schemas.oauth import challenge_of
from afterword.service.server import running
from tests.support.github import consent, fields_of, form_of
from tests.support.machine import Machine, save
from tests.support.transcripts import three_turns

HOME = "https://client.example/back"
VERIFIER = "v" * 43


class Kept:
    """An MCP client's storage."""

    tokens = client = None

    async def get_tokens(self):
        return self.tokens

    async def set_tokens(self, tokens):
        self.tokens = tokens

    async def get_client_info(self):
        return self.client

    async def set_client_info(self, client):
        self.client = client


def connector(hub, kept):
    back = {}

    async def visit(url):
        back.update(fields_of(await consent(url)))

    async def returned():
        return AuthorizationCodeResult(**back)

    about = OAuthClientMetadata(redirect_uris=[HOME], client_name="Web connector", scope="any")
    auth = OAuthClientProvider(f"{hub.url}/mcp", about, kept, visit, returned)
    http = httpx2.AsyncClient(auth=auth, trust_env=False)
    return Client(streamable_http_client(f"{hub.url}/mcp", http_client=http))


async def registered(hub, status=201, **fields):
    about = {"redirect_uris": [HOME], "token_endpoint_auth_method": "none"} | fields
    return await hub.post("/register", status=status, **about)


def authorize_url(hub, client, **changes):
    asked = {"client_id": client["client_id"], "redirect_uri": HOME, "response_type": "code"}
    asked |= {"state": "mine", "code_challenge": challenge_of(VERIFIER)} | changes
    return f"{hub.url}/authorize?{urlencode(asked)}"


async def exchanged(hub, client, **fields):
    form = {"client_id": client["client_id"], "grant_type": "authorization_code"}
    form |= {"redirect_uri": HOME, "code_verifier": VERIFIER} | fields
    return (await hub.http.post("/token", data=form)).json()


async def signed_in(hub, client):
    code = fields_of(await consent(authorize_url(hub, client)))["code"]
    return await exchanged(hub, client, code=code)


async def whoami(api, token):
    reply = await api.http.get("/api/whoami", headers={"Authorization": f"Bearer {token}"})
    return reply.json().get("user_id", reply.status_code)


def anonymous(hub):
    return with_token(load_settings(url=hub.url), None)


async def test_a_connector_and_a_key_share_one_memory(hub, github):
    key = {"X-API-Key": "root"}
    await hub.post(
        "/api/remember", content="Orders live in Postgres.", user_id="first", headers=key
    )
    async with connector(hub, kept := Kept()) as client:
        assert "issue_machine_token" not in str(await client.list_tools())
        assert "Postgres" in str(await client.call_tool("recall", {"query": "orders"}))
        issued = await client.call_tool("issue_machine_token", {"name": "laptop"})
    token = issued.structured_content["token"]
    assert await whoami(hub, token) == "first"
    listed = await hub.request("GET", "/api/tokens?user_id=first", headers=key)
    assert {(token["kind"], token["name"], token["login"]) for token in listed["results"]} == {
        ("connector", "Web connector", "octo-cat"),
        ("machine", "laptop", "octo-cat"),
    }
    await hub.post("/api/remember", content=f"I got {token} today", headers=key)
    secrets = [token, kept.tokens.access_token, kept.tokens.refresh_token, *github.tokens]
    dump = await hub.dump()
    for secret in (*secrets, kept.client.client_secret):
        assert secret[-30:] not in dump
        assert secret[-15:].encode().hex() not in dump


async def test_an_agent_that_holds_a_key_is_given_no_token(hub):
    http = httpx2.AsyncClient(headers={"X-API-Key": "root"}, trust_env=False)
    async with Client(streamable_http_client(f"{hub.url}/mcp", http_client=http)) as client:
        assert (await client.call_tool("issue_machine_token", {})).is_error
    assert not await hub.sql("SELECT FROM tokens")


async def test_a_code_and_a_refresh_token_work_once_and_for_their_own_client(hub, clock):
    client, other = await registered(hub), await registered(hub)
    back = fields_of(await consent(authorize_url(hub, client)))
    code = back["code"]
    assert back["state"] == "mine"
    assert (await exchanged(hub, other, code=code))["error"] == "invalid_grant"
    assert (await exchanged(hub, client, code=code, code_verifier="w"))["error"] == "invalid_grant"
    first = await exchanged(hub, client, code=code)
    assert (await exchanged(hub, client, code=code))["error"] == "invalid_grant"
    assert await whoami(hub, first["refresh_token"]) == 401
    assert await whoami(hub, first["access_token"]) == "first"

    clock.advance(1)
    assert await whoami(hub, first["access_token"]) == 401
    renewal = {"grant_type": "refresh_token", "refresh_token": first["refresh_token"]}
    assert (await exchanged(hub, other, **renewal))["error"] == "invalid_grant"
    second = await exchanged(hub, client, **renewal)
    assert (await exchanged(hub, client, **renewal))["error"] == "invalid_grant"
    assert await whoami(hub, second["access_token"]) == "first"
    handed_in = {"client_id": client["client_id"], "token": second["refresh_token"]}
    (await hub.http.post("/revoke", data=handed_in)).raise_for_status()
    assert await whoami(hub, second["access_token"]) == 401

    code = fields_of(await consent(authorize_url(hub, client)))["code"]
    clock.advance(0.01)
    assert (await exchanged(hub, client, code=code))["error"] == "invalid_grant"


async def test_consent_is_asked_of_this_browser_and_shows_names_as_text(hub, github):
    client = await registered(hub, client_name="<b>Trusted</b>")
    url = authorize_url(hub, client)
    page = await hub.http.get(url, follow_redirects=True)
    assert "&lt;b&gt;Trusted" in page.text
    assert "client.example" in page.text
    assert "frame-ancestors 'none'" in page.headers["content-security-policy"]
    to_github = await hub.http.post(page.url, data=form_of(page))
    async with httpx.AsyncClient(trust_env=False) as another:
        assert (await another.post(page.url, data=form_of(page))).status_code == 403
        lured = await another.get(to_github.headers["location"], follow_redirects=True)
        assert (lured.status_code, github.tokens) == (403, {})
    assert fields_of(await consent(url, "no")) == {"error": "access_denied", "state": "mine"}
    github.user = None
    assert fields_of(await consent(url))["error"] == "access_denied"


async def test_a_code_goes_only_where_its_client_registered(hub):
    for uri in ("http://client.example/back", "javascript:alert(1)", f"{HOME}#part"):
        assert (await registered(hub, 400, redirect_uris=[uri]))["error"] == "invalid_redirect_uri"
    local = await registered(hub, redirect_uris=["http://localhost:1/back"])
    for client, uri, status in (
        (await registered(hub), "https://other.example/back", 400),
        ({"client_id": "made-up"}, HOME, 400),
        ({"client_id": "afterword-cli"}, HOME, 400),
        ({"client_id": "afterword-dashboard"}, "http://127.0.0.1:9/", 400),
        (local, "http://localhost:2/elsewhere", 400),
        (local, "http://localhost:2/back", 302),
    ):
        reply = await hub.http.get(authorize_url(hub, client, redirect_uri=uri))
        assert reply.status_code == status, uri
    elsewhere = authorize_url(hub, await registered(hub), resource="https://other.example/mcp")
    assert fields_of(await hub.http.get(elsewhere))["error"] == "invalid_target"


async def test_the_allowlist_decides_at_sign_in_and_at_each_request(hub, github, make_api, clock):
    client = await registered(hub)
    token = (await signed_in(hub, client))["access_token"]
    for allowlist in ("", "octo-cat=second", "someone"):
        assert await whoami(make_api(clock=clock, **github.settings(allowlist)), token) == 401
    for user, cause in (({"id": 2}, "Another GitHub account"), ({"login": "x"}, "may not sign in")):
        github.user = github.user | user
        refusal = await consent(authorize_url(hub, client))
        assert (refusal.status_code, cause in refusal.text) == (403, True)


@pytest.mark.parametrize(
    ("given", "users"),
    [
        ("", {}),
        ("Ann", {"ann": "default"}),
        ("@ann, Bo = Team B,cy:default", {"ann": "default", "bo": "Team B", "cy": "default"}),
        ("ann,bo", "would share one memory"),
        ("ann=a,ANN=b", "two users"),
        ("*", "neither a login"),
    ],
)
def test_the_allowlist_as_it_is_written(given, users):
    app = {"github_client_id": "a", "github_client_secret": "b", "github_allowlist": given}
    if isinstance(users, dict):
        assert load_settings(**app).allowed_logins == users
    else:
        with pytest.raises(CannotStart, match=f"AFTERWORD_GITHUB_ALLOWLIST: .*{users}"):
            load_settings(**app)


async def test_half_a_setup_is_refused_at_the_start(github):
    with pytest.raises(CannotStart, match="or neither"):
        load_settings(github_client_id="a")
    for url in ("http://memory.example", "https://memory.example/afterword"):
        with pytest.raises(CannotStart, match="https address without a path"):
            await running(load_settings(public_url=url, **github.settings())).__aenter__()


async def test_behind_a_tunnel_every_address_is_the_public_one(make_api, github):
    public = "https://memory.example"
    api = make_api(public_url=public, **github.settings())
    refusal = await api.http.post("/mcp")
    where = refusal.headers["www-authenticate"].split('"')[-2]
    assert (refusal.status_code, where) == (
        401,
        f"{public}/.well-known/oauth-protected-resource/mcp",
    )
    resource = await api.get(where)
    server = await api.get("/.well-known/oauth-authorization-server")
    assert (resource["resource"], resource["authorization_servers"]) == (
        f"{public}/mcp",
        [server["issuer"]],
    )
    assert server["token_endpoint"] == f"{public}/token"
    api.url = public
    page = await api.http.get(authorize_url(api, await registered(api)), follow_redirects=True)
    assert page.headers["set-cookie"].startswith("__Host-")
    onward = await api.http.post(page.url, data=form_of(page))
    assert fields_of(onward)["redirect_uri"] == f"{public}/auth/callback"


async def test_the_device_flow_waits_slows_down_and_expires(hub, github, clock):
    waits = []

    async def by_device(*polls, days_a_poll=0):
        async def sleep(seconds):
            waits.append(seconds)
            clock.advance(days_a_poll)

        github.polls, waits[:] = list(polls), []
        return await login.by_device(anonymous(hub), lambda *_: None, sleep, lambda: sum(waits))

    token = await by_device("authorization_pending", "slow_down", "slow_down", 502)
    assert (await whoami(hub, token), waits) == ("first", [0, 0, 12, 17, 34])
    for polls, cause in (
        (["expired_token"], "has expired"),
        (["token_expired"], "has expired"),
        (["slow_down"] * 30, "has expired"),
        (["access_denied"], "access_denied"),
    ):
        with pytest.raises(AfterwordError, match=cause):
            await by_device(*polls)
    with pytest.raises(AfterwordError, match="has expired"):
        await by_device(days_a_poll=0.02)
    github.user = {"login": "stranger", "id": 9}
    with pytest.raises(AfterwordError, match="stranger may not sign in"):
        await by_device()
    github.device_error = "device_flow_disabled"
    with pytest.raises(AfterwordError, match="--browser"):
        await by_device()
    assert len(await hub.sql("SELECT FROM tokens")) == 1


async def test_after_login_the_commands_and_the_hooks_are_that_user(hub, tmp_path):
    machine = Machine(tmp_path / "home", AFTERWORD_ENV_FILE="")
    folder = machine.home / ".config" / "afterword"
    save(folder / ".env", "\ufeff# mine\r\nAFTERWORD_BOARD_ITEMS=3\r\n")
    assert "as octo-cat, with the memory of first" in await machine.run("login", hub.url)
    assert stat.S_IMODE((folder / "credentials.json").stat().st_mode) == 0o600
    assert "AFTERWORD_BOARD_ITEMS=3" in (folder / ".env").read_text()
    await machine.hook("Stop", three_turns())
    assert (await machine.json("stats", "--project", "*"))["by_kind"]["episode"] == 3
    assert {row[0] for row in await hub.sql("SELECT user_id FROM memories")} == {"first"}
    [token] = json.loads((folder / "credentials.json").read_text()).values()
    await machine.run("logout")
    assert await whoami(hub, token) == 401
    assert token not in (folder / "credentials.json").read_text()


async def test_login_in_a_browser(hub, tmp_path):
    opened = tmp_path / "opened"
    browser = save(
        tmp_path / "browser",
        f"#!/bin/sh\nprintf %s \"$1\" > '{opened}.1'\nmv '{opened}.1' '{opened}'\n",
    )
    browser.chmod(0o755)
    machine = Machine(tmp_path / "home", AFTERWORD_URL=hub.url, BROWSER=str(browser))
    command = asyncio.create_task(machine.json("login", "--browser"))
    while not (opened.exists() or command.done()):
        await asyncio.sleep(0.05)
    back = (await consent(opened.read_text())).headers["location"]
    assert (await hub.http.get(back.replace("state=", "state=x"))).status_code == 404
    assert "close this tab" in (await hub.http.get(back)).text
    assert (await command)["credential"] == "login"


async def test_without_sign_in_login_says_what_to_do(run, api):
    assert "needs no key" in await run("login", ok=False)
    assert "AFTERWORD_API_KEYS" in await run("token", "create", ok=False)
    assert "no sign-in" in await api.refused("/auth/device", 404)
    assert (await api.http.get("/auth/consent")).status_code == 404
