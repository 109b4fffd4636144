from datetime import datetime
from statistics import median

import pytest

from afterword.recall.budget import tokens
from tests.support.api import ids, turn

NOTES = {
    "which database holds the orders?": "Orders are stored in Postgres.",
    "how do people sign in": "Login goes through GitHub OAuth.",
    "what do we use for linting": "Code style is checked by ruff.",
    "when can I release": "We never deploy on Fridays; always wait for Monday at 10.",
    "where do uploaded images go": "Photos from users land in an S3 bucket.",
    "JavaScript package manager": "Use pnpm to install node modules.",
    "who gets paged at night": "The on-call rota is in the operations handbook.",
    "why is the test suite flaky": "Specs fail at random because they share one temp folder.",
}
SUBJECTS = ("login form", "invoice export", "search index", "email queue", "image upload")
ACTIONS = ("Refactor", "Add tests to", "Speed up", "Document", "Review")


def chatter(count=50):
    return [
        turn(
            n,
            f"{ACTIONS[n // 5 % 5]} the {SUBJECTS[n % 5]}, as in ticket {n}. Always be brief.",
            f"I changed the {SUBJECTS[n % 5]}. Shall I go on?",
        )
        for n in range(count)
    ]


@pytest.mark.parametrize("effort", ["fast", "DEEP"])
async def test_a_small_store_answers_in_other_words_and_knows_what_it_lacks(api, effort):
    for note in NOTES.values():
        await api.remember(note)
    replies = [await api.recall(question, effort=effort) for question in NOTES]
    right = [
        r["results"][0]["text"] == note for r, note in zip(replies, NOTES.values(), strict=True)
    ]
    # Only one of these questions shares a telling word with its note.
    assert sum(right) >= 6
    assert replies[0]["confident"]
    for question in ("best fertiliser for tomatoes", "Who won the 1998 World Cup?"):
        reply = await api.recall(question, effort=effort)
        assert (reply["confident"], len(reply["results"])) == (False, 8)
        assert reply["confidence"] < median(other["confidence"] for other in replies)


async def test_the_same_match_is_surer_among_few_passages_than_among_many(api):
    await api.remember("Login goes through GitHub OAuth.")
    alone = await api.recall("how do people sign in")
    await api.post("/api/batch_remember", memories=[{"content": f"{n}"} for n in range(500)])
    crowded = await api.recall("how do people sign in")
    assert ids(alone)[0] == ids(crowded)[0] == "n:1"
    assert alone["confidence"] > 2 * crowded["confidence"]


@pytest.mark.parametrize("embedded", [False, True])
@pytest.mark.parametrize("answers", [False, True])
async def test_an_exact_rare_term_comes_first(api, embedded, answers):
    needles = {
        "缓存": "我们把缓存换成了Redis",
        "ERR_CONN_RESET": "A long story about other things, ending in ERR_CONN_RESET once?",
        "src/auth/service.ts": "open /home/dev/shop/src/auth/service.ts",
        "what calls parseHTTPHeader in the login form": "rename parseHTTPHeader",
        "zanzibar": "is zanzibar any good?",
        "cafe": "the café's wifi",
    }
    turns = [t if answers else t | {"assistant": ""} for t in chatter()]
    turns[0]["user"] = "err conn reset: conn reset err, auth service src ts, parse http header"
    for place, text in enumerate(needles.values()):
        turns[7 * place + 5]["user"] = text
    await api.ingest(*turns)
    if embedded:
        await api.drain()
    for query, text in needles.items():
        reply = await api.recall(query)
        assert (reply["results"][0]["text"], reply["confident"]) == (text, True)


@pytest.mark.parametrize("effort", ["fast", "deep"])
async def test_a_short_reply_is_found_through_the_question_before_it(api, effort):
    turns = chatter(30)
    for host in range(20, 25):
        turns[host]["user"] = f"The broker on host {host} needs more disk for its Kafka logs."
    turns[10] |= {"user": "We need a broker.", "assistant": "Should the broker be Kafka or NATS?"}
    turns[11] |= {"user": "the second one", "assistant": "Done."}
    await api.ingest(*turns)
    await api.drain()
    reply = await api.recall("Kafka or NATS as broker", effort=effort)
    assert [result["turn_id"] for result in reply["results"][:2]] == ["t10", "t11"]


async def test_replies_that_say_nothing_do_not_match_every_query(api):
    replies = ["ok", "y", "👍", "yes", "go on", "thanks", "...", "do it"]
    await api.ingest(*chatter(40))
    for n, reply in enumerate(replies):
        await api.ingest(turn(100 + n, reply, "Done."), session_id=f"short-{n}")
    await api.drain()
    for question in ("how do people sign in", "sending mail", "billing", "photos"):
        found = (await api.recall(question, limit=5))["results"]
        assert [result["session_id"] for result in found] == ["s1"] * 5


async def test_the_best_passage_is_served_with_its_role_and_the_other_voice(api):
    filler = "\n\n".join(f"Paragraph {n} is about tidy code. " * 10 for n in range(12))
    answer = f"{filler}\n\nThe outage came from an expired certificate.\n\n{filler}"
    await api.ingest(turn(1, "Write the postmortem", answer), turn(2, "thanks"), project="shop")
    await api.drain()
    best = await api.best("which certificate expired")
    assert "expired certificate" in best["text"]
    assert len(best["text"]) <= 750
    assert best["counterpart"] == {
        "role": "user",
        "part": "prompt",
        "text": "Write the postmortem",
        "offset": 6,
    }
    assert [best[k] for k in ("kind", "role", "at", "project", "session_id", "turn_id")] == [
        *("episode", "assistant", "2026-03-02T09:01:00Z", "shop", "s1", "t1")
    ]


