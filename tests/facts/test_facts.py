import asyncio
import itertools
from datetime import UTC, datetime

import pytest

from afterword.extraction.local import LocalExtractor
from tests.support.api import turn
from tests.support.conversations import day, facts, holding, say

REDIS, VALKEY = "We use Redis for caching.", "We switched the cache to Valkey."


def periods(found):
    return [(fact["text"], fact["valid_from"], fact["valid_to"]) for fact in found]


async def test_a_session_of_one_turn_yields_a_fact_with_its_source(api):
    source = await say(api, 0, "btw our orders database is PostgreSQL. Why is this query slow?")
    [fact] = await facts(api)
    assert (fact["text"], fact["sources"]) == ("Our orders database is PostgreSQL.", [source])
    assert (fact["valid_from"], fact["valid_to"], fact["turn_id"]) == (day(0), None, "d0")
    assert (await api.get(f"/api/memory/{source}"))["derived_ids"] == [fact["id"]]
    status = await api.get("/api/status")
    assert (status["pending_jobs"], status["memories"]) == (0, {"episode": 1, "fact": 1})


async def test_a_change_closes_only_what_it_names(api):
    for number, text in enumerate(("api uses Redis", "api uses Kafka")):
        await say(api, number, text)
    await say(api, 2, "api dropped Redis for Valkey")
    assert periods(await facts(api, history=True)) == [
        ("api uses Redis.", day(0), day(2)),
        ("api uses Kafka.", day(1), None),
        ("api dropped Redis for Valkey.", day(2), None),
    ]
    assert await holding(api, as_of=day(1)) == ["api uses Redis.", "api uses Kafka."]
    assert await holding(api, as_of="2026-03-01") == []


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
async def test_the_order_of_arrival_changes_nothing(api, order):
    messages = [REDIS, VALKEY, REDIS]
    for number in order:
        await say(api, number, messages[number])
    assert periods(await facts(api, history=True)) == [
        (REDIS, day(0), day(1)),
        (VALKEY, day(1), day(2)),
        (REDIS, day(2), None),
    ]
    first, second, third = await facts(api, history=True)
    assert (first["superseded_by"], second["superseded_by"]) == (second["id"], third["id"])


async def test_known_at_gives_what_was_believed_before_a_late_import(api):
    before = datetime.now(UTC).isoformat()
    await say(api, 0, REDIS)
    then = datetime.now(UTC).isoformat()
    await say(api, 5, VALKEY)
    assert periods(await facts(api, known_at=then, as_of=day(9))) == [(REDIS, day(0), None)]
    assert await holding(api, as_of=day(9)) == [VALKEY]
    assert await holding(api, known_at=before) == []
    now = datetime.now(UTC).isoformat()
    assert await facts(api, known_at=now, history=True) == await facts(api, history=True)
    closed = (await facts(api, history=True))[0]
    assert closed["recorded_at"] < then < closed["retracted_at"]


async def test_a_change_holds_from_the_day_that_it_names(api):
    await say(api, 0, REDIS)
    await say(api, 10, "Last Tuesday we switched the cache to Valkey.")
    old, new = await facts(api, history=True)
    assert old["valid_to"] == new["valid_from"] == "2026-03-10T00:00:00Z"


async def test_an_entity_is_found_by_any_spelling(api):
    await say(api, 0, "The billing database is Postgres. Search runs on Elasticsearch.")
    await say(api, 1, "Reports are stored in PostgreSQL. Dana owns billing at Initech in Lisbon.")
    for spelling in ("postgres", "PostgreSQL", "pg"):
        assert len(await facts(api, entity=spelling)) == 2
    assert await holding(api, entity="search") == ["Search runs on Elasticsearch."]
    [fact] = await facts(api, entity="dana")
    kinds = {entity["name"]: entity["kind"] for entity in fact["entities"]}
    assert kinds == {"Dana": "person", "Initech": "organisation", "Lisbon": "location"}


async def test_facts_contradict_only_in_a_project_and_shadow_global_ones(api):
    await say(api, 0, REDIS)
    await say(api, 1, REDIS, project="shop")
    await say(api, 2, VALKEY, project="blog")
    assert await holding(api, project="blog") == [VALKEY]
    assert [fact["project"] for fact in await facts(api, project="shop")] == ["shop"]
    assert len(await facts(api)) == 3
    assert await facts(api, user_id="another") == []
    await api.post("/api/projects/merge", project="shop", into="blog")
    assert [fact["valid_to"] for fact in await facts(api, history=True)] == [None, day(2), None]


async def test_what_the_assistant_says_is_no_fact_and_closes_none(api):
    source = await say(api, 0, REDIS)
    await say(api, 1, "tidy up", "I switched the cache to Memcached.")
    await say(api, 2, "what holds the cache?", REDIS)
    assert [(fact["text"], fact["sources"]) for fact in await facts(api)] == [(REDIS, [source])]


async def test_a_turn_that_grows_keeps_its_facts(api):
    await api.ingest(turn(1, REDIS + " Which port?"))
    await api.drain()
    [before] = await facts(api)
    await api.ingest(turn(1, REDIS + " Which port?", "The admin server listens on port 4200."))
    await api.drain()
    assert await facts(api) == [before]


