"""The moments at which a reader has said that its item is needed."""

import pytest

from afterword_hooks.triggers import triggered
from tests.support.api import ids, turn
from tests.support.conversations import day, say
from tests.support.distilling import distil, item

RULE = "Every pull request needs a changeset with a patch bump."
ON_A_PR = {"on": "prompt", "all": ["open", "pull request"], "none": ["changeset"]}
ON_A_CLOCK = {"on": "edit", "all": ["src/", "datetime.now("], "none": ["test_"]}
ON_AN_AMEND = {"on": "command", "all": ["git commit", "--amend"], "none": ["--dry-run"]}


async def learn(api, triggers, text=RULE, kind="rule", **fields):
    said = await say(api, 1, text, **fields)
    reply = await distil(api, item(kind, text, (said, text), triggers=triggers))
    assert reply["rejected"] == []
    await api.drain()
    return reply["results"][0]["id"]


async def offered(api, prompt, **fields):
    return ids(await api.post("/api/recall/prompt", prompt=prompt, **fields))


async def test_an_order_brings_its_rule_and_a_mention_does_not(api):
    rule = await learn(api, [ON_A_PR])
    for prompt in (
        "Fix the typo. Then try opening two pull requests",
        "can you open a pull request?",
    ):
        assert await offered(api, prompt) == [rule], prompt
    for prompt in (
        "Push it, but don't open a pull request yet",
        "We shouldn't open a pull request yet",
        "I already opened a pull request",
        "Who opened the pull request?",
        "Open the file. It was in a pull request.",
        "Open the request and pull its body",
        "/open-pull-request",
        "Open the notes that I wrote for the team last week about some pull request",
        "Open a pull request. It has its changeset.",
        "Open a pull request; every one needs a patch bump",
    ):
        assert await offered(api, prompt, exclude_session="later") == [], prompt


async def test_an_order_in_a_script_without_spaces(api):
    rule = await learn(api, [{"on": "prompt", "all": ["本番", "デプロイ"]}])
    assert await offered(api, "テストが通ったら本番の環境にデプロイしてください。") == [rule]
    assert await offered(api, "本番のログを見てください。") == []


async def test_a_rule_is_not_given_where_it_is_known_or_does_not_hold(api):
    rule, prompt = await learn(api, [ON_A_PR], project="shop"), "Open a pull request"
    await api.remember("Use tabs.", project="blog")
    await api.ingest(turn(9, "Go on", "Each needs a changeset, a patch bump."), session_id="told")
    assert await offered(api, prompt, project="shop", as_of=day(2)) == [rule]
    for fields in (
        {"exclude_ids": [rule]},
        {"exclude_session": "s1shop"},
        {"exclude_session": "told"},
        {"project": "blog"},
        {"as_of": day(0)},
    ):
        assert await offered(api, prompt, **fields) == [], fields


async def test_a_correction_keeps_the_triggers_and_a_reversal_ends_them(api):
    rule = await learn(api, [ON_A_PR | {"all": ["ship"]}])
    corrected = await api.remember("A changeset is a minor bump.", supersedes=rule)
    assert await offered(api, "ship it") == [corrected]
    await api.post("/forget/ids", ids=[corrected])
    assert await offered(api, "ship it") == [rule]
    text = "We gave up on changesets, so never add one."
    said = await say(api, 5, text)
    await distil(api, item("rule", text, (said, text), replaces=[rule], triggers=[]))
    assert await offered(api, "ship it") == []
    assert await offered(api, "ship it", as_of=day(3)) == [rule]


async def test_an_edit_of_the_wording_keeps_the_triggers(api):
    rule = await learn(api, [ON_A_PR | {"all": ["ship"]}])
    await api.request(
        "PUT", f"/api/memory/{rule}", content="A changeset is a minor bump.", hook=" "
    )
    assert "minor bump" in (await api.post("/api/recall/prompt", prompt="ship it"))["context"]


@pytest.mark.parametrize(("fields", "is_given"), [({}, True), ({"triggers": []}, False)])
async def test_an_item_is_guessed_at_only_if_its_reader_did_not_say_when(api, fields, is_given):
    text = "Every pull request needs a changeset from bump.py, generated before it is opened."
    said = await say(api, 1, text)
    await distil(api, item("decision", text, (said, text), **fields))
    await api.drain()
    assert bool(await offered(api, "Open a pull request")) == is_given
    edited = await api.post("/api/events", type="file_edit", value="/srv/shop/bump.py")
    assert bool(edited["notes"]) == bool((await api.get("/api/cues/files"))["edits"]) == is_given


async def test_a_trigger_holds_no_secret_and_goes_with_the_turn_that_lent_it_a_name(api):
    token = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6"
    lender = await say(api, 0, "Look at WalrusClient first.")
    await learn(api, [{"on": "edit", "all": ["WalrusClient"], "none": [token]}])
    before = await api.get("/api/cues/files")
    assert [one["all"] for one in before["triggers"]] == [["WalrusClient"]]
    assert token not in await api.dump()
    await api.post("/forget/ids", ids=[lender])
    assert "walrus" not in (await api.dump()).lower()
    assert (await api.get("/api/cues/files"))["stamp"] != before["stamp"]


