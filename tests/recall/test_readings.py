from afterword.recall.readings import affordable, readings
from afterword.recall.recall import RecallRequest, find
from tests.support.api import turn


async def test_the_reranker_reads_both_voices_and_what_a_short_turn_replies_to(api):
    filler = "Nothing of note happened here. " * 15
    await api.ingest(
        turn(1, f"Pick a broker. {filler}", f"{filler}Kafka or NATS?"),
        turn(2, "the second one", "Done."),
    )
    await api.ingest(turn(3, "Is the broker done?"), session_id="other")
    scope = api.resources.settings.scope("default", api.resources.clock())
    served = (await find(api.resources, scope, RecallRequest(query="broker NATS"))).ranking.served
    async with api.resources.database.connection() as db:
        texts = await readings(db, "default", served, {"broker", "nat"})
    read = {memory.turn_id: text for memory, text in zip(served, texts, strict=True)}

    assert read["t1"].startswith("Pick a broker.")
    assert read["t1"].endswith("Kafka or NATS?")
    assert len(read["t1"]) < 530
    assert read["t2"].endswith("Kafka or NATS?\nthe second one\nDone.")
    assert read["t3"] == "Is the broker done?"


def test_the_budget_ends_with_the_text_that_passes_it():
    texts = ["a" * 40] * 5
    assert [len(affordable(texts, tokens)) for tokens in (1, 10, 11, 1000)] == [1, 1, 2, 5]
