"""The plugin's real hook commands, as subprocesses."""

import json
import shutil

import pytest

from afterword.db.connection import Database
from tests.support.machine import PLUGIN, Machine, context_of, listening, stranger
from tests.support.service import eventually, free_port, git, repository
from tests.support.transcripts import Transcript, three_turns

THREE = [f"Tell me about {subject}" for subject in ("alpacas", "bicycles", "cathedrals")]


async def test_every_turn_arrives_once_across_a_stopped_server(service, tmp_path):
    machine = Machine(
        tmp_path / "user", **{k: v for k, v in service.env.items() if "AFTERWORD" in k}
    )
    shop = repository(tmp_path / "shop", "git@example.com:acme/shop.git")
    git(shop, "branch", "-M", "main")
    first = Transcript("first", shop)
    await machine.hook("SessionStart", first, source="startup")
    eventually(service.status)
    for number in range(6):
        if number == 2:
            service.run("stop")
        await machine.hook("Stop", first.user(f"question {number}").assistant(f"answer {number}"))
    await machine.hook("SessionEnd", first)
    assert service.survivors() == [], "only SessionStart starts the service"

    second = Transcript("second", shop)
    await machine.hook("SessionStart", second, source="startup")
    stored = service.http.get("/api/list/default").json()["results"]
    assert [m["text"] for m in stored[::-1]] == [
        f"User: question {number}\n\nAssistant: answer {number}" for number in range(6)
    ]
    assert {memory["project"] for memory in stored} == {"example.com/acme/shop"}
    board = context_of(await machine.hook("SessionStart", second, source="compact"))
    assert "Agent: answer 5" in board


async def test_the_answer_is_only_in_the_hooks_input(machine, api):
    transcript = Transcript().user("Which port?")
    half = '{"type": "assistant", "message": {"content": [{"type": "text", "text": "It is'
    assert (
        await machine.hook("Stop", transcript, tail=half, last_assistant_message="It is 81.") == {}
    )
    assert await api.exchanges() == [("Which port?", "It is 81.")]
    reply = await machine.imported(machine.transcript(transcript.assistant("It is 81.")))
    assert (reply["stored"], reply["duplicates"]) == (0, 1)
    assert await api.exchanges() == [("Which port?", "It is 81.")]


async def test_an_answer_never_joins_another_prompt(machine, api):
    transcript = Transcript().user("one", promptId="p1").assistant("first")
    await machine.hook("Stop", transcript, prompt_id="p2", last_assistant_message="second")
    transcript.user("two", promptId="p2").user("three", promptId="p3")
    await machine.hook("Stop", transcript, prompt_id="p2", last_assistant_message="second")
    assert await api.exchanges() == [("one", "first"), ("two", "second"), ("three", "")]


async def test_the_offset_rests_at_the_last_turn_and_moves_only_on_success(machine, api, served):
    transcript = three_turns()
    await machine.hook("Stop", transcript)
    served.refuse = lambda _: True
    await machine.hook("PreCompact", transcript.assistant("And spires.").user("dunes"))
    assert "HTTP 503" in (await machine.hook("SessionStart", transcript))["systemMessage"]
    served.refuse = lambda _: False
    await machine.hook("Stop", transcript.user("eels"))
    assert "cathedrals" in served.bodies[-1]
    assert "bicycles" not in served.bodies[-1]
    episodes = await api.episodes()
    assert [episode["user"] for episode in episodes] == [*THREE, "dunes", "eels"]
    assert episodes[2]["assistant"].endswith("And spires.")
    assert [e["parent_id"] for e in episodes[1:]] == [e["turn_id"] for e in episodes[:-1]]
    assert "systemMessage" not in await machine.hook("SessionStart", transcript)


async def test_a_file_that_was_rewritten_is_sent_from_its_start(machine, api):
    transcript = three_turns()
    await machine.hook("Stop", transcript)
    rewritten = Transcript()
    rewritten.user("An earlier turn " + "x" * 2000, uuid="new", timestamp="2026-01-01T00:00:00Z")
    rewritten.records += transcript.records
    await machine.hook("Stop", rewritten)
    assert (await api.prompts())[1:] == THREE
    assert len(await api.prompts()) == 4


