"""Finds what the user pasted, as against typed."""

import re
from typing import NamedTuple


class Segment(NamedTuple):
    text: str
    is_pasted: bool


def segments(text: str) -> list[Segment]:
    """Cut `text` into typed and pasted segments, which concatenate to exactly `text`."""
    pieces = re.split(r"(?ms)(^```.*?(?:^```$|\Z))", text)
    return [Segment(piece, index % 2 == 1) for index, piece in enumerate(pieces) if piece]
