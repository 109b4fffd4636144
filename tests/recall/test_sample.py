"""The random sample decides no score by what it happens to draw."""

from uuid import UUID

import pytest

from tests.support.api import turn


async def test_a_strong_match_scores_the_same_in_the_sample_and_outside_it(api):
    others = (turn(n, f"Review part {n}", "Fine.") for n in range(2, 400))
    await api.ingest(turn(1, "The walrus export hangs", "Its cursor stays open."), *others)
    scores = []
    for uuid in (UUID(int=0), UUID(int=2**128 - 1)):
        await api.sql("UPDATE memories SET uuid = $1 WHERE id = 1", uuid)
        best = await api.best("walrus export", mode="lexical", include_diagnostics=True)
        scores.append(best["diagnostics"]["words"])
    assert scores[0] == pytest.approx(scores[1], rel=0.05)