async def test_an_answer_in_another_terminal_joins_its_own_prompt(machine, api):
    transcript = Transcript().user("slow", uuid="slow").user("quick").assistant("quick done")
    await machine.hook("Stop", transcript)
    await machine.hook("Stop", transcript.assistant("slow done", parentUuid="slow"))
    assert await api.exchanges() == [("slow", "slow done"), ("quick", "quick done")]


async def test_images_and_bulky_output_stay_on_the_machine(machine, api, served):
    noise = "\n".join(f"line {number}" for number in range(100_000))
    image = {"type": "image", "source": {"data": "PIXELS" * 100_000}}
    transcript = Transcript().user([{"type": "text", "text": "Deploy it"}, image])
    transcript.assistant([{"type": "thinking", "thinking": "MUSING"}])
    transcript.tool("Read", {"file_path": "/a.py"}, "SOURCE" * 100_000, details={"file": "SOURCE"})
    transcript.tool("Write", {"file_path": "/b.py", "content": "SOURCE"}, "ok")
    transcript.tool("Bash", {"command": "deploy"}, f"{noise}\nE_QUOTA_77\n{noise}", is_error=True)
    transcript.tool("Task", {"prompt": "look"}, "The walrus is the cause.")
    transcript.queued("and use staging")
    transcript.queued("<task-notification>job over</task-notification>")
    transcript.add("attachment", attachment={"type": "hook_additional_context", "content": "BOARD"})
    await machine.hook("Stop", transcript.assistant("Done."))
    [body] = served.bodies
    assert len(body) < 30_000
    assert not any(word in body for word in ("PIXELS", "MUSING", "SOURCE", "BOARD"))
    [episode] = await api.episodes()
    assert episode["user"] == "Deploy it\n\nand use staging"
    assert episode["files"] == ["/a.py", "/b.py"]
    for word in ("E_QUOTA_77", "walrus"):
        best = await api.best(word)
        assert word in best["text"]
        assert best["role"] == "assistant"


async def test_a_long_session_goes_in_parts_and_a_huge_turn_stays_one(machine, api, served):
    transcript = Transcript()
    for number in range(250):
        transcript.user(f"question {number}").assistant(f"answer {number}")
    for number in range(2_600):
        transcript.tool("Read", {"file_path": f"/{number}.py"}, "ok")
    await machine.hook("Stop", transcript.assistant("All read."))
    assert len(served.bodies) > 1
    assert all(
        json.loads(body)["turns"][0]["parts"][0]["kind"] == "prompt" for body in served.bodies
    )
    assert (await api.get("/api/status"))["memories"] == {"episode": 250}
    last = await api.get(f"/api/memory/{(await api.listed())[0]['id']}")
    assert (len(last["files"]), last["assistant"]) == (2_600, "answer 249\n\nAll read.")


@pytest.mark.parametrize("fault", ["down", "hangs", "stranger", "script gone"])
async def test_a_fault_never_reaches_the_user_and_the_turns_arrive_later(machine, api, fault):
    transcript = three_turns()
    await machine.hook("SessionStart", Transcript("earlier"))
    with stranger(hangs=fault == "hangs") as (url, heard):
        env = {"AFTERWORD_URL": url, "AFTERWORD_TOKEN": "the-key"}
        if fault == "down":
            env["AFTERWORD_URL"] = f"http://127.0.0.1:{free_port()}"
        if fault == "script gone":
            env = {"CLAUDE_PLUGIN_ROOT": str(machine.home / "gone")}
        assert await machine.hook("Stop", transcript, env=env) == {}
        prompt = "What of the alpacas in Peru?"
        assert await machine.hook("UserPromptSubmit", transcript, env=env, prompt=prompt) == {}
        output = await machine.hook("SessionStart", transcript, env=env)
    if fault != "script gone":
        [line] = output["systemMessage"].splitlines()
        assert line.startswith("afterword is not capturing.")
        assert env["AFTERWORD_URL"] in line
    assert all(request.startswith("GET /health") and "the-key" not in request for request in heard)
    assert await api.prompts() == []
    await machine.hook("SessionStart", Transcript("later"))
    assert await api.prompts() == THREE


