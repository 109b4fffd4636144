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


def turn_of(number, text):
    user, _, reply = text.removeprefix("$ ").partition(" // ")
    tools = [Part("command", "make")] if text.startswith("$ ") else []
    parts = [Part("prompt", user), *tools, Part("reply", reply)]
    return Turn(number, START + timedelta(days=10 + number), parts)


def read(said):
    turns = [turn_of(number, text) for number, text in enumerate(said.split(" || "), 1)]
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


def texts_of(*parts):
    turn = Turn(1, START, [Part(*part) for part in parts])
    return [statement.text for statement in LocalExtractor(UTC).read(Chunk([], [turn]))]


def test_an_answer_to_the_agents_question_is_not_said_outright():
    assert texts_of(("answer", 'Asked "Lint too?", I answered: Always lint and format')) == []


def test_an_order_in_a_long_brief_is_a_rule_only_if_it_says_that_it_lasts():
    brief = "Build the export page. " * 50 + "Never show empty rows. From now on use pnpm."
    assert texts_of(("prompt", brief), ("command", "make")) == ["From now on, use pnpm."]


def test_a_rule_keeps_the_reason_that_leads_it():
    found = texts_of(("prompt", "we are in beta, we only do patch releases"))
    assert found == ["We are in beta, so we only do patch releases."]


PASTE = 'Error: relation carts does not exist\nerror: script "seed" exited with code 1'
NOTE = "Error: relation carts does not exist\nFix: "


@pytest.mark.parametrize(
    ("reply", "fix"),
    [
        (
            "Fixed. The seed now runs after the migrations.",
            "The seed now runs after the migrations.",
        ),
        (
            "All tests pass.\n\n**Cause:** The seed ran first.\n\n**Fix:** It waits for Alembic.",
            "It waits for Alembic. The seed ran first.",
        ),
        ("Added the carts relation to the schema.", "Added the carts relation to the schema."),
        ("Fixed. All tests pass.", None),
        ("The fix is already applied.", None),
        ("The login works now. The rest is a matter of rights.", None),
        ("Added a progress bar to the seed.", None),
    ],
)
def test_a_fix_note_holds_the_error_that_says_what_failed_and_the_cure(reply, fix):
    found = texts_of(("prompt", PASTE), ("command", "make"), ("final", reply))
    assert found == ([NOTE + fix] if fix else [])


@pytest.mark.parametrize(
    ("error", "notes"),
    [
        ("TypeError: cart discount is undefined", 1),
        ("fatal: 'main' is already checked out", 0),
        ("cat: cart/discount.md: No such file or directory", 0),
    ],
)
def test_a_fix_is_tied_only_to_an_error_that_it_speaks_of(error, notes):
    work = [("prompt", "fix the build"), ("command", "make"), ("error", error)]
    assert len(texts_of(*work, ("final", "Fixed by giving the cart discount a default."))) == notes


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
