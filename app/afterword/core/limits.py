"""Sets the most that a request may hold, which is well above real use, and a batch's size."""

import math

BODY_BYTES = 64 * 1024 * 1024
NESTING = 200
RECORDS = 100_000
TURNS = 10_000
TURN_ITEMS = 10_000
NOTES = 1_000
IDS = 1_000
LIST_ITEMS = 100
NAME_CHARS = 256
PATH_CHARS = 1_024
QUERY_CHARS = 100_000
PATTERN_CHARS = 2_000
INTENTION_CHARS = 10_000
CUES = 1_000

BATCH_CHARS = 80_000
"""A reader gets this many characters at once, unless it asks for another size."""
# Real turns take this many characters in a digest. Instructions and known items come on top.
_TURN_CHARS, _INSTRUCTION_TOKENS, _KNOWN_SHARE = 1_000, 700, 0.1


def distil_estimate(turns: int, max_chars: int = BATCH_CHARS) -> tuple[int, int]:
    """Returns about how many calls and input tokens it takes to distil so many turns."""
    chars = turns * _TURN_CHARS / (1 - _KNOWN_SHARE)
    calls = min(turns, math.ceil(chars / max_chars))
    return calls, round(chars / 4) + calls * _INSTRUCTION_TOKENS
