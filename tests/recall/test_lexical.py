"""The shortcuts of the lexical retriever give the scores that reading every passage would."""

import pytest

from afterword.recall.recipes import RECIPES, Recipe

QUERY = "zanzibar cache server"


@pytest.fixture
async def scores(make_api, monkeypatch):
    api = make_api(models=False)
    notes = [{"content": f"The cache server {n} is warm."} for n in range(60)]
    await api.post("/api/batch_remember", memories=notes, project="large")
    for content in ("Zanzibar has a cache.", "A server is down.", "Nothing else."):
        await api.remember(content, project="small")

    async def of_words(project, **recipe):
        monkeypatch.setitem(RECIPES, "fast", Recipe(**recipe))
        results = (await api.recall(QUERY, project=project, include_diagnostics=True))["results"]
        return {result["text"]: result["diagnostics"]["words"] for result in results}

    return of_words


async def test_candidates_and_the_sample_are_scored_on_common_words_too(scores):
    whole, needle = await scores("*"), "Zanzibar has a cache."
    assert (await scores("*", least_postings=1))[needle] != pytest.approx(whole[needle])
    rescored = await scores("*", least_postings=1, rescored_from=0)
    assert rescored[needle] == pytest.approx(whole[needle])


async def test_a_small_project_is_read_whole_and_alone(scores):
    assert list(await scores("small")) == ["Zanzibar has a cache.", "A server is down."]
