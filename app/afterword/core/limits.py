"""Sets the most that a request may hold, which is well above real use, and a chunk's size."""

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

CHUNK_TURNS = 4
"""An extractor reads this many turns at once. The importer estimates its LLM calls from it."""


def chunks_in(turns: int) -> int:
    """Counts the chunks of one session. Each shares one turn with the chunk before."""
    return turns and 1 + math.ceil(max(turns - CHUNK_TURNS, 0) / (CHUNK_TURNS - 1))
