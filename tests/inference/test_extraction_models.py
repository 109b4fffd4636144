import pytest

from afterword.inference.models import Models


async def names(models, text):
    return [(text[start:end], kind) for start, end, kind in (await models.ner()).entities(text)]


async def test_names_are_whole_words_at_their_offsets(models):
    text = "🎉 My name is Jean-Luc Kowalczyk, I live in New York and I work for Siemens."
    assert await names(models, text) == [
        ("Jean-Luc Kowalczyk", "person"),
        ("New York", "location"),
        ("Siemens", "organisation"),
    ]


async def test_a_text_of_any_length_is_read_to_its_end(models):
    text = "the build is running. " * 150 + "x" * 5000 + " [SEP]\x00\nShe moved to Berlin."
    assert (await names(models, text))[-1] == ("Berlin", "location")
    assert await names(models, " \n") == []


@pytest.mark.parametrize(
    ("premise", "hypothesis", "verdict"),
    [
        ("A man is eating pizza", "A man eats something", "entails"),
        ("Always squash commits.", "Never squash commits.", "contradicts"),
        ("A man is eating pizza", "A man is eating pizza with his brother", "neutral"),
    ],
)
async def test_entailment_tells_the_three_apart(models, premise, hypothesis, verdict):
    scores = (await models.entailment()).scores(premise, hypothesis)
    assert sum(scores) == pytest.approx(1)
    assert getattr(scores, verdict) > 0.8


async def test_without_the_models_there_are_no_readers(settings, tmp_path):
    for change in ({"models": False}, {"cache": tmp_path}):
        changed = Models(settings.model_copy(update=change))
        assert (await changed.ner(), await changed.entailment()) == (None, None)
