"""What only a transcript's records tell: answers, goals, channels, notices, rewinds and results."""

import io
import json
from pathlib import Path

import pytest

from afterword_hooks.agents import reader_for
from afterword_hooks.transcripts.lines import read_stretches
from afterword_hooks.transcripts.questions import answers_in, asks_user
from tests.support.api import counts
from tests.support.machine import lines_of, save
from tests.support.rollouts import Rollout
from tests.support.transcripts import Transcript, three_turns

CASES = Path(__file__).parents[1] / "support" / "cases"
CHAT = {"isMeta": True, "origin": {"kind": "channel", "server": "plugin:chat:chat"}}
TASK_ENDED = "<task-notification><status>completed</status></task-notification>"
TASK_ENTRY = '{"task_id": "a1", "description": "Review", "task_type": "local_agent"}'
THREAD = "019f0000-0000-7000-8000-000000000001"


def sent(transcript, *, since=0, lookahead=2**24, path=None):
    """Returns the payloads of a reading that starts at the record numbered `since`."""
    records = getattr(transcript, "records", transcript)
    reader = reader_for(records)(path, "session")
    reader.lookahead = lookahead
    file, offset = io.BytesIO(lines_of(records).encode()), len(lines_of(records[:since]))
    stretches = read_stretches(reader, file, offset)
    return [reader.payload(stretch) for stretch in stretches if stretch.items]


def parts(turn, *kinds):
    return [(p["kind"], p["text"]) for p in turn["parts"] if not kinds or p["kind"] in kinds]


def undone(transcript, **options):
    return [turn["parts"][0]["text"] for turn in sent(transcript, **options) if "undone" in turn]


def envelope(text):
    return f'<channel source="plugin:chat:chat" chat_id="1">\n{text}\n</channel>'


def set_goal(rollout, objective, status="active"):
    return rollout.event("thread_goal_updated", goal={"objective": objective, "status": status})


def continue_goal(rollout, objective):
    rollout.turn_id = f"019f0000-0000-7000-8000-{len(rollout.records):012}"
    context = f'<codex_internal_context source="goal">\n<objective>\n{objective}\n</objective>'
    return rollout.event("task_started", turn_id=rollout.turn_id).message("user", context)


def call(rollout, name, arguments, output):
    item = {"type": "function_call", "name": name, "arguments": json.dumps(arguments)}
    rollout.add("response_item", item | {"call_id": "c"})
    result = {"type": "function_call_output", "call_id": "c", "output": output}
    return rollout.add("response_item", result)


async def imported_case(machine, api, name):
    path = CASES / f"{name}.jsonl"
    reply = await machine.imported(path)
    again = await api.post("/ingest", records=path.read_text("utf-8"))
    assert counts(again) == (0, 0, reply["stored"], 0)
    return await api.episodes()


async def test_a_session_of_channel_messages_is_captured(machine, api):
    [episode] = await imported_case(machine, api, "channel-only")
    assert episode["user"] == "Move the nightly backup to 03:30, it clashes with the invoice run."
    assert episode["assistant"] == "The backup now starts at 03:30."


async def test_a_goal_is_a_prompt(machine, api):
    [episode] = await imported_case(machine, api, "codex-goal")
    assert episode["user"] == "Port the ledger importer from XML to Parquet"
    assert episode["assistant"].startswith("The importer reads Parquet now")


async def test_the_answer_to_codexs_question_is_the_users(machine, api):
    [episode] = await imported_case(machine, api, "codex-answer")
    [(_, answer)] = parts(episode, "answer")
    assert answer == (
        'Asked "How long should audit rows be kept?", '
        "I answered: Seven years, because the tax office demands it"
    )


async def test_a_rewound_turn_is_stored_as_undone(machine, api):
    episodes = await imported_case(machine, api, "rewind")
    assert [bool(episode.get("undone")) for episode in episodes] == [False, True, False]


async def test_a_queue_entry_is_not_sent_and_the_awaited_result_is_final(machine, api):
    [episode] = await imported_case(machine, api, "queued-task-json")
    assert episode["user"] == "Review the payout module."
    last = episode["parts"][-1]
    assert (last["text"], last["final"]) == ("The review found nothing.", True)


