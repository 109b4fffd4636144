import math
from datetime import UTC, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterword.strength import decay, lessons, link_rules
from afterword.strength.decay import Trace
from afterword.strength.link_rules import Link
from tests.support.api import START

DAY, MONTH = timedelta(days=1), timedelta(days=30)
PLAIN = Trace(0.6, START)
traces = st.builds(
    Trace,
    importance=st.sampled_from([0.6, 0.7, 0.72, 0.9]),
    active_at=st.datetimes(timezones=st.just(UTC)),
    uses=st.integers(0, 50),
    helped=st.floats(0, 9),
    misled=st.floats(0, 9),
    pinned=st.booleans(),
    chars=st.integers(0, 1000),
    keywords=st.integers(0, 9),
    folded=st.just(False),
)


@pytest.mark.parametrize("half_life", [DAY / 2, MONTH, 365 * DAY])
def test_strength_is_the_exponential_with_that_half_life(half_life):
    rate = math.log(2) / (half_life / DAY)
    for days in range(0, 400, 7):
        expected = 0.6 * math.exp(-rate * days)
        assert decay.strength(PLAIN, START + days * DAY, half_life) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("changes", "slowing"),
    [
        ({}, 1),
        ({"importance": 0.7, "chars": 500, "keywords": 5}, 1),
        ({"uses": 1}, 1.3),
        ({"uses": 10}, 4),
        ({"importance": 0.72}, 1.5),
        ({"chars": 501}, 1.3),
        ({"keywords": 6}, 1.2),
        ({"uses": 2, "importance": 0.8, "chars": 900, "keywords": 9}, 1.6 * 1.5 * 1.3 * 1.2),
    ],
)
def test_levels_turn_at_a_day_a_week_and_a_month_times_what_slows_them(changes, slowing):
    trace = PLAIN._replace(**changes)
    turns = [days * slowing * side for days in (1, 7, 30) for side in (0.999, 1.001)]
    levels = [decay.level(trace, START + days * DAY) for days in (*turns, 36_500)]
    assert levels == ["L0", "L1", "L1", "L2", "L2", "L3", "L3"]


@given(traces, st.integers(0, 400), st.integers(1, 400))
def test_time_never_strengthens_and_a_use_never_weakens(trace, days, more):
    now = START + days * DAY
    later, strength = now + more * DAY, decay.strength(trace, now, MONTH)
    assert 0 <= decay.strength(trace, later, MONTH) <= strength <= trace.importance
    assert decay.level(trace, later) >= decay.level(trace, now)
    used = trace._replace(uses=trace.uses + 1, active_at=max(now, trace.active_at))
    assert decay.strength(used, later, MONTH) >= decay.strength(trace, later, MONTH)
    if trace.pinned:
        assert (decay.strength(trace, later, MONTH), decay.level(trace, later)) == (strength, "L0")


def test_over_half_a_year_a_weekly_use_keeps_what_would_be_gone():
    used, weakest = PLAIN, 100
    for week in range(1, 27):
        now = START + 7 * week * DAY
        weakest = min(weakest, decay.salience(used, now, MONTH))
        used = used._replace(uses=week, active_at=now)
    assert (weakest, decay.salience(PLAIN, now, MONTH)) == (51, 1)


def together(times, every):
    link = None
    for number in range(times):
        link = link_rules.strengthened(link, 1, START + number * every, MONTH)
    return link


def test_a_link_decays_unless_it_was_used_five_times():
    fading, permanent = together(4, DAY), together(5, DAY)
    assert link_rules.weight_now(fading, fading.at + MONTH, MONTH) == pytest.approx(
        fading.weight / 2
    )
    assert link_rules.weight_now(fading, fading.at + 12 * MONTH, MONTH) == 0
    assert link_rules.weight_now(permanent, START + 120 * MONTH, MONTH) == permanent.weight < 1
    assert not link_rules.weakened(permanent, 1, START, MONTH).is_permanent


def test_a_link_that_died_starts_over_whether_or_not_its_row_was_removed():
    assert together(9, 12 * MONTH) == Link(0.5, START + 96 * MONTH, 1)


def both_ways(*edges):
    return [edge for a, b, weight in edges for edge in ((a, b, weight), (b, a, weight))]


def test_activation_weakens_with_each_hop_and_ends_after_two():
    reached = link_rules.spread({1: 1}, both_ways((1, 2, 0.5), (2, 3, 0.5), (3, 4, 0.5)))
    assert reached[2] > 2 * reached[3] > 0
    assert 4 not in reached


def test_a_hub_gathers_less_than_a_memory_with_one_link():
    hub = [(9, other, 1) for other in range(10, 25)]
    reached = link_rules.spread({1: 1}, both_ways((1, 2, 1), (1, 9, 1), *hub))
    assert reached[9] == pytest.approx(reached[2] / 4)


def test_a_lesson_counts_for_the_same_question_and_hardly_for_its_sibling():
    def cue(*terms):
        return lessons.query_weights(dict.fromkeys(terms, 1))

    learned = cue(1, 2, 3, 4)
    asked = (cue(4, 3, 2, 1), cue(1, 2, 3), cue(1, 2, 3, 5), cue(1, 2, 5, 6))
    assert [lessons.query_similarity(query, learned) for query in asked] == [1, 0.5625, 0.0625, 0]
