"""Cuts a text into passages."""

import math
import re
from itertools import pairwise

# Smaller passages match a detail more sharply and cost more rows.
PASSAGE_CHARS = 600
_SLACK = 1.25

# Where to cut, best first: paragraphs, lines, sentences, words, then any punctuation.
_BOUNDARIES = tuple(
    re.compile(pattern)
    for pattern in (r"\n[ \t]*\n", r"\n", r"[.!?]\s|[。！？]", r"\s", r"[,;，、\"'(){}<>&|]")
)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+")


def typed_sentences(text: str) -> list[str]:
    """Splits what a person typed, where a sentence need not begin with a capital."""
    return _SENTENCE_END.split(text)


def cut(text: str) -> list[str]:
    return [piece for _, piece in cut_with_offsets(text)]


def cut_with_offsets(text: str) -> list[tuple[int, str]]:
    """Returns slices that together hold all of `text` but the white space between them.

    A slice's end depends only on the text up to a little past it, so a text that grows keeps
    its earlier passages, and their vectors.
    """
    longest = math.ceil(PASSAGE_CHARS * _SLACK)
    cuts = [0]
    while len(text) - (start := cuts[-1]) > longest:
        cuts.append(_best_end(text, start + PASSAGE_CHARS // 2, start + PASSAGE_CHARS))
    slices = ((end, text[start:end].lstrip()) for start, end in pairwise([*cuts, len(text)]))
    return [(end - len(piece), piece.rstrip()) for end, piece in slices if piece]


def _best_end(text: str, earliest: int, latest: int) -> int:
    for boundary in _BOUNDARIES:
        if ends := [match.end() for match in boundary.finditer(text, earliest, latest)]:
            return ends[-1]
    return latest
