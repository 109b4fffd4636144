"""The size of what an extractor reads, which the importer needs for its estimate too."""

import math

CHUNK_TURNS = 4


def chunks_in(turns: int) -> int:
    """Of one session. Each chunk shares one turn with the chunk before."""
    return turns and 1 + math.ceil(max(turns - CHUNK_TURNS, 0) / (CHUNK_TURNS - 1))
