"""One registered function is all that a ranking signal needs."""

import numpy as np
import pytest

from afterword.recall.fusion import SIGNALS
from afterword.recall.signals import signal


@pytest.fixture
def short_first():
    @signal("under_20_chars", 50.0, why="time")
    def under_20_chars(candidates):
        return np.array([memory.user_chars < 20 for memory in candidates.memories])

    yield
    del SIGNALS["under_20_chars"]


async def test_a_new_signal_ranks_and_is_explained(make_api, short_first):
    api = make_api(models=False)
    for content in ("The cache is warm.", "The staging cache is Valkey, on port 6380."):
        await api.remember(content)
    first, second = (await api.recall("staging cache port", include_diagnostics=True))["results"]

    assert first["text"] == "The cache is warm."
    assert (first["diagnostics"]["under_20_chars"], first["why"]["time"]) == (1, 50)
    assert (second["diagnostics"]["under_20_chars"], second["why"]["time"]) == (0, 0)


def test_a_name_is_registered_once():
    with pytest.raises(ValueError, match="already a signal called 'words'"):
        signal("words", 1.0)(lambda candidates: np.zeros(0))
