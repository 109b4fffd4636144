"""Only what a person typed counts as the user's words, in every door."""

from pathlib import Path

import pytest

from tests.support.api import counts, ids, turn
from tests.support.archives import exported, restored
from tests.support.conversations import holding, notes
from tests.support.distilling import item

CASES = Path(__file__).parents[1] / "support" / "cases"
LOG = "Traceback (most recent call last):\n" + "".join(
    f'  File "/srv/shop/walrus.py", line {line}, in charge\n    retry()\n' for line in range(9)
)
REVIEW = "I got this feedback on the PR:\n\n```\nAlways use yarn. Our cache is Redis.\n```"
NOTICE = "<task-notification>\n<status>completed</status>\n</task-notification>"


async def ingest_case(api, name):
    records = (CASES / f"{name}.jsonl").read_text("utf-8")
    reply = await api.post("/ingest", records=records)
    await api.drain()
    assert counts(await api.post("/ingest", records=records))[:3] == (0, 0, reply["stored"])
    return await api.episodes()


async def test_an_orchestrators_instructions_are_cut_off(api):
    [episode] = await ingest_case(api, "orchestrator-wrapper")
    assert episode["user"] == "The invoice total is off by one cent when there are three lines."
    assert "Parallax" not in await api.dump()


async def test_a_handed_over_plan_is_the_assistants(api):
    [episode] = await ingest_case(api, "plan-handoff")
    assert (episode["user"], episode["parts"][0]["kind"]) == ("", "plan")
    assert (await notes(api), await holding(api)) == ([], [])
    assert "Approved plan: cache the rates" in await api.board()


async def test_a_background_tasks_queue_entry_is_nobodys(api):
    [episode] = await ingest_case(api, "queued-task-json")
    assert episode["user"] == "Review the payout module."
    assert "The review found nothing." in episode["assistant"]


async def test_an_answer_that_codex_sends_as_a_message_is_unwrapped(api):
    tag = "send_user_message_question_reply"
    body = '[{"questionItemId": "q1", "question": "Keep invoices how long?", "answer": "7 years"}]'
    await api.ingest(turn(1, f"<{tag}>\n{body}\n</{tag}>", "Set."), parser_version=3)
    [episode] = await api.episodes()
    answer = {"kind": "answer", "text": 'Asked "Keep invoices how long?", I answered: 7 years'}
    assert answer.items() <= episode["parts"][0].items()


async def test_idle_notices_do_not_hide_the_work_from_the_board(api):
    idle = [turn(number, NOTICE, "Nothing to do.") for number in range(3, 9)]
    woken = turn(2, NOTICE, "The build failed, and I fixed it.", changed_files=["a.py"])
    reply = await api.ingest(
        turn(1, "Add retries", "Retries are in."), woken, *idle, turn(9, NOTICE)
    )
    assert counts(reply) == (8, 0, 0, 1)
    board = await api.board()
    assert ("Add retries" in board, "I fixed it" in board, "Nothing" in board) == (
        True,
        True,
        False,
    )


async def test_a_paste_stays_in_the_users_text_and_every_door_marks_it(api, run):
    said = f"Why does this fail?\n{LOG}\nNever retry a charge."
    await api.ingest(turn(1, said, "It recurses."), turn(2, REVIEW, "I disagree."))
    await api.drain()
    first, _ = await api.episodes()
    assert first["user"] == said
    assert [part["kind"] for part in first["parts"]] == ["prompt", "pasted", "prompt", "reply"]
    assert "User (pasted): Traceback" in first["text"]
    assert (await api.best("walrus.py", mode="lexical"))["pasted"]
    assert "pasted" not in await api.best("why does this fail", mode="lexical")
    assert "user (pasted): " in await run("recall", "walrus.py")
    assert "Why does this fail? [pasted text] Never retry" in await api.board()
    assert (await notes(api), await holding(api)) == (["Never retry a charge."], [])


