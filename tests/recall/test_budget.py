from hypothesis import given
from hypothesis import strategies as st

from afterword.recall.budget import fit, shorten, tokens


@given(st.lists(st.text(min_size=1, max_size=300), max_size=12), st.integers(1, 400))
def test_texts_fit_the_budget_and_are_untouched_if_they_did(texts, budget):
    fitted = fit(texts, budget, {"a"})
    assert sum(map(tokens, fitted)) <= budget
    assert bool(fitted) == bool(texts)
    if sum(map(tokens, texts)) <= budget:
        assert fitted == texts


def test_a_shortened_text_keeps_the_match_in_any_script():
    assert "缓存" in shorten("很长的句子" * 50 + "换了缓存" + "很长的句子" * 50, 15, {"缓存", "缓"})
