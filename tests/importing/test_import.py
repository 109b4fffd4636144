import asyncio
import gzip
import json
import os
import shutil
import signal
import subprocess
from datetime import timedelta

import pytest

from afterword.core.processes import python
from afterword.importing.discovery import find
from afterword.importing.sources import zstd
from tests.support.api import START
from tests.support.cursor import Store
from tests.support.machine import lines_of, save
from tests.support.rollouts import Rollout
from tests.support.service import git, repository
from tests.support.transcripts import Transcript, three_turns


async def projects_by_prompt(api):
    return {episode["user"]: episode["project"] for episode in await api.episodes()}


async def test_it_shows_what_there_is_and_asks(machine, api):
    machine.transcript(three_turns())
    machine.transcript(Transcript("june", start=START + timedelta(days=100)).user("in June"))
    empty = machine.transcript(Transcript("empty").add("summary"))
    asked = await machine.run("import", ok=False, stdin="n\n")
    assert "Claude Code: 3 files" in asked
    assert " 4 turns, 2026-03-02 to 2026-06-10" in asked
    assert "no paid model" in asked
    assert "Nothing was imported" in asked
    june = await machine.run("import", "--dry-run", "--since", "1 June 2026")
    assert "B, 1 turn, 2026-06-10 to 2026-06-10" in june
    assert "Left out, outside the dates: 3 turns of 1 session" in june
    assert "Search by meaning is ready in about 1 minute: 1 passage," in june
    assert await api.prompts() == []

    printed = await machine.run("import", "--until", "2026-03-02", stdin="y\n")
    assert "Turns: 3 stored" in printed
    assert "Left out, outside the dates: 1" in printed
    assert f"{empty}: it holds no turn" in printed
    assert (await api.episodes())[0]["at"] == "2026-03-02T09:00:00Z"
    assert "--since" in await machine.run("import", "--since", "03/04/2026", ok=False)
    assert "no file or folder" in await machine.run("import", "nowhere", ok=False)


@pytest.mark.parametrize("order", ["ab", "ba"])
async def test_a_fork_adds_only_its_own_turn_and_brings_back_nothing(machine, api, order):
    original = three_turns()
    paths = {"a": machine.transcript(original)}
    paths["b"] = machine.transcript(original.fork("b").user("dunes"))
    for name in order:
        await machine.imported(paths[name])
    assert len(await api.prompts()) == 4
    await api.post("/forget/pattern", pattern="bicycles")
    assert (await machine.imported())["stored"] == 0
    assert "bicycles" not in await api.dump()
    assert (await machine.imported("--include-forgotten"))["stored"] == 1
    assert len(await api.prompts()) == 4


async def test_files_as_people_save_them_lose_nothing_else(machine, api):
    def text(name):
        transcript = Transcript(name)
        for number in (1, 2, 3):
            transcript.user(f"{name} {number} é").assistant("fine")
            transcript.add("a-type-of-tomorrow", payload=[1])
        return "".join(json.dumps(r, ensure_ascii=False) + "\n" for r in transcript.records)

    torn = text("torn").splitlines(keepends=True)
    torn[1] = torn[1][:40]
    contents = {
        "bom.jsonl": "\ufeff" + text("bom"),
        "crlf.JSONL": text("crlf").replace("\n", "\r\n\r\n"),
        "wide.jsonl": text("wide").encode("utf-16"),
        "cut.jsonl": text("cut")[:-250],
        "torn.jsonl": "".join([*torn[:2], *torn[3:], "\0\0\0"]),
        "gz.jsonl.gz": gzip.compress(text("gz").encode()),
        "short.jsonl.gz": gzip.compress(text("short").encode())[:-8],
        "tail.jsonl.zst": zstd.compress(text("tail").encode()) + b"garbage!" * 4,
        "junk.jsonl": b"\x89PNG\0\1",
        "packed.jsonl.zst": b"not zstd",
    }
    for name, content in contents.items():
        save(machine.home / "saved" / name, content)
    reply = await machine.imported("saved")
    names = ("bom", "crlf", "wide", "cut", "torn", "gz", "short", "tail")
    assert set(await api.prompts()) == {f"{name} {n} é" for name in names for n in (1, 2, 3)}
    assert {path.rpartition("/")[2] for path in reply["faults"]} == {
        *(
            "cut.jsonl",
            "torn.jsonl",
            "short.jsonl.gz",
            "tail.jsonl.zst",
            "junk.jsonl",
            "packed.jsonl.zst",
        )
    }


