import io
import json
from datetime import UTC

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterword.capture.requests import read_records, read_request
from afterword.core.scope import Scope
from afterword.schemas.turns import IngestRequest
from afterword_hooks import clock
from afterword_hooks.agents.claude_code.reader import ClaudeCodeReader
from afterword_hooks.repository import Projects
from afterword_hooks.rules import Rules
from afterword_hooks.shipper import Gate, Shipper
from afterword_hooks.transcripts.lines import read_stretches
from tests.support.api import START
from tests.support.transcripts import Transcript, three_turns

SCOPE = Scope("default", START, UTC)


def read(transcript):
    turns, skipped = read_records(SCOPE, transcript.records)
    assert skipped == []
    assert shipped(transcript) == stored(records=transcript.records)
    return list(turns.values())


def stored(**body):
    turns, _ = read_request(SCOPE, IngestRequest.model_validate(body))
    return list(turns.values())


def shipped(transcript, path=None, **rules):
    """Returns the turns that the server makes of what a hook or an import sends."""
    reader = ClaudeCodeReader(path)
    file = io.BytesIO("\n".join(map(json.dumps, transcript.records)).encode())
    shipper = Shipper(None, Gate(Rules(**rules), Projects(), kept_out=set()))
    batches = shipper.batches(reader, read_stretches(reader, file))
    return [turn for batch in batches if batch.body for turn in stored(**batch.body)]


def texts(turns):
    return [[part.text for part in turn.parts] for turn in turns]


def parts(transcript):
    [turn] = read(transcript)
    return [(part.role, part.kind, part.text) for part in turn.parts[1:]]


