import json

import pytest

from tests.support.conversations import day, notes


def asked(request):
    return json.loads(request.prompt)


@pytest.mark.parametrize(
    ("verdicts", "left"),
    [
        (("same", "same"), 1),
        (("same", "apart"), 2),
        (("contradicts", "contradicts"), 1),
        (("apart",), 2),
    ],
)
async def test_the_judge_must_agree_in_both_orders(llm_api, provider, verdicts, left):
    provider.replies(*({"verdict": verdict} for verdict in verdicts))
    texts = ["Releases leave on a train, fortnightly.", "Releases leave on a train when ready."]
    await llm_api.remember(texts[0], at=day(0))
    await llm_api.drain()
    await llm_api.remember(texts[1], at=day(1))
    await llm_api.drain()
    assert (await notes(llm_api))[::-1] == texts[::-1][:left]
    pairs = [[asked(r)["first"], asked(r)["second"]] for r in provider.requests]
    assert pairs == [texts, texts[::-1]][: len(verdicts)]
