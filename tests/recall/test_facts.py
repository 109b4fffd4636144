import pytest

from tests.support.api import turn
from tests.support.conversations import day, say

CHATTER = [
    "rename the helper in the parser",
    "why is the login test flaky",
    "write a changelog entry for the release",
    "the footer overlaps the totals",
    "add a retry to the uploader",
    "explain this regular expression",
]


@pytest.fixture
async def changed(api):
    await api.ingest(*(turn(n, text, "Done.") for n, text in enumerate(CHATTER)), session_id="x")
    await say(api, 1, "We use Redis as our cache.", "Noted. Redis is a good cache to use.")
    await say(api, 30, "We switched to Valkey because of the licence.", "Understood.")
    return api


@pytest.mark.parametrize("options", [{}, {"effort": "deep"}, {"mode": "lexical"}, {"limit": 1}])
async def test_todays_answer_comes_first_with_what_it_replaced(changed, options):
    reply = await changed.recall("which cache do we use", **options)
    best = reply["results"][0]
    assert (best["kind"], best["turn_id"], reply["confident"]) == ("fact", "d30", True)
    assert best["text"] == "We switched to Valkey because of the licence."
    [old] = best["replaced"]
    assert (old["text"], old["valid_to"]) == ("We use Redis as our cache.", day(30))


async def test_a_turn_that_is_out_of_date_says_so(changed):
    results = (await changed.recall("which cache do we use"))["results"]
    [stale] = [result for result in results if result.get("outdated")]
    assert (stale["turn_id"], stale["outdated"][0]["now"]["id"]) == ("d1", results[0]["id"])
    assert [result["turn_id"] for result in results].count("d30") == 1
    offered = await changed.post("/api/recall/prompt", prompt="how do I flush the Redis cache?")
    assert "Valkey" in offered["context"]
    assert "We use Redis" not in offered["context"]


async def test_a_question_about_the_past_gets_the_past(changed):
    then = await changed.best("which cache do we use", as_of=day(10))
    assert (then["turn_id"], "outdated" in then) == ("d1", False)
    assert (await changed.best("which cache did we use before"))["turn_id"] == "d1"


async def test_without_the_legs_the_old_answer_wins(changed):
    results = (await changed.recall("which cache do we use", knowledge=False))["results"]
    assert results[0]["turn_id"] == "d1"
    assert {result["kind"] for result in results} == {"episode"}


async def test_the_filter_and_the_budget_bind_what_is_derived(changed):
    for kind in ("episode", "fact"):
        results = (await changed.recall("which cache do we use", kinds=[kind]))["results"]
        assert {result["kind"] for result in results} == {kind}
    until = (await changed.recall("which cache do we use", until=day(10)))["results"]
    assert "d30" not in [result["turn_id"] for result in until]
    [best] = (await changed.recall("which cache do we use", limit=1, max_tokens=15))["results"]
    assert len(best["text"] + best["replaced"][0]["text"]) <= 4 * 15


async def test_one_hop_finds_what_shares_no_word_with_the_question(changed):
    await say(changed, 40, "Marta owns the checkout service.")
    await say(changed, 41, "Marta works from Porto.")
    ranked = [
        r["turn_id"] for r in (await changed.recall("who owns checkout", mode="lexical"))["results"]
    ]
    assert ranked[:2] == ["d40", "d41"]
    plain = await changed.recall("who owns checkout", mode="lexical", knowledge=False)
    assert [result["turn_id"] for result in plain["results"]] == ["d40"]


async def test_a_tool_is_found_by_another_spelling(changed):
    await say(changed, 40, "The ledger runs on k8s.")
    assert (await changed.best("Kubernetes", mode="lexical"))["turn_id"] == "d40"


async def test_a_turn_of_several_subjects_yields_only_to_a_question_on_the_changed_one(api):
    await say(
        api, 0, "We use Redis for caching. Always use pnpm. The login page is slow.", "Noted."
    )
    await say(api, 1, "We switched the cache to Valkey.", "Noted.")
    assert (await api.best("which cache do we use"))["turn_id"] == "d1"
    assert (await api.best("why is the login page slow"))["turn_id"] == "d0"
