import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterword_hooks.agents import adapter_of
from tests.support.api import counts
from tests.support.machine import lines_of
from tests.support.rollouts import Rollout
from tests.support.transcripts import three_turns


def busy_rollout(paginated):
    rollout = Rollout(paginated=paginated)
    rollout.ask(
        "# Context from my IDE setup:\n\n## Open tabs:\n- a\n\n## My request for Codex:\nDeploy"
    )
    rollout.say("Looking.").shell("ls", "QUIET").shell("make", "E_QUOTA_77", 2).patch("src/a.py")
    rollout.mcp("exa", "web_search_exa", "Title: T\nURL: https://a.example\nText: Stripes.")
    report = json.dumps({"status": {"completed": "A walrus did it."}})
    rollout.message("user", f"<subagent_notification>{report}</subagent_notification>")
    rollout.steer("use staging").answer("Done.")
    rollout.event("task_started").message("assistant", "INJECTED summary")
    rollout.add("compacted", {"replacement_history": [{"role": "user", "content": "INJECTED"}]})
    return rollout.event("task_complete").ask("yes").answer("Fine.")


@pytest.mark.parametrize("paginated", [True, False])
async def test_both_dialects_give_the_same_turns(api, paginated):
    response = await api.http.post("/ingest", content=lines_of(busy_rollout(paginated).records))
    assert counts(response.json()) == (2, 0, 0, 0)
    first, second = await api.episodes()
    assert [(part["kind"], part["text"]) for part in first["parts"]] == [
        *(("prompt", "Deploy"), ("reply", "Looking."), ("report", "A walrus did it.")),
        *(("aside", "use staging"), ("reply", "Done.")),
    ]
    assert (first["commands"], first["errors"]) == (["ls", "make"], ["Exit code 2\nE_QUOTA_77"])
    assert (first["files"], first["source"]) == (["/home/dev/shop/src/a.py"], "codex")
    assert (second["assistant"], second["session_id"]) == ("Fine.", "thread-a")
    assert [page["url"] for page in await api.listed(kinds="web")] == ["https://a.example"]
    dump = await api.dump()
    assert "INJECTED" not in dump
    assert "QUIET" not in dump


@pytest.mark.parametrize("without", ["agent_message", "_message", "event_msg", "envelope"])
async def test_the_models_input_and_output_serve_where_events_are_missing(api, without):
    rollout = Rollout(paginated=False, timestamp="2025-08-01T09:00:00Z", instructions=None)
    records = rollout.ask("yes").answer("one").ask("yes").answer("two").records
    if without == "envelope":
        records = [r["payload"] for r in records if r["type"] in ("session_meta", "response_item")]
    else:
        records = [
            r
            for r in records
            if not any(without in kind for kind in (r["type"], r["payload"].get("type", "")))
        ]
    await api.post("/ingest", records=records)
    assert await api.exchanges() == [("yes", "one"), ("yes", "two")]


async def test_a_turn_that_the_agent_saved_itself_is_passed_over(api):
    rollout = Rollout().ask("saved").mcp("afterword", "memory_remember", "{}").answer("ok")
    reply = await api.post("/ingest", records=rollout.ask("unsaved").records)
    assert counts(reply) == (1, 0, 0, 1)


def places_in(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places_in(value[key], (*path, key))


def cursor_records():
    call = {"type": "tool_use", "name": "web_search", "input": {"path": "a"}, "result": "{}"}
    return [
        {"role": "user", "id": "1", "at": 1e9, "cwd": "/a", "message": {"content": "hi"}},
        {"role": "assistant", "message": {"content": [{"type": "text", "text": "yo"}, call]}},
    ]


def claude_records():
    transcript = three_turns().queued("aside").queue("enqueue", "later")
    transcript.tool(
        "WebSearch", {"query": "q"}, "x", details={"results": [{"content": [{"url": "u"}]}]}
    )
    return transcript.tool("Task", {"prompt": "p"}, "report", details={"agentId": "a"}).records


SAMPLES = {"codex": busy_rollout(True).records + busy_rollout(False).records}
SAMPLES |= {"cursor": cursor_records(), "claude-code": claude_records()}


@pytest.mark.parametrize("client", SAMPLES)
@given(data=st.data())
def test_a_field_of_the_wrong_type_never_stops_a_reader(client, data):
    records = json.loads(json.dumps(SAMPLES[client]))
    wrong = st.sampled_from([None, 7, 1e400, "", "\0", [], [[]], {}, {"type": []}, True])
    for _ in range(20):
        *path, last = data.draw(st.sampled_from([p for p in places_in(records) if p[1:]]))
        holder = records
        for key in path:
            holder = holder[key]
        holder[last] = json.loads(json.dumps(data.draw(wrong)))
    reader = adapter_of(client).reader_class()()
    for stretch in reader.stretches(enumerate(records)):
        reader.add_answer(stretch, "answer")
        assert reader.payload(stretch)


@pytest.mark.parametrize("paginated", [True, False])
async def test_a_codex_session_is_followed_from_branch_to_branch(api, paginated):
    rollout, moved = Rollout(paginated=paginated), "Switched to a new branch 'retry'\n"
    rollout.ask("look").shell("cat old.log", moved).shell("git switch retry", "fatal: no", 128)
    rollout.shell("cd ../blog && git switch -c retry", moved).answer("Seen.")
    rollout.ask("start").shell("cd /home/dev/shop && git switch -c retry && make", moved, 2)
    rollout.answer("Started.").ask("go on").answer("Going.")
    rollout.ask("commit").shell("git commit -am x", "[retry-2 1a2b3c4] x").answer("Committed.")
    await api.post("/ingest", records=rollout.records)
    assert [one["branch"] for one in await api.episodes()] == ["main", "retry", "retry", "retry-2"]