async def test_history_from_before_the_install_waits_for_an_import(machine, api):
    machine.transcript(three_turns())
    await machine.hook("SessionStart", Transcript("later"))
    assert await api.prompts() == []


@pytest.mark.parametrize(
    "given", [b"", b"[1]", b"\xff{", b'{"hook_event_name": "SessionStart", "cwd": 3}']
)
async def test_input_that_makes_no_sense_is_passed_over(machine, given):
    command = f'python3 -I -S "{PLUGIN}/hook.py" claude-code'
    assert await machine.run_hook(command, given) == {}


async def test_proxies_and_a_narrow_encoding_change_nothing(machine, api):
    words = "Đổi cổng 🎉"
    with stranger() as (proxy, heard):
        env = dict.fromkeys(("HTTP_PROXY", "http_proxy", "ALL_PROXY"), proxy)
        env |= {"NO_PROXY": "", "no_proxy": "", "PYTHONIOENCODING": "cp1252", "LC_ALL": "C"}
        transcript = Transcript(cwd=machine.home / "cửa hàng").user(words)
        await machine.hook("Stop", transcript, env=env, last_assistant_message=words)
        output = await machine.hook("SessionStart", Transcript("next", transcript.cwd), env=env)
    assert f"User: {words}\n  Agent: {words}" in context_of(output)
    assert heard == []


async def test_the_plugins_options_name_the_server_and_its_key(make_api, tmp_path):
    async with listening(make_api(api_keys="the-key").resources) as served:
        # As installed: a copy of the folder alone, under a Python that has no afterword.
        copy = shutil.copytree(PLUGIN, tmp_path / "a plugin's copy")
        machine = Machine(tmp_path / "home", CLAUDE_PLUGIN_ROOT=str(copy))
        machine.env["CLAUDE_PLUGIN_OPTION_URL"] = served.url
        refused = await machine.hook("SessionStart", three_turns())
        assert "token" in refused["systemMessage"]
        machine.env["CLAUDE_PLUGIN_OPTION_TOKEN"] = "the-key"
        # A session's start waits only so long for the turns that it sends.
        await machine.hook("SessionStart", Transcript("first"))
        assert "cathedrals" in context_of(await machine.hook("SessionStart", Transcript("next")))


async def test_a_worktree_that_is_deleted_before_its_turns_are_sent(machine, api, served):
    app = repository(machine.home / "a" / "app", "https://u:hunter2@example.com/a/app.git")
    git(app, "worktree", "add", "--detach", machine.home / "tree")
    served.refuse = lambda _: True
    await machine.hook("Stop", three_turns("in-tree", machine.home / "tree"))
    git(app, "worktree", "remove", machine.home / "tree")
    served.refuse = lambda _: False
    await machine.hook("SessionStart", Transcript("elsewhere"))
    assert [memory["project"] for memory in await api.listed()] == ["example.com/a/app"] * 3
    assert not any(b"hunter2" in p.read_bytes() for p in machine.home.glob(".local/**/*.json"))


async def test_a_session_keeps_to_its_own_server(machine, api, served, make_api, new_database):
    transcript = three_turns()
    await machine.hook("Stop", transcript)
    machine.transcript(transcript.user("dunes"))
    async with Database(await new_database()) as database:
        team = make_api(database)
        async with listening(team.resources) as other:
            env = {"AFTERWORD_URL": other.url}
            await machine.hook("Stop", Transcript("team", "/team").user("ours"), env=env)
        assert await team.prompts() == ["ours"]
    await machine.hook("SessionStart", Transcript("later"))
    assert await api.prompts() == [*THREE, "dunes"]


async def test_work_that_goes_on_from_one_of_our_commands_is_kept(machine, api):
    transcript = Transcript().user("<command-name>/afterword:recall</command-name>")
    await machine.hook(
        "Stop", transcript.assistant("ECHO").queued("now fix it").assistant("Fixed.")
    )
    assert await api.exchanges() == [("/afterword:recall\n\nnow fix it", "Fixed.")]
