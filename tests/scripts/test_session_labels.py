import json

import pytest

from session_labels import Question, load

QUOTE = "the old queue delivered some of the jobs twice after every restart"
QUESTION = Question("Why did we drop the queue?", "why", ("it cost far too much", QUOTE))


@pytest.mark.parametrize(
    ("text", "answers"),
    [
        (f"We saw that {QUOTE}.", True),
        ("It COST *far* too_much!", True),
        (json.dumps("it cost\nfar—too\tmuch"), True),
        ("the old queue delivered some of the jobs twice", True),
        ("the old queue delivered some of the jobs", False),
        (" ".join(reversed(QUOTE.split())), False),
        ("", False),
    ],
)
def test_a_text_answers_if_it_has_most_of_one_quote(text, answers):
    assert QUESTION.answered_by(text) is answers


def test_only_the_budget_is_read():
    text = "pad " * 100 + QUOTE
    assert not QUESTION.answered_by(text, tokens=100)
    assert QUESTION.answered_by(text, tokens=120)


def test_labels_are_read_from_a_file(tmp_path):
    entry = {"kind": "why", "question": "Why?", "evidence": [{"turn": "1f0c", "quote": QUOTE}]}
    (path := tmp_path / "shop.json").write_text(
        json.dumps({"questions": [entry], "unanswerable": ["Who?"], "other": 1})
    )

    labels = load(path)

    assert labels.questions == [Question("Why?", "why", (QUOTE,), ("1f0c",))]
    assert labels.unanswerable == ["Who?"]
