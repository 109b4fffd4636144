import pytest

from afterword_worker import jobs
from tests.support.sightings import sighting_step


@pytest.fixture
def heard(monkeypatch):
    """What the LLM said, in the jobs that ended well. No other kind of job asks it."""
    heard = []
    for kind in list(jobs.SLOW):
        monkeypatch.delitem(jobs.SLOW, kind)
    monkeypatch.setitem(jobs.SLOW, "sight", sighting_step(heard))
    return heard
