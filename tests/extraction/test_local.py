from dataclasses import replace
from datetime import UTC, timedelta
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterword.capture.turns import Part
from afterword.core.scope import Scope
from afterword.extraction import deduplication
from afterword.extraction.chunks import Chunk, Turn
from afterword.extraction.english import labels, preferences, text_similarity
from afterword.extraction.english.entities import entities_of
from afterword.extraction.local import LocalExtractor
from afterword.facts import claims
from afterword.facts.periods import periods_of
from tests.support.api import START

LINES = Path(__file__).with_name("readings.txt").read_text().splitlines()
READINGS = [line.split(" ", 1) for line in LINES if not line.startswith("#")]
WORDS = sorted({word for _, said in READINGS for word in said.split()} | set('`"(),:;-?\nİ'))


def read(said):
    turns = [
        Turn(n, START + timedelta(days=10 + n), [Part("prompt", user), Part("reply", reply)])
        for n, turn_text in enumerate(said.split(" || "), 1)
        for user, _, reply in [turn_text.partition(" // ")]
    ]
    found = LocalExtractor(UTC).read(Chunk([], turns))
    labels.of_turns(turns, found)
    scope = Scope("u", START, UTC)
    entered = (
        deduplication.entry_for(scope, statement, turns[statement.source_id - 1].at, 1)
        for statement in found
    )
    return [replace(entry, id=number, project_id=1) for number, entry in enumerate(entered)]


@pytest.mark.parametrize(("expected", "said"), READINGS)
def test_what_is_read_and_what_it_closes(expected, said):
    letters = []
    for period in periods_of(read(said)):
        letter = {"fact": "f", "note": "p", "timeline": "h"}[period.representative.statement.kind]
        letters.append(letter.upper() if period.ended_by else letter)
    assert sorted(letters or "-") == sorted(expected)


def test_the_capital_that_opens_a_later_sentence_names_nothing():
    found = entities_of("Good. One thing: ask Dana. The URL is new.\nHave a look at Redis.")
    assert [entity.name for entity in found] == ["Dana", "Redis"]


def test_the_index_finds_every_pair_of_which_one_ends_the_other():
    every = {entry.statement.claim for _, said in READINGS for entry in read(said)}
    pairs = [(new, old) for new in every for old in every if claims.ends(new, old)]
    assert pairs
    assert [(a, b) for a, b in pairs if not claims.aims(a) & claims.marks(b, 0)] == []


@given(st.one_of(st.text(), st.lists(st.sampled_from(WORDS), max_size=25).map(" ".join)))
def test_any_text_is_read_and_each_statement_says_something(text):
    assert all(entry.statement.text.strip(".") for entry in read(f"{text} // {text}"))
    assert preferences.of_note(text) == preferences.of_note(text)
    assert text_similarity.has_same_words(text, text)
