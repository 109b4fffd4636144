import pytest

from tests.support.api import turn


@pytest.fixture
async def filled(timed, clock):
    await timed.remember(
        "We chose Postgres for the orders.", memory_type="Decision", project="shop"
    )
    old = "We chose Hugo for the blog, after a long comparison."
    await timed.remember(old, memory_type="Decision", at=clock.ago(365))
    await timed.remember("Tag, then push.", memory_type="Pattern", project="blog", pinned=True)
    page = {"url": "https://example.com", "text": "THEIR words"}
    await timed.ingest(turn(1, "Our cache is Redis.", pages=[page]), project="shop")
    await timed.post("/api/reinforce", ids=["n:1", "e:4"], outcome="helpful")
    await timed.drain()
    return timed


async def test_the_context_summary_gives_the_strongest_of_each_type_at_its_level(filled):
    reply = await filled.post("/api/context_summary", project="shop")
    texts = {
        name: [memory["text"] for memory in group]
        for name, group in reply["by_type"].items()
        if group
    }
    assert texts == {
        "Decision": ["We chose Postgres for the orders.", "Hugo, chose, blog, long, comparison"],
        "Context": ["User: Our cache is Redis."],
    }
    narrow = await filled.post("/api/context_summary", max_items=1, memory_type="decision")
    assert (reply["total"], narrow["total"], len(narrow["by_type"]["Decision"])) == (3, 2, 1)


async def test_the_brain_and_the_statistics_agree(filled):
    brain = await filled.get("/api/brain/default")
    stats = await filled.get("/api/users/default/stats")
    assert brain["stats"] == stats
    assert {tier: len(brain[tier]) for tier in stats["by_tier"]} == stats["by_tier"]
    assert stats["by_tier"] == {"working": 4, "session": 0, "long_term": 1}
    assert stats["by_level"] == {"L0": 4, "L1": 0, "L2": 0, "L3": 1, "L4": 0}
    assert stats["by_kind"] == {"note": 3, "episode": 1, "web": 1, "fact": 1}
    assert stats["by_category"] == {"episodic": 1, "semantic": 3, "procedural": 1}
    assert (stats["total"], stats["pinned"], stats["uses"], stats["feedback"]["helpful"]) == (
        5,
        1,
        2,
        2,
    )
    assert [(link["source"], link["id"]) for link in brain["links"]] == [("n:1", "e:4")]
    graph = await filled.get("/api/graph/default/stats", project="shop")
    assert (graph["links"], graph["linked_memories"], graph["facts"]) == (1, 2, 1)
    assert {"Postgres", "Redis"} <= {entity["name"] for entity in graph["top_entities"]}
    assert (await filled.get("/api/graph/default/stats", project="blog"))["links"] == 0


@pytest.mark.parametrize("path", ["/api/brain/{}", "/api/users/{}/stats", "/api/graph/{}/stats"])
async def test_another_user_sees_nothing_of_it(filled, path):
    assert "Postgres" not in str(await filled.get(path.format("team/one")))
    await filled.get(path.format("default"), user_id="other", status=403)
