from afterword.recall.pipeline import rank
from afterword.recall.request import RecallRequest
from afterword.recall.stages.rerank import affordable, texts_to_rerank
from tests.support.api import turn


async def test_the_reranker_reads_both_roles_and_what_a_short_turn_replies_to(api):
    filler = "Nothing of note happened here. " * 15
    await api.ingest(
        turn(1, f"Pick a broker. {filler}", f"{filler}Kafka or NATS?"),
        turn(2, "the second one", "Done."),
    )
    await api.ingest(turn(3, "Is the broker done?"), session_id="other")
    scope = api.resources.settings.scope("default", api.resources.clock())
    ranking = await rank(api.resources, scope, RecallRequest(query="broker NATS"))
    excerpts = list(ranking.search.excerpts.values())
    async with api.resources.database.connection() as db:
        texts = await texts_to_rerank(db, "default", excerpts, {"broker", "nat"})
    read = {memory.turn_id: text for memory, text in zip(excerpts, texts, strict=True)}

    assert read["t1"].startswith("Pick a broker.")
    assert read["t1"].endswith("Kafka or NATS?")
    assert len(read["t1"]) < 530
    assert read["t2"].endswith("Kafka or NATS?\nthe second one\nDone.")
    assert read["t3"] == "Is the broker done?"


def test_the_budget_ends_with_the_text_that_passes_it():
    texts = ["a" * 40] * 5
    assert [len(affordable(texts, tokens)) for tokens in (1, 10, 11, 1000)] == [1, 1, 2, 5]
