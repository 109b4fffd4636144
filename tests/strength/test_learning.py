from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest

from tests.support.api import ids, turn

NOTES = [
    "Deploys go out through the release pipeline after review.",
    "A deploy needs the changelog to be updated first.",
    "Deploy previews are built for every pull request.",
    "The deploy dashboard shows the last ten releases.",
    "Ask Mara for the signing token; it lapses on Fridays.",
    "Lunch is at noon in the kitchen.",
    "The billing service listens on port 8100 in staging.",
    "The billing service listens on port 8200 in production.",
]
ASKED = "what do I need for a deploy?"


@pytest.fixture
async def filled(timed):
    for note in NOTES:
        await timed.remember(note)
    return timed


async def judge(api, query, outcome, *named):
    tracking_id = (await api.post("/api/retrieve/tracked", query=query))["tracking_id"]
    given = {"ids": named} if named else {}
    return await api.post("/api/reinforce", tracking_id=tracking_id, outcome=outcome, **given)


async def order(api, query=ASKED, **options):
    return ids(await api.recall(query, **options))


async def links_of(api, memory_id):
    found = (await api.get(f"/api/memory/{memory_id}")).get("links", [])
    return {link["id"]: (link["weight"], link["permanent"]) for link in found}


@pytest.mark.parametrize("options", [{}, {"mode": "lexical"}, {"effort": "deep"}])
async def test_what_helped_rises_for_that_question_and_what_misled_sinks(filled, options):
    first, *others = await order(filled, **options)
    assert "n:5" not in [first, *others][:4]
    await judge(filled, ASKED, "helpful", "n:5")
    await judge(filled, ASKED, "misleading", first)
    after = await order(filled, "What do we need for deploys", **options)
    assert "n:5" in after[:2]
    assert after.index(first) > 1


async def test_feedback_without_a_tracking_id_is_about_the_recall_that_returned_it(filled, clock):
    last = (await order(filled))[3]
    await filled.post("/api/reinforce", ids=[last], outcome="helpful")
    assert (await order(filled))[0] == last


async def test_the_latest_verdict_on_a_question_overrules_many_before(filled):
    for _ in range(9):
        await judge(filled, ASKED, "helpful", "n:4")
    await judge(filled, ASKED, "misleading", "n:4")
    assert "n:4" not in (await order(filled))[:3]


async def test_what_misled_on_one_question_still_answers_another(filled):
    for _ in range(9):
        await judge(filled, "who cleans the kitchen?", "misleading", "n:6")
    assert (await order(filled, "when is lunch?"))[0] == "n:6"


async def test_popularity_does_not_feed_on_itself(filled):
    staging, production = (
        f"which port does billing listen on in {e}?" for e in ("staging", "production")
    )
    questions = ("when is lunch?", "who has the signing token?", production)
    before = [(await order(filled, question))[0] for question in questions]
    for _ in range(25):
        await judge(filled, staging, "helpful", "n:7")
        await judge(filled, ASKED, "helpful")
        await filled.post("/api/fetch", ids=["n:7"])
    assert [(await order(filled, q))[0] for q in questions] == before == ["n:6", "n:5", "n:8"]


async def test_a_later_answer_is_not_held_down_by_one_that_helped_before(filled, clock):
    question = "which port does billing listen on in staging?"
    await judge(filled, question, "helpful", "n:7")
    clock.advance(1)
    new = await filled.remember("In staging the billing service listens on port 8150.")
    scores = {
        result["id"]: result
        for result in (await filled.recall(question, include_diagnostics=True))["results"]
    }
    assert scores[new]["diagnostics"]["lesson"] == scores["n:7"]["diagnostics"]["lesson"] > 0


async def test_what_helped_together_is_recalled_together(filled):
    assert "n:5" not in await order(filled, "changelog", mode="lexical")
    reply = await filled.post("/api/reinforce", ids=["n:2", "n:5"], outcome="helpful")
    assert (reply["links"], await links_of(filled, "n:5")) == (1, {"n:2": (0.5, False)})
    assert await order(filled, "changelog", mode="lexical") == ["n:2", "n:5"]
    assert await order(filled, "changelog", mode="lexical", tags=["other"]) == []
    await filled.post("/api/reinforce", ids=["n:5"], outcome="misleading")
    assert await links_of(filled, "n:2") == {"n:5": (0.25, False)}