async def test_hooks_send_a_turn_again_once_it_is_rewound(machine, api):
    transcript = three_turns()
    await machine.hook("Stop", transcript)
    await machine.hook("Stop", transcript.user("dunes", parentUuid="session-a-1").assistant("Ok."))
    await machine.hook("Stop", transcript.user("eels").assistant("Ok."))
    marks = [bool(episode.get("undone")) for episode in await api.episodes()]
    assert marks == [False, True, True, False, False]


@pytest.mark.parametrize("options", [{}, {"since": 4}, {"lookahead": 1}])
@pytest.mark.parametrize(("parent", "count"), [(None, 3), ("session-a-1", 2), ("session-a-3", 1)])
def test_a_rewind_reaches_any_turn_wherever_the_reading_began(parent, count, options):
    transcript = three_turns().user("instead", parentUuid=parent).assistant("Ok.")
    prompts = [turn["parts"][0]["text"] for turn in sent(three_turns())]
    assert undone(transcript, **options) == prompts[-count:]


def launch(transcript, **fields):
    return transcript.add("progress", data={"hookName": "SessionStart:resume"}, **fields)


@pytest.mark.parametrize(
    "go_on",
    [
        lambda t: t.add("system", subtype="compact_boundary", parentUuid=None).user("next"),
        lambda t: t.add("system", parentUuid=None, logicalParentUuid="session-a-1").user("next"),
        lambda t: t.user("next", parentUuid="missing"),
        lambda t: t.user("Implement the following plan: x", parentUuid=None),
        lambda t: t.user("<command-name>/context</command-name>", parentUuid="session-a-1"),
        lambda t: t.user("Tell me about bicycles", **replayed(t.records[2])),
        lambda t: t.user("again").user("again", parentUuid="session-a-5"),
        lambda t: t.tool("Bash", {}, "ok").user("beside it", parentUuid="session-a-3"),
        lambda t: t.user("beside", parentUuid="session-a-3").user("on", parentUuid="session-a-5"),
        lambda t: launch(t, **replayed(t.records[4])).user("in a second terminal"),
    ],
)
def test_other_branches_are_no_rewinds(go_on):
    assert undone(go_on(three_turns())) == []


def replayed(record):
    return {name: record[name] for name in ("parentUuid", "timestamp")}


def test_a_rewind_may_lead_to_a_record_that_was_never_written():
    transcript = three_turns().user("first try", parentUuid="missing").assistant("Ok.")
    assert undone(transcript.user("instead", parentUuid="missing")) == ["first try"]


def test_an_editor_rewinds_by_resuming_at_an_earlier_message():
    transcript = launch(three_turns(), parentUuid="session-a-3").user("instead")
    assert undone(transcript) == ["Tell me about cathedrals"]


@pytest.mark.parametrize(("count", "expected"), [(1, []), (2, ["two"]), (9, ["one", "two"])])
def test_a_rollback_counts_the_users_messages(count, expected):
    rollout = Rollout(paginated=False).ask("one").answer("1")
    second = len(rollout.records)
    rollout.ask("two").say("Hm.").steer("more").answer("2")
    rollout.event("thread_rolled_back", num_turns=count).ask("three").answer("3")
    assert undone(rollout) == undone(rollout, since=second) == expected


async def test_a_revert_undoes_turns_of_the_threads_earlier_rollout(machine, api):
    folder = machine.home / ".codex" / "sessions" / "2026" / "03"
    first = Rollout(THREAD).ask("one").answer("1")
    base = {"thread_id": THREAD, "end_byte_offset": len(lines_of(first.records))}
    first.ask("two").answer("2")
    second = Rollout(THREAD, history_base=base)
    for _ in range(20):
        second.event("token_count")
    second.ask("three").answer("3")
    names = (f"02/rollout-a-{THREAD}.jsonl", f"03/rollout-b-{THREAD}_{THREAD[:-1]}2.jsonl")
    for name, rollout in zip(names, (first, second), strict=True):
        path = save(folder / name, rollout.records)
        given = {"session_id": THREAD, "cwd": rollout.cwd, "transcript_path": str(path)}
        command = f"python3 {machine.env['CLAUDE_PLUGIN_ROOT']}/hook.py codex"
        await machine.run_hook(command, given | {"hook_event_name": "Stop"})
    marks = [(episode["user"], bool(episode.get("undone"))) for episode in await api.episodes()]
    assert marks == [("one", False), ("two", True), ("three", False)]