async def test_deleted_worktrees_join_their_repository(machine, api):
    apps = [repository(machine.home / n / "app", f"git@example.com:{n}/app.git") for n in "ab"]
    trees = {name: machine.home / "trees" / name for name in ("removed", "deleted", "unknown")}
    trees["inside"] = apps[0] / ".claude" / "worktrees" / "inside"
    git(apps[0], "worktree", "add", "-b", "fix/retry", trees["removed"])
    git(apps[0], "worktree", "remove", trees["removed"])
    git(apps[1], "worktree", "add", "--detach", trees["deleted"])
    shutil.rmtree(trees["deleted"])
    for name, folder in (trees | {"a": apps[0], "b": apps[1]}).items():
        branch = "fix/retry" if name == "removed" else "main"
        machine.transcript(Transcript(name, folder).user(name, gitBranch=branch))
    await machine.imported()
    assert await projects_by_prompt(api) == {
        **dict.fromkeys(("a", "removed", "inside"), "example.com/a/app"),
        **dict.fromkeys(("b", "deleted"), "example.com/b/app"),
        "unknown": str(trees["unknown"]),
    }


async def test_codex_rollouts_wherever_they_are(machine, api):
    def rollout(name, **options):
        return Rollout(
            name, "/gone", git={"repository_url": "git@example.com:acme/shop"}, **options
        )

    days = machine.home / ".codex" / "sessions" / "2026" / "03" / "02"
    parent = rollout("plain").ask("plain").answer("yes")
    save(days / "rollout-plain.jsonl", parent.records)
    save(
        days / "rollout-plain.jsonl.zst",
        zstd.compress(lines_of(rollout("x").ask("stale").records).encode()),
    )
    save(days / "rollout-fork.jsonl", parent.fork("fork").ask("forked").records)
    packed = lines_of(rollout("packed", paginated=False).ask("packed").records)
    save(days / "rollout-packed.jsonl.zst", zstd.compress(packed.encode()))
    save(
        machine.home / ".codex/archived_sessions/rollout-a.jsonl",
        rollout("a").ask("archived").records,
    )
    save(
        days / "rollout-sub.jsonl", rollout("sub", source={"subagent": "review"}).ask("sub").records
    )
    save(days / "rollout-exec.jsonl", rollout("exec", source="exec").ask("scripted").records)
    reply = await machine.imported("--client", "Codex")
    assert sorted(await api.prompts()) == ["archived", "forked", "packed", "plain"]
    assert (await projects_by_prompt(api))["archived"] == "example.com/acme/shop"
    assert reply["left_out"] == {"headless": 1, "a subagent's": 1}


