import re
import signal
import subprocess
import sys

import httpx
import pytest

from tests.support.machine import stranger
from tests.support.service import git, repository


@pytest.fixture
def run(server, request):
    """Runs a command as a user of this test's own."""
    return lambda *words, **options: server.run(*words, "--user", request.node.name, **options)


def test_a_note_from_remember_to_forget(run, tmp_path):
    here = {"cwd": repository(tmp_path / "shop", "git@example.com:acme/shop.git")}
    note, outcome = run(
        "remember", "Đổi cổng 🎉 to [bold]81\x1b[2J", "--tag", "net", **here
    ).split()
    assert outcome == "created"
    shown = "Đổi cổng 🎉 to [bold]81\ufffd[2J"
    assert shown in run("recall", "doi", "cong", **here)
    assert shown in run("list", "--tag", "net", "-p", "shop")
    assert "example.com/acme/shop" in run("show", note)

    assert "--yes" in run("forget", note, ok=False)
    assert "Nothing was forgotten" in run("forget", "--tag", "net", ok=False, stdin="n\n")
    assert f"Would forget 1 memory: {note}" in run("forget", "--all", "--dry-run")
    assert f"Forgot 1 memory: {note}" in run("forget", "--pattern", "cổng", stdin="y\n")
    assert run("show", note, ok=False) == f"afterword: id: there is no memory {note}\n"
    assert "no memory" in run("forget", note, "--yes", ok=False)
    assert "in one way" in run("forget", "--yes", ok=False)


def test_a_terminal_that_knows_only_ascii_gets_escapes(server, run, request):
    note, _ = run("remember", "Đổi cổng 🎉").split()
    # A forked command has its encoding already.
    narrow = {"PYTHONIOENCODING": "ascii"}
    show = server.spawn("show", note, "--user", request.node.name, env=narrow)
    out, err = show.communicate(timeout=300)
    assert (show.returncode, err) == (0, "")
    assert r"\u0110\u1ed5i" in out


def test_times_are_shown_in_the_set_zone(run):
    run("remember", "x", "--at", "2026-03-01T16:00Z")
    assert "2026-03-02 01:00" in run("list", env={"AFTERWORD_TIMEZONE": "Asia/Tokyo"})


def test_a_forget_in_a_repository_says_what_it_passed_over(run, tmp_path):
    run("remember", "a global leak", cwd=tmp_path)
    printed = run("forget", "--pattern", "leak", "-y", "--json", cwd=repository(tmp_path / "shop"))
    assert '"forgotten": 0' in printed
    assert "--project '*'" in printed


def test_a_worktree_a_subfolder_and_a_later_remote_are_one_project(server, run, tmp_path):
    main = repository(tmp_path / "main")
    git(main, "worktree", "add", tmp_path / "tree")
    git(tmp_path, "clone", main, "clone")
    (main / "sub").mkdir()
    for folder in ("main/sub", "tree", "clone"):
        run("remember", "-", stdin=f"from {folder}", cwd=tmp_path / folder)
    run("remember", "elsewhere", cwd=repository(tmp_path / "other"))
    git(main, "remote", "add", "origin", "https://example.com/acme/later")
    assert len(run("list", cwd=main).splitlines()) == 3


def test_status_and_doctor_reach_loopback_past_a_proxy(server):
    proxy = dict.fromkeys(("HTTP_PROXY", "ALL_PROXY"), "http://127.0.0.1:1") | {"NO_PROXY": ""}
    assert server.json("status", env=proxy)["retrieval_mode"] == "hybrid"
    states = {check["name"]: check["state"] for check in server.json("doctor", env=proxy)["checks"]}
    assert [states[name] for name in ("models", "database", "schema", "server")] == ["ok"] * 4


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["install", "vscode"], "'target': 'vscode' is not one of 'claude-code'"),
        (["recall", "x", "--limt", "3"], "--limit). See `afterword recall --help`."),
        (["recal"], "Did you mean 'recall'"),
    ],
)
def test_a_mistyped_command_fails_in_one_line(service, words, cause):
    [line] = service.run(*words, ok=False).splitlines()
    assert cause in line


def test_a_group_without_a_command_lists_its_commands(service):
    assert "\n  close " in service.run("intent", ok=False)


def test_status_says_that_capture_is_paused(server, tmp_path):
    isolated = {"env": {"XDG_CONFIG_HOME": str(tmp_path)}}
    assert server.json("status", **isolated)["paused"] is False
    server.run("pause", "2h", **isolated)
    assert "Capture:  paused" in server.run("status", **isolated)


def test_without_a_server_a_failure_is_one_line_with_the_cure(service):
    [line] = service.run("recall", "x", ok=False).splitlines()
    assert "afterword serve" in line
    service.run("doctor", ok=False)
    assert service.json("stop") == {"stopped": False}


def test_nothing_is_sent_to_a_stranger_on_the_port(service):
    with stranger(port=service.port) as (_, heard):
        refusal = service.run("remember", "x", ok=False, env={"AFTERWORD_TOKEN": "sesame"})
        assert "AFTERWORD_PORT" in service.run("serve", ok=False)
    assert "not afterword" in refusal
    assert [("POST" in request, "sesame" in request) for request in heard] == [(False, False)]


def test_the_command_line_loads_no_model_or_database_code():
    code = "import sys, afterword.cli.main; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "typer" in loaded.split()
    assert not {"asyncpg", "numpy", "onnxruntime", "fastapi", "fastmcp"} & set(loaded.split())


def test_the_demo_can_stay_open_with_its_dashboard_until_ctrl_c(service, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    demo = service.spawn("demo", "--dashboard", env={"TMPDIR": str(scratch)})
    try:
        url = re.search(r"http\S+", next(line for line in demo.stdout if "dashboard" in line))[0]
        with httpx.Client(base_url=url, trust_env=False) as http:
            assert "<title>afterword</title>" in http.get("/").text
            for path in ("facts", "intentions", "skills", "duplicates"):
                assert http.get(f"/api/{path}").json()["results"], path
    finally:
        demo.send_signal(signal.SIGINT)
        demo.communicate(timeout=60)
    assert (demo.returncode, list(scratch.glob("afterword*"))) == (0, [])


def test_the_demo_answers_from_its_transcript_and_leaves_nothing(service, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    variables = {
        "TMPDIR": str(scratch),
        "AFTERWORD_DATABASE_URL": "postgresql://127.0.0.1:1/not-this",
    }
    *answers, unanswerable = service.json("demo", env=variables)["answers"]
    expected = ("charged twice", "Postgres", "ERR_POOL_EXHAUSTED", "pnpm")
    for answer, words in zip(answers, expected, strict=True):
        assert answer["confident"]
        assert words in answer["results"][0]["text"]
    assert not unanswerable["confident"]
    assert (list(scratch.glob("afterword*")), service.home.exists()) == ([], False)
