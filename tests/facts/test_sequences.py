"""Random sequences of requests, with the worker now keeping up and now behind."""

import random

import pytest

from afterword.facts import ledger
from afterword.facts.periods import periods_of
from tests.support.conversations import day

TEXTS = [
    *(f"The API listens on port {port}." for port in (8080, 9090, 7070)),
    *("the API listens on port 8080", "Remember that the API listens on port 9090."),
    *("Always use pnpm.", "always use pnpm", "Always use yarn.", "I prefer pnpm."),
    *("We use Redis for caching.", "We switched the cache to Valkey.", "We shipped v2 yesterday."),
]


async def one_request(api, rng, number):
    text, at, project = rng.choice(TEXTS), day(rng.randrange(6)), rng.choice("aab")
    # No note tells of a change, so that the facts' periods follow from facts alone.
    noted = text.replace("We switched", "Why switch")
    ids = [row[0] for row in await api.sql("SELECT left(kind, 1) || ':' || id FROM memories")]
    note = rng.choice([name for name in sorted(ids) if name[0] == "n"] or ["n:0"])
    sent_turn = {"id": f"t{number}", "at": at, "user": text, "assistant": str(number)}
    change = rng.choice([{"content": noted}, {"project": project}, {"at": at}])
    method, path, body = rng.choice(
        [
            *[("POST", "/ingest", {"session_id": f"s{number % 3}", "turns": [sent_turn]})] * 3,
            *[("POST", "/api/remember", {"content": noted, "at": at})] * 3,
            ("POST", "/api/remember", {"content": noted, "at": at, "supersedes": note}),
            ("PUT", f"/api/memory/{note}", change),
            ("POST", "/api/timeline", {"text": "We shipped v2", "at": at[:10]}),
            ("POST", "/forget/ids", {"ids": [rng.choice(sorted(ids) or ["n:0"])]}),
            ("POST", "/forget/session", {"session_id": f"s{number % 3}"}),
            ("POST", "/api/projects/merge", {"project": "b", "into": "a"}),
        ]
    )
    headers = {"X-Afterword-Project": project}
    reply = await api.http.request(method, path, json=body, headers=headers)
    assert reply.status_code < 500, reply.text


@pytest.mark.parametrize("seed", range(6))
async def test_the_memories_always_agree_with_the_statements(api, seed):
    rng = random.Random(seed)
    for number in range(50):
        await one_request(api, rng, number)
        if rng.random() < 0.5:
            await api.drain()
    await api.drain()
    assert await api.sql("SELECT kind, error FROM jobs") == []
    memories = {row["id"]: row for row in await api.sql("SELECT * FROM memories")}
    async with api.resources.database.connection() as db:
        statements = await ledger.select(db, "default", "")
    supported = {entry.memory_id for entry in statements}
    for memory in memories.values():
        assert not memory["derived"] or memory["id"] in supported
        for _ in memories:
            memory = memories[memory["superseded_by"] or memory["id"]]
        assert memory["superseded_by"] is None, "each line ends in a memory that holds"
    facts = [entry for entry in statements if entry.statement.kind == "fact"]
    # A fact that a request closed, with the note of its sentence, follows no statement any more.
    closed = {n for n, row in memories.items() if row["superseded_by"] and not row["inferred_end"]}
    holding = [fact for fact in facts if fact.memory_id not in closed]
    enders = {row["superseded_by"] for row in memories.values() if row["inferred_end"]}
    for period in periods_of(holding, [fact for fact in facts if fact.memory_id in enders]):
        [fact] = (memories[number] for number in {entry.memory_id for entry in period.support})
        assert (fact["at"], fact["superseded_at"]) == (period.start, period.end)
    await api.post("/forget/all", confirm="default")
    assert await api.sql("SELECT FROM statements UNION ALL SELECT FROM memories") == []
