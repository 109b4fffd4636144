from zoneinfo import ZoneInfo

import pytest

from afterword.core.times import parse_time

TOKYO = ZoneInfo("Asia/Tokyo")


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-20T00:00:00Z",
        "2026-03-20t00:00:00z",
        " 2026-03-20 09:00 ",
        "2026-03-20T02:00:00+02:00",
        "2026-03-20T02:00:00 02:00",
        "2026-03-20 00:00:00 UTC",
        "2026/03/20 09:00",
        "20/03/2026 09:00",
        "3/20/2026 9:00 AM",
        "20 March 2026, 9am",
        "Fri, 20 Mar 2026 00:00:00 GMT",
        "Mar 20 2026 02:00:00 GMT+0200",
        "1773964800",
        "1773964800000",
    ],
)
def test_spellings_of_one_instant(text):
    assert parse_time(text, TOKYO).isoformat() == "2026-03-20T00:00:00+00:00"


@pytest.mark.parametrize("text", ["2026-03-20", "20260320", "March 20, 2026", "2026-3-20"])
def test_a_date_alone_spans_its_day_in_the_zone(text):
    assert parse_time(text, TOKYO).isoformat() == "2026-03-19T15:00:00+00:00"
    end = parse_time(text, TOKYO, end_of_day=True)
    assert end.isoformat() == "2026-03-20T14:59:59.999999+00:00"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("01/02/2026", "day first or month first"),
        ("20 March 2026 09:00 IST", "give an offset"),
        ("0001-01-01", "not a time|out of range"),
        *((text, "not a time") for text in ("", "soon", "March 20", "2026-02-30", "9" * 30, "7")),
    ],
)
def test_what_is_unclear_is_refused_and_not_guessed(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_time(text, TOKYO)