async def test_a_link_leads_to_no_other_project_and_no_other_user(timed):
    pair = [await timed.remember("walrus", project="a"), await timed.remember("seal", project="b")]
    await timed.post("/api/reinforce", ids=pair, outcome="helpful")
    reply = await timed.recall("walrus", project="a")
    assert ids(reply) == pair[:1]
    asked = {"tracking_id": reply["tracking_id"], "outcome": "helpful", "user_id": "other"}
    assert (await timed.refused("/api/reinforce", 404, **asked)).startswith("tracking_id: ")
    assert (await timed.get("/api/graph/other/stats"))["links"] == 0


async def test_activation_spreads_to_what_names_the_same_entity(timed):
    await timed.remember("For questions on invoices, ask Ottoline Varga.")
    await timed.remember("Ottoline Varga is away until June.")
    await timed.remember("Lunch is at noon.")
    await timed.drain()
    assert await order(timed, "invoices", mode="lexical") == ["n:1", "n:2"]


async def test_cited_sources_are_linked(filled):
    cited = {"actor": "agent", "source_fragment_ids": ["n:1", "n:2"], "session_id": "s"}
    for _ in range(2):
        await filled.post("/api/fragments", content="Review, then the changelog.", **cited)
    assert await links_of(filled, "n:1") == {"n:2": (0.5, False)}


async def test_links_decay_unless_permanent_and_the_sweep_changes_no_result(filled, clock):
    for pair in [["n:1", "n:2"]] * 5 + [["n:1", "n:3"]]:
        await filled.post("/api/reinforce", ids=pair, outcome="helpful")
    clock.advance(30)
    assert await links_of(filled, "n:1") == {"n:2": (0.969, True), "n:3": (0.25, False)}
    clock.advance(335)
    unswept = await filled.get("/api/graph/default/stats"), await links_of(filled, "n:1")
    assert (unswept[0]["links"], unswept[0]["permanent_links"], list(unswept[1])) == (1, 1, ["n:2"])
    assert (await filled.post("/api/decay", dry_run=True))["links_removed"] == 1
    assert [(await filled.post("/api/decay"))["links_removed"] for _ in range(2)] == [1, 0]
    assert (await filled.get("/api/graph/default/stats"), await links_of(filled, "n:1")) == unswept


async def test_feedback_on_a_recall_can_be_repeated_corrected_and_given_in_parts(filled):
    tracking_id = (await filled.recall(ASKED, limit=4))["tracking_id"]

    async def say(outcome, **named):
        return await filled.post(
            "/api/reinforce", tracking_id=tracking_id, outcome=outcome, **named
        )

    for named in ("n:1", "n:1", "n:2"):
        await say("helpful", ids=[named])
    assert await links_of(filled, "n:1") == {"n:2": (0.5, False)}
    await say("misleading", ids=["n:2"])
    assert [(await say("helpful"))["recorded"] for _ in range(2)] == [4, 4]
    memories = [await filled.get(f"/api/memory/n:{n}") for n in (1, 2, 3)]
    assert [(memory["feedback"], memory["uses"], memory["salience"]) for memory in memories] == [
        ({"helpful": 1}, 1, 60),
        ({"misleading": 1}, 1, 40),
        ({"helpful": 1}, 1, 60),
    ]


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ({}, 422, "ids"),
        ({"ids": [], "tracking_id": uuid4().hex}, 422, "ids"),
        ({"tracking_id": "yesterday's"}, 422, "tracking_id"),
        ({"tracking_id": uuid4().hex}, 404, "tracking_id"),
    ],
)
async def test_feedback_on_nothing_is_refused(timed, body, status, cause):
    assert (await timed.refused("/api/reinforce", status, outcome="helpful", **body)).startswith(
        cause
    )


async def test_a_tracking_id_ends_after_a_week_with_or_without_a_sweep(filled, clock):
    asked = {"tracking_id": (await filled.recall(ASKED))["tracking_id"], "outcome": "neutral"}
    clock.advance(6)
    await filled.post("/api/reinforce", **asked)
    clock.advance(2)
    await filled.refused("/api/reinforce", 404, **asked)
    assert (await filled.post("/api/decay"))["retrievals_removed"] == 1