async def test_a_repeat_gives_a_known_item_its_triggers(api):
    rule = await learn(api, [])
    stamp = (await api.get("/api/cues/files"))["stamp"]
    said = await say(api, 2, RULE)
    empty = {"on": "command", "all": [" "]}
    await distil(api, item("rule", RULE, (said, RULE), repeats=rule, triggers=[ON_AN_AMEND, empty]))
    watched = await api.get("/api/cues/files")
    assert (watched["triggers"], watched["stamp"] == stamp) == ([ON_AN_AMEND | {"id": rule}], False)
    [shown] = (await api.get("/api/brief/items"))["results"]
    assert shown["triggers"] == [ON_AN_AMEND]


async def test_a_bad_trigger_is_named(api):
    said = await say(api, 1, RULE)
    reply = await distil(api, item("rule", RULE, (said, RULE), triggers=[{"on": "x", "all": []}]))
    assert "triggers" in reply["rejected"][0]["cause"]


def patch(*lines):
    return {"command": "\n".join(["*** Begin Patch", *lines, "*** End Patch"])}


NOW, FILE = "at = datetime.now()", "/shop/src/pay.py"


@pytest.mark.parametrize(
    ("tool", "arguments", "fires"),
    [
        ("Edit", {"file_path": FILE, "old_string": "at = 0", "new_string": NOW}, True),
        ("Edit", {"file_path": FILE, "old_string": NOW, "new_string": f"{NOW}  # local"}, False),
        ("Edit", {"file_path": FILE, "old_string": NOW, "new_string": "at = clock()"}, False),
        ("Write", {"file_path": "C:\\shop\\src\\pay.py", "content": NOW}, True),
        ("Write", {"file_path": "/shop/src/test_pay.py", "content": NOW}, False),
        ("Write", {"file_path": "/shop/plan.md", "content": f"In src/pay.py: {NOW}"}, False),
        ("MultiEdit", {"file_path": FILE, "edits": [1, {"new_string": NOW}]}, True),
        ("edit", {"path": FILE, "old_str": "", "new_str": NOW}, True),
        ("edit", {"file_path": FILE, "oldString": "", "newString": NOW}, True),
        ("write", {"path": FILE, "file_text": NOW}, True),
        ("apply_patch", patch("*** Update File: src/pay.py", "@@", "-at = 0", f"+{NOW}"), True),
        ("apply_patch", patch("*** Update File: src/pay.py", "@@", f" {NOW}", "+x = 1"), False),
        ("apply_patch", patch("*** Add File: src/a.py", "+x", "*** Add File: b", f"+{NOW}"), False),
        ("apply_patch", patch("*** Update File: a.py", "*** Move to: src/a.py", f"+{NOW}"), True),
        ("apply_patch", patch("*** Update File: src/a.py", "*** Move to: a.py", f"+{NOW}"), False),
        ("Write", {"file_path": FILE, "content": f"latest_{NOW}"}, True),
        ("Write", {"file_path": "/shop/lib/a.py", "content": f"{NOW}  # as in src/"}, False),
        ("Bash", {"command": "grep '<<<<<<< HEAD' a.py\necho $((1<<n))\ngit commit --amend"}, True),
        ("Bash", {"command": "cat <<\\END\r\ngit commit --amend\r\nEND"}, False),
        ("Read", {"file_path": FILE, "content": NOW}, False),
        ("Bash", {"command": "git add . && git commit --amend"}, True),
        ("Bash", {"command": "git commit --amend --dry-run"}, False),
        ("Bash", {"command": "git commit -F - <<'END'\nSupport --amend\nEND"}, False),
        ("Bash", {"command": 'git commit -m "$(cat <<END\nFix\nEND\n)" --amend'}, True),
    ],
)
def test_a_tool_call_fires_only_what_it_brings_about(tool, arguments, fires):
    triggers = [one | {"id": "n:1"} for one in (ON_A_CLOCK, ON_AN_AMEND)]
    payload = {"cwd": "/shop", "tool_name": tool, "tool_input": arguments}
    assert bool(triggered(payload, triggers)) == fires


def test_a_file_that_is_written_anew_fires_only_for_what_it_gains():
    triggers = [{"id": "n:1", "on": "edit", "all": ["except:\n    pass"], "none": []}]
    code = "try:\r\n    pay()\r\nexcept:\r\n    pass\r\n"
    payload = {"tool_name": "Write", "tool_input": {"file_path": FILE, "content": code}}
    assert triggered(payload | {"tool_response": {"originalFile": None}}, triggers)
    assert not triggered(payload | {"tool_response": {"originalFile": code}}, triggers)