def test_a_goals_continuations_are_its_work_and_a_prompt_keeps_its_id():
    rollout = Rollout().ask("hello").answer("Hi.")
    continue_goal(set_goal(rollout, "Port a < b"), "Port a &lt; b").answer("Half is ported.")
    continue_goal(set_goal(rollout, "Port a < b"), "Port a &lt; b").say("Going on.")
    steered, task = len(rollout.records) - 4, rollout.turn_id
    rollout.steer("skip the tests").answer("Skipped.")
    continue_goal(rollout, "Port a &lt; b").answer("All is ported.")
    hello, goal, steer = sent(rollout)
    assert [text for _, text in parts(goal)] == ["Port a < b", "Half is ported.", "Going on."]
    assert (goal["was_part_of"], steer["id"]) == (hello["id"], task)
    assert parts(steer)[-1][1] == "All is ported."
    assert sent(rollout, since=steered) == [steer]


def test_a_goal_that_the_agent_worded_is_not_the_users():
    rollout = call(Rollout().ask("Set yourself a goal"), "create_goal", {"objective": "Win"}, "{}")
    continue_goal(set_goal(rollout, "Win").answer("Set."), "Win").answer("Won.")
    [turn] = sent(rollout)
    assert parts(turn, "prompt", "aside") == [("prompt", "Set yourself a goal")]


def test_a_channels_messages_are_turns_and_its_reply_tool_gives_the_result():
    transcript = Transcript().user("hello").assistant("Hi.").user(envelope("Deploy"), **CHAT)
    transcript.queued(envelope("to staging"), **CHAT)
    transcript.tool("mcp__plugin_chat_chat__reply", {"text": "Lost."}, "no", is_error=True)
    transcript.tool("mcp__plugin_chat_chat__reply", {"text": "Deployed."}, "sent")
    transcript.assistant("I replied.").user(envelope("Thanks"), **CHAT)
    hello, deploy, thanks = sent(transcript)
    assert parts(deploy) == [
        *(("prompt", envelope("Deploy")), ("aside", envelope("to staging")), ("error", "no")),
        *(("final", "Deployed."), ("reply", "I replied.")),
    ]
    assert deploy["was_part_of"] == thanks["was_part_of"] == hello["id"]


@pytest.mark.parametrize(
    "notify",
    [
        lambda t: t.user(TASK_ENDED),
        lambda t: t.user("Check the build", isMeta=True),
        lambda t: t.user("Check the build", scheduledTaskId="1"),
        lambda t: t.add("system", subtype="scheduled_task_fire").user("Check the build"),
    ],
)
async def test_work_after_a_notice_that_opens_the_session_is_kept_once(api, notify):
    transcript = notify(Transcript()).tool("Edit", {"file_path": "/a.py"}, "ok").assistant("Fixed.")
    for copy in (transcript, transcript.fork("copy")):
        await api.post("/ingest", records=copy.records)
    assert await api.exchanges() == [("", "Fixed.")]
    assert [episode["origin"] for episode in await api.episodes()] == ["notice"]


def test_idle_acknowledgements_are_not_final():
    transcript = Transcript().user("Fix it").assistant("Looking.").tool("Bash", {}, "ok")
    transcript.assistant("The cause was a stale cache.")
    transcript.user(TASK_ENDED).assistant("The server has stopped.")
    transcript.user("tick", isMeta=True).tool("Bash", {}, "ok").assistant("Nothing new.")
    transcript.queue("enqueue", TASK_ENTRY).queue("remove").assistant("Noted.")
    assert parts(sent(transcript)[0], "final") == [("final", "The cause was a stale cache.")]
    transcript.user(TASK_ENDED).tool("Edit", {"file_path": "/a.py"}, "ok").assistant("Mended.")
    assert parts(sent(transcript)[0], "final")[-1] == ("final", "Mended.")


def test_an_interrupted_turn_has_no_final_reply():
    transcript = Transcript().user("go").assistant("First I").user("[Request interrupted by user]")
    rollout = Rollout().ask("go").say("First I").event("turn_aborted")
    for session in (transcript, rollout):
        assert parts(sent(session)[0])[1:] == [("reply", "First I")]


def test_a_notice_that_stays_in_the_queue_costs_no_typed_text():
    transcript = Transcript().user("go").queue("enqueue", TASK_ENTRY).queue("enqueue", "and push")
    assert parts(sent(transcript.queue("remove"))[0], "aside") == [("aside", "and push")]


