"""The rate limit on the routes of a sign-in."""

import httpx
import pytest

from afterword.api.app import create_app
from afterword.api.routes.sign_in import PATHS
from afterword.auth.rate_limits import REQUESTS_A_MINUTE, RateLimit
from afterword.client import login
from afterword.client.connect import with_token
from afterword.config.settings import load_settings
from afterword.core.errors import CannotStart

PUBLIC = "https://memory.example"


@pytest.fixture
def make_caller(make_api, github, clock):
    """For a new server, a function that calls it in process, as if from `peer`."""

    def make(**changes):
        app = create_app(make_api(clock=clock, **github.settings(), **changes).resources)

        async def call(path="/token", peer="127.0.0.1", forwarded=None):
            headers = {"X-Forwarded-For": forwarded} if forwarded else {}
            transport = httpx.ASGITransport(app, client=(peer, 1))
            async with httpx.AsyncClient(transport=transport, base_url=PUBLIC) as http:
                return await http.request("OPTIONS", path, headers=headers)

        return call

    return make


async def test_each_route_refuses_past_its_limit_until_the_minute_ends(make_caller, clock):
    call = make_caller()
    for path in PATHS:
        for _ in range(REQUESTS_A_MINUTE):
            assert (await call(path)).status_code != 429
    clock.advance(seconds=20)
    for path in PATHS:
        refusal = await call(path)
        assert (refusal.status_code, refusal.headers["retry-after"]) == (429, "40")
        assert refusal.headers["content-type"] == "application/problem+json"
        assert "60 requests a minute" in refusal.json()["detail"]
    assert (await call(peer="192.0.2.1")).status_code != 429
    clock.advance(seconds=40)
    assert (await call()).status_code != 429


@pytest.mark.parametrize(
    ("changes", "peer", "forwarded", "spares_others"),
    [
        ({}, "127.0.0.1", "192.0.2.{}", False),
        ({"public_url": PUBLIC}, "203.0.113.1", "192.0.2.{}", False),
        ({"public_url": PUBLIC}, "127.0.0.1", "192.0.2.{}, 203.0.113.1", True),
        ({"public_url": PUBLIC}, "::1", "2001:db8::{}", True),
        ({"public_url": PUBLIC}, "127.0.0.1", "no-address-{}", True),
        ({"public_url": PUBLIC, "trusted_proxies": "10.0.0.0/8"}, "10.0.0.1", "192.0.2.1:{}", True),
    ],
)
async def test_only_a_trusted_proxy_names_the_caller(
    make_caller, changes, peer, forwarded, spares_others
):
    call = make_caller(**changes)
    replies = [
        await call(peer=peer, forwarded=forwarded.format(number))
        for number in range(REQUESTS_A_MINUTE + 1)
    ]
    assert [reply.status_code == 429 for reply in replies[-2:]] == [False, True]
    another = await call(peer=peer, forwarded="198.51.100.1")
    assert (another.status_code != 429) == spares_others


def test_a_proxy_must_be_an_address_or_a_network():
    with pytest.raises(CannotStart, match="AFTERWORD_TRUSTED_PROXIES"):
        load_settings(trusted_proxies="*")


def test_a_full_table_drops_its_oldest_caller_and_refuses_no_new_one(clock):
    limit = RateLimit(most_windows=3)

    def wait(number):
        return limit.seconds_to_wait(f"192.0.2.{number}", "/token", clock())

    assert [wait(0) for _ in range(REQUESTS_A_MINUTE + 1)][-2:] == [0, 60]
    assert [wait(number) for number in (1, 2, 0, 3, 0)] == [0, 0, 60, 0, 0]


async def test_a_login_waits_out_the_limit(hub, clock):
    waits = []

    async def use_up(path):
        while (await hub.http.options(path)).status_code != 429:
            pass

    async def sleep(seconds):
        waits.append(seconds)
        clock.advance(seconds=seconds)
        if len(waits) == 1:
            await use_up("/auth/device/token")

    await use_up("/auth/device")
    client = with_token(load_settings(url=hub.url), None)
    token = await login.by_device(client, lambda *_: None, sleep)
    assert waits == [60, 0, 60, 0]
    assert (await with_token(load_settings(url=hub.url), token).get("/api/whoami"))["login"]
