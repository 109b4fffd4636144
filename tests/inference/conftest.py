import pytest

from afterword_worker import steps
from tests.support.sightings import sighting_step


@pytest.fixture
def heard(monkeypatch):
    """What the LLM said, in the jobs that ended well. No other kind of job asks it."""
    heard = []
    for kind in list(steps.SLOW):
        monkeypatch.delitem(steps.SLOW, kind)
    monkeypatch.setitem(steps.SLOW, "sight", sighting_step(heard))
    return heard