@pytest.mark.parametrize(("max_tokens", "results"), [(2000, 10), (200, 10), (40, 5), (1, 1)])
async def test_the_budget_shortens_before_it_drops(api, max_tokens, results):
    padding = "and so on " * 25
    await api.ingest(*(turn(n, f"{padding}walrus {n} {padding}", padding) for n in range(12)))
    found = (await api.recall("walrus", max_tokens=max_tokens))["results"]
    texts = [part["text"] for r in found for part in (r, r["counterpart"]) if part]
    assert len(found) == results
    assert sum(map(tokens, texts)) <= max_tokens
    assert max_tokens == 1 or all("walrus" in result["text"] for result in found)


async def test_focus_and_a_named_month_lift_and_never_filter(api):
    for month, tool in (("01", "Kafka"), ("04", "NATS"), ("07", "RabbitMQ")):
        await api.remember(f"We tried {tool} as the broker.", at=f"2026-{month}-15")
    for tool, options in (
        ("Kafka", {"session_focus": ["kafka"]}),
        ("NATS", {"session_focus": "nats"}),
    ):
        results = (await api.recall("broker", **options))["results"]
        assert (tool in results[0]["text"], len(results)) == (True, 3)
    assert "NATS" in (await api.best("which broker did we try in April?"))["text"]


async def test_a_day_or_a_week_in_any_form_lifts_what_happened_then(make_api, clock):
    api = make_api(clock=clock, timezone="Asia/Tokyo")
    clock.now = datetime.fromisoformat("2026-03-19T10:00+09:00")
    await api.ingest(*chatter(100)[32:], turn(100, "It failed yesterday too."))
    for day, text in ((11, "Rotate the keys."), (16, "Prune the logs."), (18, "Bump the driver.")):
        await api.ingest(turn(day, text, "Done.", at=f"2026-03-{day}T01:00+09:00"), session_id=day)
    await api.drain()
    for query, sessions in {
        "what did we do yesterday?": {"18"},
        "What did we do on Monday": {"16"},
        "what happened 3 days ago": {"16"},
        "what did we work on last week?": {"11"},
        "work on 2026-03-11": {"11"},
        "what did we do on 16 March?": {"16"},
        "what did we do on March 18th, 2026?": {"18"},
        "what have we done since Monday?": {"16", "18"},
    }.items():
        results = (await api.recall(query, limit=len(sessions), kinds=["episode"]))["results"]
        assert {result["session_id"] for result in results} == sessions, query
    # The day may be misremembered.
    assert (await api.best("did we rotate the keys yesterday?"))["session_id"] == "11"


async def test_the_digits_of_a_date_match_no_other_number(api):
    await api.remember("Ticket 11 is about 03 retries.", at="2025-01-05")
    freeze = await api.remember("The freeze starts on 2026-03-11.", at="2025-01-05")
    assert ids(await api.recall("2026-03-11", mode="lexical")) == [freeze]
    assert len(ids(await api.recall("11 2026-03-11", mode="lexical"))) == 2


async def test_the_operator_can_set_and_enforce_the_floor(api, make_api):
    await api.remember("Orders are stored in Postgres.")
    enforced = make_api(enforce_confidence_floor=True)
    assert ids(await enforced.recall("best fertiliser for tomatoes")) == []
    assert ids(await enforced.recall("where are orders stored")) == ["n:1"]
    assert (await make_api(confidence_floor=0).recall("best fertiliser for tomatoes"))["confident"]


async def test_deep_uses_the_cross_encoder_and_a_setting_makes_it_the_default(api, make_api):
    await api.ingest(*chatter(5))
    await api.drain()
    for door, reranked in ((api, 0), (make_api(recall_effort="deep"), 5)):
        reply = await door.recall("invoice export", include_diagnostics=True)
        assert reply["diagnostics"]["reranked"] == reranked
        assert (reply["results"][0]["diagnostics"].get("rerank", 0) > 0) == bool(reranked)


async def test_without_models_recall_is_lexical_and_vectors_come_later(api, make_api):
    lexical = make_api(models=False)
    await lexical.remember("Orders are stored in Postgres.")
    reply = await lexical.recall("orders", effort="deep")
    assert (ids(reply), reply["retrieval_mode"], reply["confident"]) == (["n:1"], "lexical", True)
    assert ids(await lexical.recall("which database")) == []
    assert (await lexical.get("/api/index"))["waiting"] == 1
    await api.drain()
    reply = await api.recall("which database")
    assert (ids(reply), reply["retrieval_mode"]) == (["n:1"], "hybrid")


@pytest.mark.parametrize(
    "query",
    [
        "?!&|():*<->'\"\\",
        "'; DROP TABLE memories; --",
        "_",
        "%s {0} $1",
        "🎉",
        "\x00",
        "ab " * 30_000,
    ],
    ids=range(7),
)
async def test_any_query_is_only_text(api, query):
    assert (await api.recall(query))["results"] == []
    await api.remember("Orders are stored in Postgres.")
    fast, deep = [await api.recall(query, effort=effort) for effort in ("fast", "deep")]
    assert (ids(fast), ids(deep), fast["confident"]) == (["n:1"], ["n:1"], False)
    # The cross-encoder takes one syllable said thousands of times for a question on anything.
    assert not deep["confident"] or query.startswith("ab")