async def test_cursors_database_is_only_read_and_its_transcripts_are_too(machine, api):
    shop = repository(machine.home / "my shop", "git@example.com:acme/shop.git")
    store = Store(machine.home)
    failed = {"name": "run_terminal_cmd", "params": '{"command": "make"}'}
    failed["result"] = '{"output": "E_QUOTA_77", "exitCode": 2}'
    store.chat("old", [(1, "one", None), (2, failed, None), (2, "first", None), (1, "two", None)])
    store.workspace(shop, "old")
    store.chat("new", [(1, "dated", START + timedelta(days=1))], folder=machine.home / "other")
    slug = str(shop).replace("/", "-").replace(" ", "-").replace("'", "-").strip("-")
    transcripts = machine.home / ".cursor" / "projects" / slug / "agent-transcripts"

    def message(role, text):
        return {"role": role, "message": {"content": [{"type": "text", "text": text}]}}

    stamp = "<timestamp>Monday, Aug 24, 2026, 3:01 PM (UTC-5)</timestamp>"
    lines = [
        message("user", f"{stamp}\n<user_query>\nls\n</user_query>"),
        message("assistant", "Here.\n\n[REDACTED]"),
    ]
    save(transcripts / "cli" / "cli.jsonl", [*lines, {"type": "turn_ended"}])
    save(transcripts / "old" / "old.jsonl", [message("user", "one")])
    text = (
        "user:\n<user_query>flat</user_query>\n\nassistant:\n[Tool call] Read\n  path: x\nSeen.\n"
    )
    save(transcripts / "flat.txt", text)
    before = {path: path.read_bytes() for path in store.user.rglob("*.*")}

    await machine.imported()
    assert await api.exchanges() == [
        ("one", "first"),
        ("two", ""),
        ("dated", ""),
        ("ls", "Here."),
        ("flat", "Seen."),
    ]
    episodes = await api.episodes()
    assert (episodes[0]["commands"], episodes[0]["errors"]) == (
        ["make"],
        ["Exit code 2\nE_QUOTA_77"],
    )
    assert episodes[3]["at"] == "2026-08-24T20:01:00Z"
    assert [e["project"] == "example.com/acme/shop" for e in episodes] == [1, 1, 0, 1, 1]
    assert {path: path.read_bytes() for path in store.user.rglob("*.*")} == before
    assert (await machine.imported())["stored"] == 0


async def test_memory_files_become_notes_that_follow_their_file(machine, api):
    shop = repository(machine.home / "shop", "git@example.com:acme/shop.git")
    folder = machine.transcript(Transcript(cwd=shop).user("hi")).parent / "memory"
    front = "\ufeff---\r\nname: db\r\ndescription: Tests: no mocks\r\ntype: Feedback\r\n---\r\n"
    save(folder / "db.md", f"{front}Use a real database.")
    save(
        folder / "role.md",
        "---\nmodified: 2026-01-05T10:00:00Z\nmetadata:\n  type: user\n---\nAn SRE.",
    )
    save(folder / "MEMORY.md", "# Index\n- [Database](db.md) — no mocks\n")
    assert (await machine.imported())["notes"] == {"created": 2}
    db, role = await api.listed(kinds="note")
    assert (db["hook"], db["type"], db["project"]) == (
        "Tests: no mocks",
        "feedback",
        "example.com/acme/shop",
    )
    assert (role["type"], role["project"], role["at"]) == ("user", None, "2026-01-05T10:00:00Z")

    await api.request("PUT", f"/api/memory/{db['id']}", content="Corrected by hand.")
    await api.request("DELETE", f"/api/memory/{role['id']}")
    await machine.imported()
    assert await api.texts(kinds="note") == {"Tests: no mocks\n\nCorrected by hand."}
    save(folder / "db.md", f"{front}Use Postgres.")
    assert (await machine.imported())["notes"] == {"updated": 1}
    assert await api.texts(kinds="note") == {"Tests: no mocks\n\nUse Postgres."}


async def test_plain_text_is_a_conversation_or_a_note(machine, api):
    save(
        machine.home / "texts/chat.txt",
        "User: yes\nAI: one\n```\nUser: code\n```\nuser: yes\nAI: two\n",
    )
    save(
        machine.home / "texts/long.md",
        "Runbook.\n\n" + "word " * 50_000 + "\n\nE_LAST_9 password=hunter2x",
    )
    save(machine.home / "texts/blank.txt", "\n")
    save(machine.home / "texts/.git/skipped.txt", "hidden")
    reply = await machine.imported("texts", "--project", "shop")
    assert await api.exchanges() == [("yes", "one\n```\nUser: code\n```"), ("yes", "two")]
    assert reply["notes"] == {"created": 2}
    assert list(reply["faults"].values()) == ["it holds no text"]
    best = await api.best("E_LAST_9")
    assert best["project"] == "shop"
    assert "hunter2x" not in best["text"]


