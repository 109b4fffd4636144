import pytest

from afterword.api.guard import OPEN_PATHS
from afterword.service.secret_files import make_private_secret
from afterword_hooks.credentials import OWNER_KEY_FILE, owner_key


@pytest.mark.parametrize("path", ["/api/status", "/mcp", "/health"])
@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "evil.example"},
        {"Host": "localhost.evil.example:8765"},
        {"Host": "evil.example@localhost"},
        {"Origin": "https://evil.example"},
        {"Origin": "null"},
        {"Origin": "http://localhost:3000"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "no-cors"},
    ],
)
async def test_without_a_key_web_pages_are_refused(api, path, headers):
    assert (await api.http.get(path, headers=headers)).status_code == 403


@pytest.mark.parametrize("host", ["127.0.0.1:8765", "LOCALHOST:8765", "[::1]:8765"])
async def test_loopback_is_served_under_any_of_its_names(api, host):
    headers = {"Host": host, "Origin": "http://localhost:8765"}
    assert (await api.http.get("/api/status", headers=headers)).status_code == 200


async def test_with_a_key_every_route_but_the_open_ones_needs_it(make_api):
    api = make_api(api_keys="first,second")
    paths = (await api.get("/openapi.json"))["paths"] | {"/mcp": ["post"]}
    assert len(paths) > 30
    for path, methods in paths.items():
        for method in methods:
            for headers in ({}, {"X-API-Key": "wrong"}, {"Authorization": b"Bearer \xff"}):
                response = await api.http.request(method, path, headers=headers)
                assert response.status_code == (200 if path in OPEN_PATHS else 401), path
    for headers in ({"X-API-Key": "first"}, {"Authorization": "bearer second"}):
        await api.request("GET", "/api/status", headers=headers | {"Host": "tunnel.example"})


async def test_a_server_with_keys_does_not_take_the_owners_key(make_api, tmp_path):
    make_private_secret(tmp_path / OWNER_KEY_FILE)
    api = make_api(api_keys="first,second", home=tmp_path)
    response = await api.http.get("/api/status", headers={"X-API-Key": owner_key(str(tmp_path))})
    assert (response.status_code, "needs a key" in response.text) == (401, True)


def test_an_owners_key_is_kept_unless_others_could_read_it(tmp_path):
    path, keys = tmp_path / OWNER_KEY_FILE, []
    for mode in (0o600, 0o644, 0o600):
        make_private_secret(path)
        keys.append(owner_key(str(tmp_path)))
        path.chmod(mode)
    assert keys[0] == keys[1] != keys[2]