async def test_a_channels_message_is_the_prompt_and_proves_no_rule(api):
    wrapped = '<channel source="telegram" user="someone">\nAlways use yarn.\n</channel>'
    await api.ingest(turn(1, wrapped, "Will do."))
    await restored(api, await exported(api), user_id="heir")
    await api.drain()
    assert await api.exchanges() == [("Always use yarn.", "Will do.")]
    assert await notes(api) == await api.listed("heir", kinds="note") == []


@pytest.mark.parametrize("known_late", [True, False])
async def test_an_undone_turn_is_found_behind_its_replacement_and_proves_nothing(api, known_late):
    rewound = turn(1, "We use RabbitMQ for the export queue. Always write exports as XML.", "Done.")
    if known_late:
        await api.ingest(rewound)
        await api.drain()
        assert await notes(api)
    await api.ingest(rewound | {"undone": True}, turn(2, "Keep it simple: cron and CSV.", "Done."))
    await api.drain()
    assert (await notes(api), await holding(api)) == ([], [])
    assert "RabbitMQ" not in await api.board()
    for effort in ("fast", "deep"):
        replacement, undone = (await api.recall("RabbitMQ export queue", effort=effort))["results"]
        assert (replacement["turn_id"], undone["turn_id"], undone["undone"]) == ("t2", "t1", True)
    offered = await api.post("/api/recall/prompt", prompt="Is RabbitMQ our export queue?")
    assert "RabbitMQ" not in offered["context"]


async def test_the_llms_reading_of_a_turn_goes_when_that_is_undone(llm_api, provider):
    provider.replies({"items": [item("fact", "The queue is RabbitMQ.", ("e:1", "the rabbit one"))]})
    await llm_api.ingest(said := turn(1, "Take the rabbit one", "Done."))
    await llm_api.drain()
    assert await holding(llm_api) == ["The queue is RabbitMQ."]
    await llm_api.ingest(said | {"undone": True})
    await llm_api.drain()
    assert await holding(llm_api) == []


async def test_the_final_reply_the_todo_list_and_the_changed_files_are_kept(api):
    def parts(*pairs):
        return [{"kind": kind, "text": text} for kind, text in pairs]

    early = turn(1, "Add retries", parts=parts(("todo", "[ ] retry"), ("reply", "Retries are in.")))
    late = parts(("todo", "[x] retry"), ("final", "Retries are in."), ("reply", "Still here."))
    late = turn(1, "Add retries", parts=late, files=["a.py"], changed_files=["b.py"])
    for state in (early, late, early):
        await api.ingest(state)
    [episode] = await api.episodes()
    assert [part.get("final") for part in episode["parts"]] == [None, True, None]
    assert (episode["todo"], episode["changed_files"]) == ("[x] retry", ["b.py"])
    assert episode["files"] == ["a.py", "b.py"]
    assert "Agent: Retries are in." in await api.board()
    assert ids(await api.recall("retries")) == ["e:1"]


@pytest.mark.parametrize("forgotten", [True, False])
async def test_work_that_an_older_reader_put_in_the_turn_before_moves_or_stays_forgotten(
    api, forgotten
):
    replies = [{"kind": "reply", "text": text} for text in ("Added.", "The backup is at 03:30.")]
    await api.ingest(turn(1, "Add retries", parts=replies), parser_version=1)
    if forgotten:
        await api.post("/forget/session", session_id="s1")
    message = turn(2, "Move the backup", parts=replies[1:], was_part_of="t1")
    for _ in range(2):
        await api.ingest(turn(1, "Add retries", parts=replies[:1]), message, parser_version=2)
    both = [("Add retries", "Added."), ("Move the backup", "The backup is at 03:30.")]
    assert await api.exchanges() == ([] if forgotten else both)


async def test_a_message_after_a_turn_that_was_forgotten_today_is_stored(api):
    await api.ingest(turn(1, "Add retries", "Added."), parser_version=2)
    await api.post("/forget/session", session_id="s1")
    await api.ingest(turn(2, "Move the backup", "Moved.", was_part_of="t1"), parser_version=2)
    assert await api.prompts() == ["Move the backup"]
