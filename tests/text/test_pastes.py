from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterword.text.pastes import Segment, segments

MESSAGE = (
    "The retry loop has no limit, so a dead host holds the worker until somebody restarts it."
    " Always cap the number of retries."
)
PASTES = [
    "```python\nrate = 19\n```",
    "```markdown\nRun this:\n```sh\nmake\n```\nNever skip it.\n```",
    "<Logs>\nThe disk is full.\n</Logs>",
    "> Always restart the service.\n> Then wait.",
    "$ make test\ncompiling 14 files\nerror: no rule to make target",
    "2026-03-01 10:00:01 INFO started\nNo rates were found.\n2026-03-01 10:00:02 ERROR stopped",
    'Traceback (most recent call last):\n  File "tax.py", line 3, in total\n    x = y\nKeyError: 7',
    "TypeError: total is not a function\n    at pay (cart.js:10:3)\n    at main (app.js:2:1)",
    "diff --git a/a.md b/a.md\n@@ -1,2 +1,2 @@\n # Rules\n-Never use tabs.\n+Always use tabs.",
    '{\n  "id": 7,\n  "paid": false\n}',
    "def total(lines):\n    cents = sum(lines)\n    return cents",
    f"_⚠️ Potential issue_ | _Major_\n\n{MESSAGE}",
    f"ana commented 2 hours ago\n{MESSAGE}",
    "The loadRates function reads the whole table on each call and keeps no copy of the result, so"
    " that each invoice pays for a full scan. Consider caching the table for the request.",
]
TYPED = [
    "fix `total()` so that it doesn't raise KeyError: 7",
    "1. yes\n2. no, keep the old name\n3. never on Fridays",
    "Rules:\n- always run `make test`\n- no mocks;\n- keep src/tax.py small;",
    f"Here is my feedback:\n\n{MESSAGE}",
    f"A few comments:\n\n{MESSAGE}",
    f"When you get a review from Copilot, do this:\n\n{MESSAGE}",
    "Note: the cache is shared.\nWarning: never flush it.\nGoal: one read for each invoice.",
    "The loadRates function reads the whole table on each call, and I think that is why invoices"
    " are slow on the first of the month. Consider caching the table, but never for over a minute.",
    "an open fence\n```\nand then I go on typing about the invoice",
    "## Review Comments (1)\n\n**tax.py** (Line 5)\n\n> Always round once, at the end.",
]


def pasted(text: str) -> list[str]:
    return [segment.text.strip() for segment in segments(text) if segment.is_pasted]


@pytest.mark.parametrize("paste", PASTES)
def test_a_paste_is_found_alone_and_between_typed_words(paste):
    assert pasted(paste) == [paste]
    assert pasted(f"Look at this.\n\n{paste}\n\nNever deploy on Fridays.") == [paste]


@pytest.mark.parametrize("text", TYPED)
def test_typed_words_are_not_marked(text):
    assert segments(text) == [Segment(text, False)]


@pytest.mark.parametrize("gap", [" ", "\n", "\n\n"])
def test_a_lead_in_hands_over_a_message_until_the_user_replies(gap):
    assert pasted(f"I got this feedback on the PR:{gap}{MESSAGE}{gap}Can you fix it?") == [MESSAGE]


def test_output_may_begin_within_a_line():
    log = "[api] listening on 8000\n[api] lost the database"
    assert pasted(f"It fails like this: {log}") == [log]


@pytest.mark.parametrize("remark", ["\nThe second run differs.\n", "we only use pnpm here"])
def test_words_between_two_pastes_stay_typed(remark):
    log = "$ npm test\nnpm ERR! missing script"
    assert pasted(f"{log}\n{remark}\n{log}") == [log, log]


@given(
    st.lists(st.sampled_from([*PASTES, *TYPED, "Codex said:", "```"]) | st.text(), max_size=6),
    st.sampled_from(["", " ", "\n", "\r\n", "\n\n"]),
)
def test_segments_alternate_and_add_up_to_the_text(pieces, separator):
    text = separator.join(pieces)
    found = segments(text)
    assert "".join(segment.text for segment in found) == text
    assert all(segment.text for segment in found)
    assert all(first.is_pasted != second.is_pasted for first, second in pairwise(found))
