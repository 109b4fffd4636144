"""The indexes that the hot statements use, as Postgres plans them for what a request sends."""

import json
from collections import defaultdict

import asyncpg
import pytest

from tests.support.api import ids, turn

PROJECT = "github.com/acme/shop"
# Tables that grow with the memories, and that a request must never read for a whole user.
LARGE = {"memories", "passages", "passage_terms", "term_counts", "episodes", "statements"}
LARGE |= {"mentions", "links", "feedback", "notes"}
# It takes the first rows in the order of these, and stops.
SAMPLED = {"memories_user_id_uuid_key", "memories_by_project"}


def nodes(plan):
    yield plan
    for child in plan.get("Plans", ()):
        yield from nodes(child)


@pytest.fixture
def planned(api, monkeypatch):
    """For a request, each table's indexes with their conditions. A scan has the index None."""

    async def plan(path, **body):
        sent, execute = [], asyncpg.Connection._execute

        async def recording(db, query, arguments, *more, **options):
            sent.append((query, arguments))
            return await execute(db, query, arguments, *more, **options)

        with monkeypatch.context() as patch:
            patch.setattr(asyncpg.Connection, "_execute", recording)
            await api.post(path, **body)
        tables = dict(await api.sql("SELECT indexname, tablename FROM pg_indexes"))
        used = defaultdict(set)
        for query, arguments in sent:
            [(explained,)] = await api.sql(f"EXPLAIN (FORMAT JSON) {query}", *arguments)
            for node in nodes(json.loads(explained)[0]["Plan"]):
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


async def test_recall_and_remember_look_rows_up(api, make_api, planned):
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
    # The first recall in a scope reads its vectors.
    await api.recall("cache", project=PROJECT)

    used = await planned("/recall", query="Is Redis the cache?", project=PROJECT, effort="deep")
    assert not read_whole(used)
    assert {index for own in used.values() for index, _ in own} >= {
        "memories_by_project",
        "memories_by_session",
        "passage_terms_by_term",
        "term_counts_pkey",
        "statements_by_source",
        "mentions_by_entity",
        "feedback_by_term",
    }
    assert not read_whole(await planned("/api/remember", content="Use tabs.", project=PROJECT))
