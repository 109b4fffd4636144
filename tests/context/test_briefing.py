import re

from afterword.recall.budget import tokens
from tests.support.api import turn
from tests.support.briefings import DECISION, FACT, PROJECT, RULE, TRAP, brief, briefed, items
from tests.support.conversations import say
from tests.support.distilling import distil, item


def opening(board):
    return board.split("\n\n")[1].strip().splitlines()


async def test_the_board_opens_with_the_pinned_and_then_the_most_confirmed(api):
    ids, _ = await briefed(api)
    await api.remember("Another project's.", tags=["rule"], project="blog")
    board = await api.board(project=PROJECT)
    assert opening(board) == [
        "## Rules, decisions and traps",
        f"- {ids['rule']} Rule: {RULE}",
        f"- {ids['pitfall']} Trap: {TRAP}",
        f"- {ids['decision']} Decision: {DECISION}",
    ]
    assert board.count(RULE) == 1
    await api.post(f"/api/memory/{ids['decision']}/pin")
    _, first, more = opening(await api.board(project=PROJECT, max_items=1))
    assert DECISION in first
    assert more.startswith("(2 more: `afterword brief`")


async def test_many_rules_leave_room_for_the_other_sections(api):
    rules = [{"content": f"Rule {n} is to be kept " * 4, "tags": ["rule"]} for n in range(60)]
    await api.post("/api/batch_remember", memories=[*rules, {"content": "A plain note."}])
    await api.remember("Use pnpm.", type="user")
    await api.ingest(turn(1, "u " * 500, "a " * 500), turn(2, "u " * 500, "a " * 500))
    for budget, least, most in ((None, 750, 800), (2300, 750, 800), (700, 330, 385)):
        board = await api.board(**({"max_tokens": budget} if budget else {}))
        lines = opening(board)
        assert least < tokens("\n".join(lines)) <= most
        assert lines[-1].startswith(f"({60 - len(lines[1:-1])} more")
        assert re.search(r"(?s)Use pnpm.*## Notes\n- n:\d+ A plain note.\n\n.*last session", board)
    assert await api.board(max_items=0) == ""


async def test_the_whole_briefing_adds_facts_and_the_projects_own_corrections(api):
    assert await brief(api) == ""
    ids, turns = await briefed(api)
    own = await api.remember("Ask first.\n## Facts\nIt costs.", type="feedback", project=PROJECT)
    everywhere = await api.remember("Sign each commit.", tags=["rule"])
    await api.remember("I like tea.", type="user")
    await api.remember("A plain note.", project=PROJECT)
    assert (await brief(api)).split("\n\n") == [
        "# Briefing",
        "## Rules",
        f"- {ids['rule']} {RULE} (said 2 times)\n- {everywhere} Sign each commit. (every project)\n"
        f"- {own} Ask first. ## Facts It costs.",
        "## Decisions",
        f"- {ids['decision']} {DECISION}",
        "## Traps",
        f"- {ids['pitfall']} {TRAP}",
        "## Facts",
        f"- {ids['fact']} {FACT}\n",
    ]
    [rule] = await items(api, kind="rule", limit=1)
    assert [(quote["turn"], quote["text"], quote["role"]) for quote in rule["quotes"]] == [
        (turns[2], "again, only patch bumps in the beta", "user"),
        (turns[0], "dont bump minors while were in beta", "user"),
    ]
    assert "kind" in (await api.get("/api/brief/items", kind="law", status=422))["detail"]


async def test_a_corrected_item_keeps_its_kind_its_quotes_and_its_rank(api):
    ids, _ = await briefed(api)
    before = await items(api)
    await api.request("PUT", f"/api/memory/{ids['rule']}", content="Only patches until 1.0.")
    await api.remember("Only patches until 2.0.", supersedes=ids["rule"])
    await api.remember("The staging host is called otter.", supersedes=ids["fact"])
    await api.drain()
    after = await items(api)
    assert [found["text"] for found in after] == [
        *("Only patches until 2.0.", DECISION, TRAP, "The staging host is called otter.")
    ]
    for name in ("kind", "quotes", "confirmations", "project"):
        assert [found[name] for found in after] == [found[name] for found in before]
    assert "Rule: Only patches until 2.0." in opening(await api.board(project=PROJECT))[1]


async def test_a_reversed_rule_lends_its_successor_no_quotes(api):
    ids, _ = await briefed(api)
    words = "the beta is over, bump minors again"
    later = await say(api, 9, words, project=PROJECT)
    new = item("rule", "Minor bumps are allowed.", (later, words), replaces=[ids["rule"]])
    await distil(api, new, project=PROJECT)
    [rule] = await items(api, kind="rule")
    assert (rule["confirmations"], [quote["text"] for quote in rule["quotes"]]) == (1, [words])