def test_a_turn_keeps_where_and_when_it_happened_and_what_was_done():
    transcript = Transcript().user("first").assistant("one").user("fix the build")
    transcript.tool("Edit", {"file_path": "/home/dev/shop/a.py"}, "ok")
    transcript.tool("Read", {"file_path": "/home/dev/shop/b.py"}, "the whole file")
    transcript.tool("Bash", {"command": "make"}, "\x1b[31mE_QUOTA_77\x1b[0m", is_error=True)
    transcript.assistant([{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": "Done"}])
    first, turn = read(transcript)
    assert (turn.id, turn.parent_id, turn.session_id) == ("session-a-2", first.id, "session-a")
    assert (turn.branch, turn.directory) == ("main", "/home/dev/shop")
    assert turn.at.isoformat() == "2026-03-02T09:00:02+00:00"
    assert turn.files == ["/home/dev/shop/a.py", "/home/dev/shop/b.py"]
    assert turn.parts == [
        ("prompt", "fix the build"),
        ("command", "make"),
        ("error", "E_QUOTA_77"),
        ("final", "Done"),
    ]


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("expanded skill", {"isMeta": True}),
        ("summary", {"isCompactSummary": True}),
        ("This session is being continued from before", {}),
        ("from a peer", {"origin": {"kind": "peer"}}),
        ("go on", {"promptSource": "system"}),
        ("<task-notification><status>completed</status></task-notification>", {}),
        ("Stop hook feedback:\nlint failed", {}),
        ("[Request interrupted by user]", {}),
        ("<local-command-stdout>ok</local-command-stdout>", {}),
        ("<bash-stdout>a.txt</bash-stdout>", {}),
        ("<system-reminder>be brief</system-reminder>", {}),
    ],
)
def test_the_harness_neither_opens_a_turn_nor_is_kept(text, fields):
    transcript = Transcript().user("hello").user(text, **fields).assistant("hi")
    assert parts(transcript) == [("assistant", "final", "hi")]


def test_context_spans_are_stripped_from_a_real_prompt():
    text = "<ide_opened_file>a.py</ide_opened_file>\n<system-reminder>x</system-reminder>why <b>?"
    assert read(Transcript().user([{"type": "text", "text": text}]))[0].prompt == "why <b>?"


@pytest.mark.parametrize("gap", ["", "\n\n"])
def test_a_reminder_after_a_prompt_goes_and_a_tag_in_a_sentence_stays(gap):
    prompt = "Strip <ide_selection>this</ide_selection> too"
    reply = "<system-reminder> opens it, and </system-reminder> ends it."
    transcript = Transcript().user(f"{prompt}{gap}<system-reminder>x</system-reminder>")
    assert [part.text for part in read(transcript.assistant(reply))[0].parts] == [prompt, reply]


def test_a_shell_command_before_the_first_prompt_joins_it():
    transcript = Transcript().user("<bash-input>make</bash-input>").user("why did it fail?")
    assert parts(transcript) == [("assistant", "command", "make")]


def test_the_same_aside_can_answer_two_questions():
    transcript = Transcript().user("go").assistant("A?").queued("no").assistant("B?").queued("no")
    assert [text for *_, text in parts(transcript)] == ["A?", "no", "B?", "no"]


def test_hook_output_and_api_errors_are_not_captured():
    transcript = Transcript().user("hello")
    transcript.add("attachment", attachment={"type": "hook_additional_context", "content": ["n:1"]})
    transcript.assistant("API Error: overloaded", isApiErrorMessage=True)
    assert parts(transcript) == []


def command(name, arguments=""):
    return f"<command-name>/{name}</command-name>\n<command-args>{arguments}</command-args>"


def test_a_slash_command_is_a_turn_if_it_has_arguments_or_an_answer():
    transcript = Transcript().user(command("clear")).user(command("review", "only the tests"))
    transcript.user(command("init")).user("the skill's text", isMeta=True).assistant("Wrote it.")
    transcript.user(command("compact")).user("<local-command-stdout>done</local-command-stdout>")
    transcript.assistant("Going on.")
    review, init = read(transcript)
    assert (review.prompt, review.parent_id) == ("/review only the tests", None)
    assert [part.text for part in init.parts] == ["/init", "Wrote it.", "Going on."]


@pytest.mark.parametrize("details", [{"answers": {"Which queue?": "NATS"}}, None])
def test_an_answer_to_the_agents_question_is_the_users(details):
    result = 'User has answered your questions: "Which queue?"="NATS". You can now continue.'
    transcript = Transcript().user("go").tool("AskUserQuestion", {}, result, details=details)
    assert parts(transcript) == [("user", "answer", 'Asked "Which queue?", I answered: NATS')]


def test_an_approved_plan_is_kept_and_of_a_refused_one_only_the_reason():
    refusal = "The user doesn't want to proceed. To tell you how to proceed, the user said:\nNo ORM"
    transcript = Transcript().user("plan it")
    transcript.tool("ExitPlanMode", {"plan": "Use an ORM"}, refusal, is_error=True)
    transcript.tool("ExitPlanMode", {"plan": "Use plain SQL"}, "User has approved your plan.")
    transcript.tool("Bash", {}, "[Request interrupted by user for tool use]", is_error=True)
    assert parts(transcript) == [
        ("user", "aside", "No ORM"),
        ("assistant", "plan", "Use plain SQL"),
    ]


def test_text_typed_mid_turn_is_the_users_once_and_a_notice_never():
    transcript = Transcript().user("go").queue("enqueue", "use port 81").queue("remove")
    transcript.queued([{"type": "text", "text": "use port 81"}])
    transcript.queue("remove", "a peer speaks").queued("a peer speaks", origin={"kind": "peer"})
    transcript.queued("<task-notification><summary>Build ended</summary></task-notification>")
    assert parts(transcript) == [("user", "aside", "use port 81")]


def test_in_old_files_only_text_removed_from_the_queue_was_said_mid_turn():
    transcript = Transcript().user("go").queue("enqueue", "a draft").queue("popAll", "a draft")
    transcript.queue("enqueue", "said").queue("remove").queue("enqueue", "next").queue("dequeue")
    first, second = read(transcript.user("next"))
    assert (first.parts[1:], second.prompt) == ([("aside", "said")], "next")


def test_a_subagents_report_is_kept_however_it_arrives():
    transcript = Transcript().user("look into it")
    result = [{"type": "text", "text": "Found A"}, {"type": "text", "text": "agentId: a1 (resume)"}]
    transcript.tool("Task", {"prompt": "find A"}, result)
    launched = {"status": "async_launched", "agentId": "c3"}
    transcript.tool("Agent", {"prompt": "find C"}, "Async agent launched", details=launched)
    transcript.user("<task-notification><result>Found B</result></task-notification>")
    for agent, prompt, report in (("a1", "find A", "Found A"), ("c3", "…", "Found C")):
        transcript.user(prompt, isSidechain=True, agentId=agent)
        transcript.assistant("Searching", isSidechain=True, agentId=agent)
        transcript.assistant(report, isSidechain=True, agentId=agent)
    transcript.user("Warmup", isSidechain=True, agentId="w")
    transcript.assistant("Ready", isSidechain=True, agentId="w")
    assert parts(transcript) == [("assistant", "report", f"Found {x}") for x in "ABC"]


def test_streamed_records_merge_whether_they_add_blocks_or_extend_one():
    transcript = Transcript().user("go")
    for text in ("The cause", "The cause is DNS.", "And the cure is a retry."):
        transcript.assistant(text, "one-message")
    assert [text for *_, text in parts(transcript)] == [
        "The cause is DNS.",
        "And the cure is a retry.",
    ]


def test_two_terminals_in_one_file_keep_their_own_answers():
    transcript = Transcript().user("left").user("right", parentUuid=None)
    transcript.assistant("to left", parentUuid="session-a-0")
    transcript.assistant("to right", parentUuid="session-a-1")
    assert [[part.text for part in turn.parts] for turn in read(transcript)] == [
        ["left", "to left"],
        ["right", "to right"],
    ]


def test_a_long_failure_keeps_its_error_lines():
    output = "ok\n" * 5000 + "E_QUOTA_77 hit\n" + "ok\n" * 5000
    transcript = Transcript().user("go").tool("Bash", {}, output, is_error=True)
    for [turn] in (stored(records=transcript.records), shipped(transcript)):
        [_, error] = turn.parts
        assert "E_QUOTA_77 hit" in error.text
        assert len(error.text) < 5000


def test_a_turn_of_more_parts_than_a_request_may_list_is_stored_whole():
    transcript = Transcript().user("go")
    for step in range(10_050):
        transcript.assistant(f"Step {step % 7}")
    assert len(parts(transcript)) == 10_050


def test_commands_that_differ_only_in_a_secret_are_one():
    transcript = Transcript().user("go")
    for password in ("Xk29-fjq7Lp", "Zr81-mmv3Qa"):
        transcript.tool("Bash", {"command": f"psql postgres://a:{password}@db/shop\n"}, "ok")
    assert parts(transcript) == [("assistant", "command", "psql postgres://a:[redacted]@db/shop")]


def test_records_are_redacted_before_any_cut():
    output = "ok\n" * 5_000 + "<private>" + "SALARY\n" * 5_000 + "</private>"
    transcript = Transcript().user("go").tool("Bash", {}, output, is_error=True)
    assert "SALARY" not in str(texts(stored(records=transcript.records)))


def test_a_forks_turn_names_its_original_and_midnight_is_an_exact_time():
    fork = {"sessionId": "original", "messageUuid": "u1"}
    [turn] = read(Transcript().user("go", forkedFrom=fork, timestamp="2026-03-02T00:00:00Z"))
    assert (turn.copy_of, turn.is_timed, turn.parser_version) == (("original", "u1"), True, 4)


def test_the_records_that_an_earlier_hook_thinned_keep_their_pages():
    page = {"url": "https://a.example", "title": "T", "text": "Stripes."}
    result = {"type": "tool_result", "tool_use_id": "c", "pages": [page, {"url": 7}]}
    assert read(Transcript().user("go").user([result]))[0].pages == [tuple(page.values())]


def test_a_pause_costs_only_the_records_in_it():
    transcript = Transcript().user("go").tool("Bash", {"command": "make"}, "ok")
    transcript.assistant("HIDDEN").tool("Bash", {"command": "make"}, "ok").assistant("Done.")
    pause = [clock.iso(START.timestamp() + seconds) for seconds in (1, 4)]
    assert texts(shipped(transcript, pauses=[pause])) == [["go", "make", "Done."]]


def test_the_turn_after_an_ignored_one_follows_the_last_that_was_sent():
    transcript = Transcript().user("one").user("two").tool("Read", {"file_path": "/vault/a"}, "ok")
    first, last = shipped(transcript.user("three"), ignore=["/vault"])
    assert (last.prompt, last.parent_id) == ("three", first.id)


def test_a_subagents_own_file_gives_its_report_and_what_it_touched(tmp_path):
    launched = {"status": "async_launched", "agentId": "c3"}
    transcript = Transcript().user("go").tool("Agent", {}, "Async agent launched", details=launched)
    agent = Transcript().user("find C").tool("Read", {"file_path": "/vault/a"}, "ok")
    records = agent.assistant("Found C").records
    (tmp_path / "agent-c3.jsonl").write_text("\n".join(map(json.dumps, records)))
    assert texts(shipped(transcript, tmp_path / "a.jsonl")) == [["go", "Found C"]]
    assert shipped(transcript, tmp_path / "a.jsonl", ignore=["/vault"]) == []


def test_a_turn_goes_on_after_a_built_in_command_however_little_is_read_ahead():
    transcript = Transcript().user("go").user(command("compact"))
    transcript.user("<local-command-stdout>done</local-command-stdout>").assistant("Going on.")
    [turn] = ClaudeCodeReader().stretches(enumerate(transcript.records))
    assert [item["text"] for _, item in turn.items] == ["go", "Going on."]


def test_bad_records_are_reported_by_place_and_cost_no_other_turn():
    transcript = three_turns()
    transcript.records[2]["timestamp"] = "soon"
    lines = [json.dumps(record) for record in transcript.records]
    extra = ['{"type": "user", "mess', 7, {"type": "user", "message": 3}, {"type": "new"}, " \r"]
    turns, skipped = read_records(SCOPE, [*lines, *extra])
    assert [[part.text for part in turn.parts] for turn in turns.values()] == [
        ["Tell me about alpacas", "Some facts on alpacas."],
        ["Tell me about cathedrals", "Some facts on cathedrals."],
    ]
    assert [skip.index for skip in skipped] == [2, 3, 6, 7, 8]
    assert "timestamp" in skipped[0].reason
    assert "malformed JSON" in skipped[2].reason


@pytest.mark.parametrize(
    "spoil", [lambda record: json.dumps(record)[:-20], lambda record: record | {"message": None}]
)
def test_a_lost_prompts_answer_joins_no_other_turn_and_a_lost_reply_costs_only_itself(spoil):
    transcript = Transcript().user("first").assistant("lost").assistant("one")
    records = transcript.user("lost").assistant("two").user("third").assistant("three").records
    records[1], records[3] = spoil(records[1]), spoil(records[3])
    turns, skipped = read_records(SCOPE, records)
    assert [[part.text for part in turn.parts] for turn in turns.values()] == [
        ["first", "one"],
        ["third", "three"],
    ]
    assert [skip.index for skip in skipped] == [1, 3, 4]


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places(value[key], (*path, key))


ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=4), inner),
    max_leaves=4,
)


@given(st.data())
def test_any_value_in_any_field_leaves_the_earlier_turn_whole(data):
    transcript = Transcript().user("safe").assistant("sound").user("second").queued("aside")
    transcript.tool("AskUserQuestion", {}, "x", details={"answers": {"q": "a"}})
    transcript.tool("Task", {"prompt": "p"}, [{"type": "text", "text": "r"}]).queue("remove", "z")
    holder = records = transcript.user("p", isSidechain=True).records
    *path, last = data.draw(st.sampled_from([p for p in places(records) if p and p[0] > 1]))
    for key in path:
        holder = holder[key]
    holder[last] = data.draw(ANY_JSON)
    turns, _ = read_records(SCOPE, records)
    assert [part.text for part in turns[0].parts[:2]] == ["safe", "sound"]


def test_a_turn_is_on_the_branch_that_it_ended_on():
    transcript = Transcript().user("start a branch").assistant("Started.", gitBranch="retry")
    transcript.assistant("Rebasing.", gitBranch="HEAD")
    transcript.assistant("Looking next door.", gitBranch="other", cwd="/home/dev/blog")
    assert [turn.branch for turn in read(transcript)] == ["retry"]
