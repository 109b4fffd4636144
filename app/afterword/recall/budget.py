"""Fits texts into a token budget, and shortens them before it drops any."""

import re
from collections.abc import Collection, Sequence

from afterword.text.terms import terms_of

# No tokenizer suits every reader. Four bytes of UTF-8 are about a token in most of them.
_TOKEN_BYTES = 4
_LEAST_TOKENS = 8
_ELLIPSIS = "…"
# The pieces are short, so that a text without spaces can be cut too.
_PIECE = re.compile(r"(?:[!-~]{1,24}|\S{1,4})\s*")


def tokens(text: str) -> int:
    return -(-len(text.encode()) // _TOKEN_BYTES)


def fit(texts: Sequence[str], max_tokens: int, terms: Collection[str]) -> list[str]:
    """Keeps as many of the first texts as can each say something, and shortens the longest."""
    sizes = [tokens(text) for text in texts]
    while len(sizes) > 1 and sum(min(size, _LEAST_TOKENS) for size in sizes) > max_tokens:
        sizes.pop()
    cap = left = max_tokens
    for done, size in enumerate(sorted(sizes)):
        cap = left // (len(sizes) - done)
        if size > cap:
            break
        left -= size
    return [shorten(text, cap, terms) for text in texts[: len(sizes)]]


def fill(texts: Sequence[str | None], max_tokens: int, terms: Collection[str]) -> list[str | None]:
    """Gives each text in turn all the room that is left, and None once too little is."""
    kept = []
    for text in texts:
        fitted = (
            shorten(text, max_tokens, terms) if text and max_tokens >= 3 * _LEAST_TOKENS else None
        )
        max_tokens -= tokens(fitted or "")
        kept.append(fitted)
    return kept


def shorten(text: str, max_tokens: int, terms: Collection[str]) -> str:
    """Cuts `text` to the stretch that holds most of the terms."""
    if tokens(text) <= max_tokens:
        return text
    room = max_tokens * _TOKEN_BYTES - 2 * len(_ELLIPSIS.encode())
    pieces = _PIECE.findall(text)
    sizes = [len(piece.encode()) for piece in pieces]
    hits = [set(terms_of(piece)).intersection(terms) for piece in pieces]
    # A stretch may begin at the text's start, or a little before a hit.
    starts = [0, *(_reach(sizes, at, -1, room // 4) for at, hit in enumerate(hits) if hit)]
    spans = [(start, _reach(sizes, start - 1, 1, room) + 1) for start in starts]
    start, end = max(spans, key=lambda span: len(set().union(*hits[span[0] : span[1]])))
    if start == end:
        return text.encode()[: max_tokens * _TOKEN_BYTES].decode(errors="ignore")
    stretch = "".join(pieces[start:end]).strip()
    return (_ELLIPSIS if start else "") + stretch + (_ELLIPSIS if pieces[end:] else "")


def _reach(sizes: list[int], at: int, step: int, room: int) -> int:
    """Steps from piece `at` while the pieces stepped on fit the room, and returns the last."""
    while 0 <= at + step < len(sizes) and (room := room - sizes[at + step]) >= 0:
        at += step
    return at