async def test_forgetting_a_turn_reopens_what_it_closed_and_leaves_no_trace(api):
    first, second = await say(api, 0, REDIS), await say(api, 1, REDIS.replace("We use", "we use"))
    await say(api, 2, VALKEY)
    preview = await api.post("/forget/session", session_id="s2", dry_run=True)
    reply = await api.post("/forget/session", session_id="s2")
    assert (reply["forgotten"], reply["derived"]) == (1, 1) == (1, preview["derived"])
    assert "valkey" not in (await api.dump()).lower()
    [fact] = await facts(api)
    assert (fact["valid_to"], fact["sources"]) == (None, [first, second])
    assert (await api.post("/forget/date", end="2026-03-02"))["derived"] == 0
    [kept] = await facts(api)
    assert (kept["id"], kept["valid_from"], kept["session_id"]) == (fact["id"], day(1), "s1")


async def test_two_periods_become_one_when_what_parted_them_is_forgotten(api):
    for number, text in enumerate((REDIS, VALKEY, REDIS)):
        await say(api, number, text)
    first, _, last = await facts(api, history=True)
    await api.post("/forget/session", session_id="s1")
    assert periods(await facts(api, history=True)) == [(REDIS, day(0), None)]
    assert (await api.get(f"/api/memory/{last['id']}"))["id"] == first["id"]


async def test_a_forgotten_fact_keeps_its_turn_and_is_not_derived_again(api):
    await say(api, 0, REDIS)
    await say(api, 1, VALKEY)
    [fact] = await facts(api)
    assert (await api.post("/forget/ids", ids=[fact["id"]]))["ids"] == [fact["id"]]
    await say(api, 1, VALKEY, "Noted, and the turn has grown.")
    assert (await holding(api), len(await api.episodes())) == ([REDIS], 2)
    await say(api, 2, VALKEY)
    assert await holding(api) == [VALKEY], "said again, it is new"


async def test_a_turn_forgotten_while_it_is_read_leaves_nothing(api, monkeypatch):
    await say(api, 0, REDIS)
    source = await say(api, 1, VALKEY, drain=False)
    extract = LocalExtractor.extract

    async def overtaken(self, chunk):
        found = await extract(self, chunk)
        await api.post("/forget/ids", ids=[source])
        return found

    monkeypatch.setattr(LocalExtractor, "extract", overtaken)
    await api.drain()
    assert await holding(api) == [REDIS]
    assert "valkey" not in (await api.dump()).lower()


async def test_two_workers_write_each_fact_once(api):
    await api.ingest(*(turn(n, f"host-{n} listens on port {8000 + n}.") for n in range(40)))
    await asyncio.gather(api.drain(), api.drain())
    found = await facts(api)
    assert [len(fact["sources"]) for fact in found] == [1] * 40
    first = await api.get("/api/facts", limit=30)
    rest = await api.get("/api/facts", limit=30, cursor=first["cursor"])
    assert (first["results"] + rest["results"], rest["cursor"]) == (found[::-1], None)


async def test_without_models_facts_come_from_the_rules_alone(make_api):
    api = make_api(models=False)
    await say(api, 0, REDIS)
    await say(api, 1, VALKEY)
    assert await holding(api, entity="valkey") == [VALKEY]


async def test_turns_are_labelled_and_an_error_is_tied_to_its_fix(api):
    failed = turn(1, "run the importer", "It fails.", errors=["KeyError: 'currency_code'"])
    fixed = turn(2, "fix it", "Fixed: old rows lack `currency_code`, so it defaults to EUR.")
    await api.ingest(failed, fixed, turn(3, "We decided to use SQS for order events."))
    await api.ingest(turn(4, "turns out the cron runs in UTC"), turn(5, "thanks"))
    await api.drain()
    found = await api.episodes()
    types = [episode["memory_type"] for episode in found]
    assert types == ["Error", "Error", "Decision", "Learning", "Observation"]
    assert (found[0]["fixed_by"], found[2]["importance"]) == ([found[1]["id"]], 0.82)
    assert "defaults to EUR" in (await api.best("KeyError: 'currency_code'"))["text"]
    assert "KeyError" not in await api.board()
    assert (await api.post("/forget/ids", ids=[found[0]["id"]]))["derived"] == 1
    await api.drain()
    assert "KeyError" not in await api.dump()


@pytest.mark.parametrize("query", [{"as_of": "soon"}, {"known_at": "1/2/26"}, {"entitty": "x"}])
async def test_a_bad_question_is_refused_by_its_field(api, query):
    assert (await api.get("/api/facts", status=422, **query))["detail"].startswith(*query)


async def test_the_successor_is_the_sentence_that_names_the_new_value(api):
    await say(api, 0, "We use Redis as our cache.")
    await say(api, 1, "We moved off Redis, the cache is Dragonfly now.")
    assert "Dragonfly" in (await api.best("which cache do we use"))["text"]


@pytest.mark.parametrize(
    ("error", "fix"),
    [
        (
            "ModuleNotFoundError: No module named 'yaml'",
            "I installed pyyaml and the tests pass now.",
        ),
        ("build fails with OOM", "Raising the heap to 4 GB fixed it."),
        (
            "Getting ECONNREFUSED 127.0.0.1:5432",
            "Postgres was down. I started it, the error is gone.",
        ),
    ],
)
async def test_a_fix_is_known_by_its_usual_words(api, error, fix):
    source = await say(api, 0, error, fix)
    [note] = await api.listed(kinds="note")
    assert note["text"].endswith(f"Fix: {fix}")
    assert (await api.get(f"/api/memory/{source}"))["fixed_by"] == [source]