def test_the_task_list_spans_turns_wherever_the_reading_began():
    transcript = Transcript().user("plan")
    for number, subject in enumerate(("Add\nit", "Test it", "Ship it", "Drop it"), 1):
        transcript.tool("TaskCreate", {"subject": subject}, f"Task #{number} created successfully")
    second = len(transcript.records)
    transcript.user("go")
    for number, status in (("1", "completed"), ("2", "in_progress"), ("4", "deleted")):
        transcript.tool("TaskUpdate", {"taskId": number, "status": status}, "Updated")
    [turn] = sent(transcript, since=second)
    assert parts(turn, "todo") == [("todo", "[x] Add it\n[~] Test it\n[ ] Ship it")]


def test_each_client_gives_its_latest_list_and_the_files_that_it_changed():
    transcript, rollout = Transcript().user("go"), Rollout(cwd="/").ask("go")
    blocks = []
    for status in ("pending", "completed"):
        todos = {"todos": [{"content": "Add it", "status": status}]}
        transcript.tool("TodoWrite", todos, "ok")
        call(rollout, "update_plan", {"plan": [{"step": "Add it", "status": status}]}, "ok")
        blocks.append({"type": "tool_use", "name": "TodoWrite", "input": todos})
    for name, path, error in (("Read", "/r", ""), ("Write", "/w", ""), ("Edit", "/e", "no")):
        transcript.tool(name, {"file_path": path}, "text", is_error=bool(error))
        blocks.append({"type": "tool_use", "name": name, "input": {"path": path}, "error": error})
    for path, output in (("w", "Success. Updated the following files:"), ("e", "failed")):
        result = {"type": "custom_tool_call_output", "call_id": "p", "output": output}
        rollout.patch(path).add("response_item", result)
    said = (("user", "go"), ("assistant", blocks), ("assistant", "Done."))
    chat = [{"role": role, "message": {"content": content}} for role, content in said]
    for session in (transcript.assistant("Done."), rollout.answer("Done."), chat):
        [turn] = sent(session)
        assert parts(turn, "todo", "final") == [("todo", "[x] Add it"), ("final", "Done.")]
        assert (turn["changed_files"], "/e" in turn["files"]) == (["/w"], True)


def test_a_subagents_changes_are_the_turns(tmp_path):
    steps = Transcript().user("task").tool("Write", {"file_path": "/w"}, "ok").records
    inline = Transcript().user("go").tool("Task", {"prompt": "task"}, "Done.")
    inline.records += [step | {"isSidechain": True, "agentId": "a"} for step in steps]
    in_progress = Transcript().user("go")
    for step in steps:
        in_progress.add("progress", data={"message": step})
    child = Rollout(THREAD).ask("task").item("FileChange", changes={"/w": {}}).answer("Done.")
    save(tmp_path / f"rollout-a-{THREAD}.jsonl", child.records)
    parent = call(Rollout().ask("go"), "spawn_agent", {}, json.dumps({"agent_id": THREAD}))
    for session in (inline, in_progress, parent):
        assert sent(session, path=tmp_path / "parent.jsonl")[0]["changed_files"] == ["/w"]


@pytest.mark.parametrize(
    "result",
    [
        "User responses:\n1. Postgres\n2. Yes",
        'User has answered your questions: "Which?"="Postgres", "Now?"="Yes".',
        '{"answers": {"Now?": "Yes", "Which?": ["Postgres"]}}',
        '{"answers": [{"answer": "Postgres"}, {"answer": "Yes"}]}',
    ],
)
def test_answers_through_an_mcp_tool_are_paired_with_their_questions(result):
    asked = {"questions": [{"question": "Which?"}, {"question": "Now?"}]}
    [turn] = sent(Transcript().user("go").tool("mcp__editor__AskUserQuestion", asked, result))
    assert parts(turn)[1:] == [
        ("answer", 'Asked "Which?", I answered: Postgres'),
        ("answer", 'Asked "Now?", I answered: Yes'),
    ]


def test_what_the_user_did_not_say_or_said_in_secret_is_no_answer():
    asked = {"question": "Which?"}
    assert asks_user("slack", "ask_human", asked)
    assert not asks_user("deepwiki", "ask_question", asked)
    assert not asks_user("github", "get_user", asked)
    assert answers_in(asked, "User cancelled the question.") == []
    assert answers_in(asked | {"isSecret": True}, "hunter2") == []
    assert answers_in(asked, "No") == ['Asked "Which?", I answered: No']
