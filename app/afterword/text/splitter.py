"""Cuts a text into passages."""

import math
import re

# Smaller passages match a detail more sharply and cost more rows.
PASSAGE_CHARS = 600
_SLACK = 1.25

# Where to cut, best first: paragraphs, lines, sentences, words, then any punctuation.
_BOUNDARIES = tuple(
    re.compile(pattern)
    for pattern in (r"\n[ \t]*\n", r"\n", r"[.!?]\s|[。！？]", r"\s", r"[,;，、\"'(){}<>&|]")
)


def cut(text: str) -> list[str]:
    """Returns slices that together hold all of `text` but the white space between them.

    A slice's end depends only on the text up to a little past it, so a text that grows keeps
    its earlier passages, and their vectors.
    """
    longest = math.ceil(PASSAGE_CHARS * _SLACK)
    slices = []
    start = 0
    while len(text) - start > longest:
        end = _best_end(text, start + PASSAGE_CHARS // 2, start + PASSAGE_CHARS)
        slices.append(text[start:end])
        start = end
    slices.append(text[start:])
    return [piece.strip() for piece in slices if piece.strip()]


def _best_end(text: str, earliest: int, latest: int) -> int:
    for boundary in _BOUNDARIES:
        if ends := [match.end() for match in boundary.finditer(text, earliest, latest)]:
            return ends[-1]
    return latest
