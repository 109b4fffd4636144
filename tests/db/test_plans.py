"""The indexes that the hot statements use, as Postgres plans them for what a request sends."""

import json
from collections import defaultdict
from dataclasses import replace

import asyncpg
import pytest

from afterword.db import schema
from afterword.recall.recipes import RECIPES
from tests.support.api import ids, turn
from tests.support.everything import fill

PROJECT = "github.com/acme/shop"
# Tables that grow with the memories, and that a request must never read for a whole user.
LARGE = {"memories", "passages", "passage_terms", "term_counts", "episodes", "statements"}
LARGE |= {"mentions", "links", "feedback", "notes"}
# A statement takes the first rows in the order of these indexes, and stops.
SAMPLED = {"memories_user_id_uuid_key", "memories_by_project"}
CONDITIONS = ("Index Cond", "Recheck Cond", "Filter")


def nodes(plan):
    yield plan
    for child in plan.get("Plans", ()):
        yield from nodes(child)


@pytest.fixture
def explained(api, monkeypatch):
    """Gives each statement that a request sends, with each node of its plan."""

    async def explain(request):
        sent = []

        def recording(execute, first):
            async def record(db, query, arguments, *more, **options):
                sent.extend(
                    (query, values) for values in ([*arguments][:1] if first else [arguments])
                )
                return await execute(db, query, arguments, *more, **options)

            return record

        with monkeypatch.context() as patch:
            for name in ("_execute", "_executemany"):
                execute = getattr(asyncpg.Connection, name)
                patch.setattr(asyncpg.Connection, name, recording(execute, name.endswith("many")))
            await request
        found = []
        for query, arguments in sent:
            [(plan,)] = await api.sql(f"EXPLAIN (FORMAT JSON) {query}", *arguments)
            found += [(query, node) for node in nodes(json.loads(plan)[0]["Plan"])]
        return found

    return explain


@pytest.fixture
def planned(api, explained):
    """Gives each table's indexes that a request uses, and their conditions. A scan's is None."""

    async def plan(path, **body):
        tables = dict(await api.sql("SELECT indexname, tablename FROM pg_indexes"))
        used = defaultdict(set)
        for _, node in await explained(api.post(path, **body)):
            if index := node.get("Index Name"):
                used[tables[index]].add((index, node.get("Index Cond", "")))
            elif node["Node Type"] == "Seq Scan":
                used[node["Relation Name"]].add((None, ""))
        return used

    return plan


def read_whole(used):
    return {
        (table, index)
        for table in LARGE
        for index, condition in used[table]
        if " AND " not in condition and "terms" not in condition and index not in SAMPLED
    }


async def test_recall_and_remember_look_rows_up(api, make_api, planned, monkeypatch):
    """Each table gets enough rows that reading them all costs more than a lookup."""
    quick = make_api(models=False)
    for session in range(10):
        numbers = range(10 * session, 10 * session + 10)
        turns = [turn(n, f"We use Redis for the cache_{n} service.", "Noted.") for n in numbers]
        await quick.ingest(*turns, session_id=f"session-{session}", project=PROJECT)
    await quick.drain()
    notes = [{"content": f"Note {n}"} for n in range(300)]
    stored = ids(await quick.post("/api/batch_remember", memories=notes, project=PROJECT))
    for start in range(0, len(stored), 10):
        await quick.post("/api/reinforce", ids=stored[start : start + 10], outcome="helpful")
    await api.sql("ANALYZE")
    # The first recall in a scope reads its terms and vectors.
    await api.recall("cache", project=PROJECT)

    used = await planned("/recall", query="Is Redis the cache?", project=PROJECT, effort="deep")
    assert not read_whole(used)
    indexes = {index for lookups in used.values() for index, _ in lookups}
    # With one project, either of the sample's indexes is as cheap as the other.
    assert indexes.intersection(SAMPLED)
    assert indexes >= {
        "memories_by_session",
        "passage_terms_of_users",
        "term_counts_pkey",
        "statements_by_source",
        "mentions_by_entity",
        "feedback_by_term",
    }
    assert not read_whole(await planned("/api/remember", content="Use tabs.", project=PROJECT))

    monkeypatch.setitem(
        RECIPES, "fast", replace(RECIPES["fast"], graph_from=0, rescored_from=0, least_postings=1)
    )
    used = await planned("/recall", query="Is Redis the cache?", mode="lexical", knowledge=False)
    assert not read_whole(used)
    assert "passage_terms_by_term" in dict(used["passage_terms"])


async def test_each_hot_statement_names_its_user_for_each_table(api, explained, monkeypatch):
    """Citus then sends the statement whole to the one node that has that user."""
    await fill(api)
    here, session = {"project": PROJECT}, {"session_id": "new"}

    async def hot():
        await api.ingest(turn(50, "Our cache is Redis."), **session, **here)
        await api.remember("Use tabs.", hook="tabs", **here)
        for filters in ({}, here, {"tags": ["x"], "as_of": "2030-01-01", "effort": "deep"}):
            await api.recall("which cache did we switch to on 2 March 2026?", **filters)
        await api.recall("squash walrus")
        with monkeypatch.context() as patch:
            patch.setitem(RECIPES, "fast", replace(RECIPES["fast"], graph_from=0))
            await api.recall("which cache", tags=["x"])
        await api.post("/api/recall/prompt", prompt="which cache do we use?", **here)
        await api.post("/api/events", type="file_open", value="a.py", **session, **here)
        await api.post("/api/cues/resolve", **session, **here)
        await api.post("/api/fetch", ids=["n:1", "e:3"])
        await api.post("/api/reinforce", ids=["n:1", "e:3"], outcome="helpful")
        await api.board(**here)
        await api.board(as_of="2030-01-01", compacted=True, exclude_session="new", **here)
        await api.get("/api/sessions", branch="main", **here)
        await api.listed(**here)
        await api.ingest(turn(51, "Pack it", errors=[error]), session_id="old", **here)
        for kind, value in (("error", error), ("file_edit", "a.py"), ("trigger", "n:1")):
            await api.post("/api/events", type=kind, value=value, **session, **here)
        for path in ("/api/brief/items", "/api/errors"):
            await api.get(path, **here)
        await api.request("GET", "/api/files/history", params={"path": "a.py"})
        await api.get("/api/sessions/outline", session_id="old")
        await api.post("/api/distil/next", **here)

    error = "Exit code 1\nfatal: the walrus pack is corrupt"
    scans = [
        (query, node)
        for query, node in await explained(hot())
        if node["Node Type"].endswith("Scan") and node.get("Relation Name") in schema.tables()
    ]
    assert len(scans) > 200
    unnamed = {
        (node["Relation Name"], " ".join(query.split()))
        for query, node in scans
        if not any("user_id = 'default'" in node.get(name, "") for name in CONDITIONS)
    }
    assert not unnamed
