"""Holds recall's quality on the labelled developer suite above floors.

The suite's own questions share words with their evidence, so words alone answer them as well as
both retrievers do. The reworded questions here, which are model-written and model-labelled, are
the ones that need the vectors.
"""

from collections import defaultdict
from statistics import mean

import pytest

from tests.support.developer_suite import HISTORIES, fix_sample, ingest_history, read_history

REWORDED = {
    "shop": {
        "buyers billed double": "b1",
        "German letters displayed as squares": "c3",
        "visitors unexpectedly signed off": "e1",
        "storage nearly exhausted": "f1",
        "throttle sign-in attempts": "e5",
        "sluggish catalogue lookup": "d1",
        "currency precision": "h4",
        "security vulnerability": "f6",
    },
    "fleet": {
        "GDPR privacy lawyers": "f1",
        "petrol consumption incorrect for Irish vehicles": "h1",
        "hosting is too expensive": "g1",
        "expiring TLS credentials": "b5",
        "smartphone application dies": "d5",
        "geofence exit notification": "d1",
        "golang compilation error": "b1",
        "serialization format": "a3",
    },
}
EXACT_KINDS = ("identifier", "error code", "path")
# Each floor is a little under the figure that `pytest -n0 -s` prints for this file.
FLOORS = {
    "recall@10": 0.96,
    "exact names, recall@1": 0.95,
    "short replies, recall@3": 0.88,
    "reversed decisions, recall@10": 0.75,
    "reworded, recall@3": 0.6,
    "confident": 0.97,
}


@pytest.fixture
async def suite_api(timed, clock):
    """The REST API on a store of the suite's histories, on a day after the last of their turns."""
    clock.advance(days=184)
    for name in HISTORIES:
        await ingest_history(timed, name)
    await timed.drain()
    await fix_sample(timed)
    return timed


def recall_at(places, reply, evidence):
    found = {result["turn_id"] for result in reply["results"][:places]}
    return len(found.intersection(evidence)) / len(evidence)


async def measure(api, mode):
    """Gives each measure's mean over the questions that it covers."""
    values = defaultdict(list)
    for name in HISTORIES:
        for question in read_history(name)["questions"]:
            reply = await api.recall(question["question"], project=name, mode=mode)
            kind, evidence = question["kind"], question["evidence"]
            values["recall@10"].append(recall_at(10, reply, evidence))
            values["confident"].append(float(reply["confident"]))
            if kind in EXACT_KINDS:
                values["exact names, recall@1"].append(recall_at(1, reply, evidence))
            elif kind == "short reply":
                values["short replies, recall@3"].append(recall_at(3, reply, evidence))
            elif kind == "reversed":
                values["reversed decisions, recall@10"].append(recall_at(10, reply, evidence))
        for query, turn_id in REWORDED[name].items():
            reply = await api.recall(query, project=name, mode=mode)
            values["reworded, recall@3"].append(recall_at(3, reply, [turn_id]))
    figures = {name: round(mean(values[name]), 3) for name in FLOORS}
    print(mode, figures)
    return figures


def below_floor(figures):
    return {name: figure for name, figure in figures.items() if figure < FLOORS[name]}


async def test_recall_quality_is_above_every_floor(suite_api):
    assert below_floor(await measure(suite_api, "hybrid")) == {}


async def test_the_gate_fails_without_either_retriever(suite_api):
    without_vectors = await measure(suite_api, "lexical")
    assert "reworded, recall@3" in below_floor(without_vectors)
    without_words = await measure(suite_api, "semantic")
    assert "exact names, recall@1" in below_floor(without_words)
