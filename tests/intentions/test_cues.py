import re
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterword.core.scope import Scope
from afterword.intentions import cues
from afterword_hooks.patterns import closed_by, path_matches

BERLIN = ZoneInfo("Europe/Berlin")
NOW = datetime(2026, 3, 2, 12, tzinfo=UTC)
SCOPE = Scope(user_id="default", project=(), now=NOW, zone=BERLIN)


@pytest.mark.parametrize(
    ("written", "stored"),
    [
        ("time:2026-03-03T09:00:00Z", "time:2026-03-03T09:00:00Z"),
        ("TIME: 2026-03-03 09:00\r\n", "time:2026-03-03T08:00:00Z"),
        ("time:2026-07-01T09:00", "time:2026-07-01T07:00:00Z"),
        ("\ufefftime:+2h", "time:2026-03-02T14:00:00Z"),
        ("time:in 3 days", "time:2026-03-05T12:00:00Z"),
        ("time:tomorrow at 9:30", "time:2026-03-03T08:30:00Z"),
        ("cron:0  9 * *\tmon-fri", "cron:0 9 * * MON-FRI"),
        ("cron:@Daily", "cron:0 0 * * *"),
        ("cron:'0 9 * * 7'", "cron:0 9 * * 7"),
        ("event:file_open:./src//auth.py", "event:file_open:src/auth.py"),
        ("Event:File-Open:src\\auth.py", "event:file_open:src/auth.py"),
        ("file_open:src/db.py:42:7", "event:file_open:src/db.py"),
        ('branch_switch:"main"', "event:branch_switch:main"),
        ("file_open:docs/", "event:file_open:docs"),
        ("event:branch_switch:refs/heads/fix/retry", "event:branch_switch:fix/retry"),
        ("event:error_pattern:KeyError: '\\w+'", "event:error_pattern:KeyError: '\\w+'"),
    ],
)
def test_a_cue_is_read_as_people_write_it(written, stored):
    assert str(cues.parse(written, SCOPE)) == stored


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ("soon", "kind 'soon'"),
        ("time:", "after time: is missing"),
        ("time:2026-02-30", "2026-02-30"),
        ("cron:0 9 * *", "5 fields"),
        ("cron:0 0 9 * * *", "not 6"),
        ("cron:61 9 * * *", "minute field '61'"),
        ("cron:0 25 * * *", "hour field '25'"),
        ("cron:0 9 * 13 *", "month field '13'"),
        ("cron:0 9 * * funday", "day-of-week field 'funday'"),
        ("cron:0 9 31 2 *", "day-of-month field '31'"),
        ("cron:*/0 * * * *", "minute field '*/0'"),
        ("event:file_opne:a.py", "did you mean file_open"),
        ("event:file_open", "after file_open: is missing"),
        ("event:file_open:../other/a.py", "out of the project"),
        ("event:file_open:*.{ts,tsx}", "braces"),
        ("event:branch_switch:refs/heads/", "is missing"),
        ("event:branch_switch:my branch", "git does not allow"),
        ("event:error_pattern:(unclosed", "missing )"),
        ("event:error_pattern:x*", "empty text"),
        ("event:error_pattern:token=ghp_" + "a1B2" * 9, "secret"),
    ],
)
def test_a_bad_cue_is_refused_by_its_part(written, cause):
    with pytest.raises(ValueError, match=re.escape(cause)):
        cues.parse(written, SCOPE)


@given(
    st.sampled_from(["time:", "time:+", "cron:", "cron:0 0 ", "file_open:", "error_pattern:", ""]),
    st.text("0129*/-,#LW dh:TZ.\\(", max_size=24) | st.text(max_size=12),
)
def test_any_text_is_refused_or_reads_back_as_itself(kind, value):
    try:
        cue = cues.parse(kind + value, SCOPE)
    except ValueError:
        return
    assert cues.parse(str(cue), SCOPE) == cue


def ticks(expression, start, count):
    found = [start]
    for _ in range(count):
        found.append(cues.next_tick(expression, found[-1], BERLIN))
    return found[1:]


def test_a_time_that_the_clocks_skip_or_repeat_comes_once():
    spring = ticks("30 2 * * *", datetime(2026, 3, 28, tzinfo=UTC), 3)
    autumn = ticks("30 2 * * *", datetime(2026, 10, 24, tzinfo=UTC), 3)
    local = [f"{tick.astimezone(BERLIN):%d %H:%M}" for tick in spring + autumn]
    assert local == ["28 02:30", "29 03:00", "30 02:30", "24 02:30", "25 02:30", "26 02:30"]
    second_round = datetime(2026, 10, 25, 1, 10, tzinfo=UTC)
    assert ticks("30 2 * * *", second_round, 1) == autumn[2:]


@pytest.mark.parametrize("day", [(3, 28), (10, 24)])
def test_an_hourly_cue_comes_each_hour_across_a_clock_change(day):
    found = ticks("0 * * * *", datetime(2026, *day, 20, tzinfo=UTC), 10)
    assert {late - early for early, late in pairwise(found)} == {timedelta(hours=1)}


@pytest.mark.parametrize(
    ("pattern", "matching", "other"),
    [
        ("src/auth.py", "SRC\\Auth.py", "lib/src/auth.py"),
        ("src/auth.py", "src/auth.py", "src/auth.pyc"),
        ("src", "src/deep/a.py", "srcs/a.py"),
        ("*.sql", "db/2026/one.sql", "db/one.sqlite"),
        ("src/*.py", "src/a.py", "src/deep/a.py"),
        ("src/**/test_*.py", "src/test_a.py", "lib/test_a.py"),
        ("app/[id]/page.tsx", "app/[id]/page.tsx", "app/i/page.tsx"),
    ],
)
def test_a_path_is_a_file_a_folder_or_a_glob(pattern, matching, other):
    assert (path_matches(pattern, matching), path_matches(pattern, other)) == (True, False)


@pytest.mark.parametrize(
    ("message", "count"),
    [
        ("Split auth\r\n\r\nCloses loop-0000000a\r\n", 1),
        ("CLOSES: LOOP-0000000A, loop-0000000b and `loop-0000000c`.", 3),
        ("Fixes loop-0000000a\nCloses loop-0000000a", 1),
        ("Close loop-0000000a", 1),
        ("Split auth (fixed loop-0000000a)", 1),
        ("Closes #12, [loop-0000000a]", 1),
        ("This finally closes\nloop-0000000a", 1),
        ("Closes:\n- loop-0000000a\n- loop-0000000b\n\nloop-0000000c is left", 2),
        ("Closes loop-0000000a\nloop-0000000b is left", 1),
        ("Will close loop-0000000a later", 0),
        ("Partially fixes loop-0000000a", 0),
        ("Doesn’t\nclose loop-0000000a", 0),
        ("Before closing loop-0000000a", 0),
        ("fix: loop-0000000a, part 1", 0),
        ("Fixes\n\nloop-0000000a is still open", 0),
        ("After the commit that closes loop-0000000a", 0),
        ("See loop-0000000a", 0),
        ("This does not close loop-0000000a", 0),
        ("Discloses loop-0000000a", 0),
        ("Closes loop-0000000a1", 0),
        ('Revert "Closes loop-0000000a"', 0),
    ],
)
def test_a_commit_closes_only_what_it_says_it_does(message, count):
    assert closed_by(message) == [f"loop-0000000{letter}" for letter in "abc"[:count]]
