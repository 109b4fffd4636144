import json
import logging

import pytest

from afterword.core import limits
from afterword.core.logs import start_logging


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b'{"query": "a"', 400, "line 1, column 14"),
        (b'{"query": "\xff"}', 400, "not UTF-8"),
        (b'{"limit": ' + b"9" * 5000 + b"}", 400, "too many digits"),
        (b"[" * 201 + b"]" * 201, 413, "200 levels"),
        (b"[" * 1_000_000, 413, "200 levels"),
        (b"[]", 422, "expected a JSON object"),
        (b"", 422, "query: field required"),
        (b'{"query": " "}', 422, "query: must not be empty"),
        (b'{"query": 5}', 422, "query: input should be a valid string"),
        (b'{"query": "a", "limit": "many"}', 422, "limit: "),
        (b'{"query": "a", "min_importance": NaN}', 422, "min_importance: "),
        (
            b'{"query": "a", "max_token": 5}',
            422,
            "max_token: unknown field; did you mean 'max_tokens'",
        ),
        (b'{"query": "a", "effort": "hard"}', 422, "'fast' or 'deep'"),
        (b'{"query": "a", "since": "03/04/2026"}', 422, "day first or month first"),
    ],
    ids=lambda value: str(value)[:30],
)
async def test_a_bad_body_gets_a_problem_that_names_the_cause(api, body, status, cause):
    response = await api.http.post("/recall", content=body)
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == response.status_code == status
    assert cause in response.json()["detail"]


async def test_a_body_with_a_bom_and_curls_default_content_type_works(api):
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    response = await api.http.post("/recall", content='\ufeff{"query": "a"}\r\n', headers=headers)
    assert response.status_code == 200


async def test_a_body_past_the_limit_is_refused_before_it_is_all_read(api):
    sent = 0

    async def endless():
        nonlocal sent
        while True:
            sent += 2**20
            yield b" " * 2**20

    assert (await api.http.post("/ingest", content=endless())).status_code == 413
    assert sent == limits.BODY_BYTES + 2**20


async def test_a_batch_past_the_limit_names_it(api):
    detail = await api.refused("/api/batch_remember", memories=[{}] * (limits.NOTES + 1))
    assert f"at most {limits.NOTES}" in detail


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/api/memory/nope", 422),
        ("/api/memory/e:" + "9" * 30, 422),
        ("/api/memory/n:1", 404),
        ("/api/list/a%00b", 400),
        ("/api/list/" + "u" * 300, 422),
        ("/api/list/default?cursor=x", 422),
        ("/api/list/default?limt=3", 422),
        ("/api/list/default?user_id=other", 403),
        ("/recall", 405),
        ("/nowhere", 404),
    ],
)
async def test_a_bad_url_gets_a_problem_too(api, path, status):
    assert (await api.request("GET", path, status=status))["status"] == status


HOSTILE = [
    None,
    True,
    -1,
    10**30,
    1e308,
    "",
    "\x00\ud83d",
    "*",
    "/",
    ".",
    "'%\\{}",
    [],
    [[]],
    [None],
    {},
]
HOSTILE += ["".join(chr(0x20000 + n * 7) for n in range(size)) for size in (250, 1000)]
HOSTILE += ["9999-12-31", "[1,", '["\\u0000"]', ".git"]
VALID = {
    "/ingest": {"session_id": "s", "turns": [{"user": "u"}]},
    "/api/remember": {"content": "c"},
    "/api/batch_remember": {"memories": [{"content": "c"}]},
    "/recall": {"query": "c"},
    "/api/search/advanced": {},
    "/api/recall/date": {"start": "2026-01-01"},
    "/api/fetch": {"ids": ["n:1"]},
    "/forget/age": {"days": 9999},
    "/forget/pattern": {"pattern": "z"},
}


@pytest.mark.parametrize("path", VALID)
async def test_no_value_in_any_field_is_a_server_error(api, path):
    document = await api.get("/openapi.json")
    body = document["paths"][path]["post"]["requestBody"]["content"]["application/json"]
    schemas = document["components"]["schemas"]
    await api.remember("c")
    bodies = [
        VALID[path] | {field: value}
        for field in schemas[body["schema"]["$ref"].rpartition("/")[2]]["properties"]
        for value in HOSTILE
    ]
    if path == "/ingest":
        fields = schemas["NewTurn"]["properties"]
        bodies += [VALID[path] | {"turns": [{"user": "u", f: v}]} for f in fields for v in HOSTILE]
        bodies += [
            {"records": [{"type": "user", "message": {"content": "u"}, "sessionId": "s", f: v}]}
            for f in ("sessionId", "uuid", "cwd", "timestamp")
            for v in HOSTILE
        ]
        bodies += [
            VALID[path] | dict.fromkeys(("user_id", "session_id", "project"), v) for v in HOSTILE
        ]
    for body in bodies:
        response = await api.http.post(path, content=json.dumps(body))
        assert response.status_code < 500, ascii(body)[:300]


async def test_a_fault_of_ours_is_logged_without_the_users_text(api, capsys, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    start_logging("server", "info")
    await api.sql("ALTER TABLE notes ADD CHECK (false)")
    assert "walrus" not in await api.refused("/api/remember", 500, content="walrus")
    logged = capsys.readouterr().err
    assert "CheckViolationError" in logged
    assert "walrus" not in logged
    assert await api.listed() == []


async def test_health_names_the_service_and_metrics_name_no_user(api):
    await api.listed("walrus")
    for path in ("/health", "/health/live", "/health/ready"):
        assert (await api.get(path))["service"] == "afterword"
    metrics = (await api.http.get("/metrics")).text
    assert 'route="/api/list/{user_id:path}",status="200"' in metrics
    assert "walrus" not in metrics