@pytest.mark.parametrize("fault", ["Ctrl-C", "the server"])
async def test_it_goes_on_from_where_it_stopped(machine, api, served, fault):
    transcript = Transcript()
    for number in range(2_000):
        transcript.user(f"question {number}.")
    machine.transcript(transcript)
    importer = await asyncio.create_subprocess_exec(
        *python("afterword", "import", "--yes"),
        env=machine.env,
        cwd=machine.home,
        stderr=subprocess.PIPE,
        # A shell starts a background job with Ctrl-C ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )

    def refuse(body):
        if fault == "Ctrl-C" and "question 1000." in body:
            importer.send_signal(signal.SIGINT)
        return fault == "the server" and "question 1000." in body

    served.refuse = refuse
    printed = (await importer.communicate())[1].decode()
    assert importer.returncode == (130 if fault == "Ctrl-C" else 1)
    assert printed.endswith("Run the same command to go on from there.\n")
    assert "Traceback" not in printed
    served.refuse, served.bodies = lambda _: False, []
    await machine.imported()
    assert not any("question 0." in body for body in served.bodies)
    assert (await api.get("/api/status"))["memories"] == {"episode": 2_000}
    assert (await machine.imported())["duplicates"] == 2_000, "a finished import leaves no ledger"


def test_a_transcript_is_not_read_ahead(tmp_path):
    transcript = Transcript()
    for number in range(100):
        transcript.user(f"question {number}").tool("Read", {}, "x" * 100_000)
    [source] = find([save(tmp_path / "large.jsonl", transcript.records)], []).sources
    with source.open(0) as opened:
        next(opened.stretches)
        assert opened.progress() < source.size / 50


async def test_a_text_loses_nothing_and_keeps_its_private_spans(machine, api):
    machine.rules(pauses=[["2020-01-01", "2020-01-02"]])
    chat = "User: hi <private>one\nAssistant: SALARY</private> hello\n```\nx```\nUser: bye\n"
    texts = {
        "chat.txt": chat,
        "copy of chat.txt": chat,
        "roles.md": "On PREAMBLE.\n\n## User\nSigns in.\n\n## Agent\nActs.\n",
        "ruled.md": "---\nA PARAGRAPH\n---\nrest",
        "long.md": f"Open. <private>{'word ' * 50_000}\n\nSALARY</private> AFTERWARDS",
        "old.txt": "café".encode("cp1252"),
    }
    for name, content in texts.items():
        os.utime(save(machine.home / "texts" / name, content), (1577880000, 1577880000))
    reply = await machine.imported("texts")
    assert ["UTF-8" in reason for reason in reply["faults"].values()] == [True]
    assert await api.prompts() == ["hi [private]", "bye"]
    dump = await api.dump()
    assert all(word in dump for word in ("PREAMBLE", "PARAGRAPH", "AFTERWARDS"))
    assert "SALARY" not in dump


async def test_a_file_that_the_server_refuses_costs_only_itself(machine, api):
    bad = save(machine.home / "saved/a.jsonl", Transcript("s" * 600).user("bad").records)
    save(machine.home / "saved/b.jsonl", three_turns().records)
    reply = await machine.imported("saved")
    assert (reply["stored"], list(reply["faults"])) == (3, [str(bad)])


def test_of_a_clients_folder_only_the_history_is_taken(tmp_path):
    session = save(tmp_path / ".claude/projects/-shop/a.jsonl", three_turns().records)
    save(tmp_path / ".claude/plugins/cache/README.md", "Not a note.")
    save(tmp_path / "shop/.claude/commands/review.md", "Nor this.")
    for folder in (tmp_path, tmp_path / ".claude"):
        assert [source.name for source in find([folder], []).sources] == [str(session)]