async def test_no_word_of_a_query_is_stored_and_no_hash_of_a_secret_or_a_forgotten_word(filled):
    await filled.ingest(turn(1, "the zeppelin hangar"))
    await judge(filled, "zeppelin <private>hunter2</private> ghp_" + "a1B2" * 9, "neutral", "e:9")
    assert [len(row[0]) for row in await filled.sql("SELECT terms FROM feedback")] == [2]
    await filled.request("DELETE", "/api/memory/e:9")
    assert "zeppelin" not in await filled.dump()
    assert [row[0] for row in await filled.sql("SELECT terms FROM retrievals")] == [[]]


async def test_when_two_notes_become_one_it_keeps_their_pin_uses_and_links(timed, clock):
    clock.now = datetime.now(UTC)  # The worker has the real one.
    other = await timed.remember("Lunch is at noon.")
    kept = await timed.remember("Deploys need Docker 24.")
    repeat = await timed.remember("deploys need docker 24", pinned=True)
    await timed.post("/api/reinforce", ids=[other, repeat, kept], outcome="helpful")
    await timed.drain()
    one = await timed.get(f"/api/memory/{repeat}")
    assert (one["id"], one["pinned"], one["uses"]) == (kept, True, 2)
    assert await links_of(timed, kept) == {other: (0.5, False)}


async def test_a_corrected_note_is_no_longer_held_to_have_misled(filled):
    question = "which port does billing listen on in staging?"
    await judge(filled, question, "misleading", "n:7")
    assert (await order(filled, question))[0] == "n:8"
    await filled.request("PUT", "/api/memory/n:7", content=NOTES[6].replace("8100", "8150"))
    best = await filled.best(question)
    assert (best["id"], best["salience"]) == ("n:7", 60)


@pytest.mark.parametrize("is_tracked", [True, False])
async def test_verdicts_on_one_question_do_not_flip_its_sibling(filled, clock, is_tracked):
    staging, production = (
        f"what port should the shop's backend use to reach the billing service in {environment}?"
        for environment in ("staging", "production")
    )
    for question in (production, staging):
        clock.advance(seconds=5)
        reply = await filled.recall(question)
        if question == production:
            tracked = {"tracking_id": reply["tracking_id"]} if is_tracked else {}
    await filled.post("/api/reinforce", ids=["n:8"], outcome="helpful", **tracked)
    await filled.post("/api/reinforce", ids=["n:7"], outcome="misleading", **tracked)
    assert [(await order(filled, query))[0] for query in (staging, production)] == ["n:7", "n:8"]


async def test_verdicts_on_whole_lists_add_up_and_one_that_flips_counts_once(filled, clock):
    await judge(filled, ASKED, "helpful")
    clock.advance(1)
    assert (await filled.get("/api/graph/default/stats"))["links"] == 28
    named = {"tracking_id": (await filled.recall("lunch"))["tracking_id"], "ids": ["n:5", "n:6"]}
    for outcome in ("helpful", "neutral") * 6:
        await filled.post("/api/reinforce", outcome=outcome, **named)
    memory = await filled.get("/api/memory/n:6")
    assert (memory["uses"], memory["links"][0]["uses"]) == (2, 1.25)


async def test_a_lesson_loses_its_query_with_the_last_memory_that_holds_a_word_of_it(filled):
    private = await filled.remember("Zorblax has diabetes.")
    await judge(filled, "Zorblax lunch", "helpful", "n:6")
    await judge(filled, "kitchen", "helpful", "n:6")
    await filled.request("DELETE", f"/api/memory/{private}")
    assert [len(row[0]) for row in await filled.sql("SELECT terms FROM feedback ORDER BY id")] == [
        0,
        1,
    ]


async def test_a_dead_link_does_not_outweigh_a_live_one_when_notes_become_one(timed, clock):
    clock.now = datetime.now(UTC) - timedelta(days=200)
    pair = [
        await timed.remember("Deploys need Docker 24."),
        await timed.remember("Lunch is at 12."),
    ]
    for _ in range(2):
        await timed.post("/api/reinforce", ids=pair, outcome="helpful")
    clock.advance(200)
    repeat = await timed.remember("deploys need docker 24")
    await timed.post("/api/reinforce", ids=[repeat, pair[1]], outcome="helpful")
    await timed.drain()
    assert await links_of(timed, pair[0]) == {pair[1]: (0.5, False)}
