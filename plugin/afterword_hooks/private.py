"""Finds and removes `<private>` spans, for the server and for a hook that cuts a long text."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import AnyStr

PRIVATE = "[private]"
_TAG = re.compile(r"<(/?)private(?:\s[^<>]{0,200})?(?<!/)>", re.IGNORECASE)
# An unclosed tag is harmless in backticks, as a component with attributes, or as `List<Private>`.
_SURELY_OPENS = re.compile(r"(?!(?<=`)<\w+>`)(?!(?<=\w)<Private>)<\w+\s*>|<private\s", re.ASCII)


def without_private(text: str) -> str:
    return replace_spans(text, _spans(text), PRIVATE)


def left_open(text: str) -> str:
    """Returns the tags that the rest of a text must begin with, if it is cut here."""
    return "<private>" * sum(end > len(text) for _, end in _spans(f"{text} "))


def replace_spans(text: AnyStr, spans: Iterable[tuple[int, int]], mark: AnyStr) -> AnyStr:
    kept: list[AnyStr] = []
    position = 0
    for start, end in sorted(spans):
        if start >= position:
            kept.append(text[position:start])
        position = max(position, end)
    kept.append(text[position:])
    return mark.join(kept)


def _spans(text: str) -> Iterator[tuple[int, int]]:
    """Spans nest, and one that is never closed runs to the end."""
    opened = []
    for tag in _TAG.finditer(text):
        if not tag[1]:
            opened.append(tag.start())
        elif opened:
            yield opened.pop(), tag.end()
    yield from ((start, len(text)) for start in opened if _SURELY_OPENS.match(text, start))
