"""Removes secrets and `<private>` spans."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import AnyStr

from afterword.capture.secret_rules import secret_spans, sure_spans

SECRET = "[redacted]"
PRIVATE = "[private]"
WITHHELD = re.compile(f"{re.escape(SECRET)}|{re.escape(PRIVATE)}")

_PRIVATE_TAG = re.compile(r"<(/?)private(?:\s[^<>]{0,200})?(?<!/)>", re.IGNORECASE)
# Not the tag's name in backticks, a component with attributes, or a type as in `List<Private>`.
_SURELY_OPENS = re.compile(r"(?!(?<=`)<\w+>`)(?!(?<=\w)<Private>)<\w+\s*>|<private\s", re.ASCII)


def redact(text: str) -> str:
    return redact_with(secret_spans, text)


def redact_with(spans_of: Callable[[bytes], Iterable[tuple[int, int]]], text: str) -> str:
    data = _replace(text, _private_spans(text), PRIVATE).encode()
    return _replace(data, spans_of(data), SECRET.encode()).decode()


def secrets_in(text: str, *, surely: bool = False) -> list[str]:
    """The values that `redact`, or with `surely` `redact_surely`, would remove as secrets."""
    data = text.encode()
    return [data[a:b].decode() for a, b in (sure_spans if surely else secret_spans)(data)]


def redact_surely(text: str) -> str:
    """Removes only what cannot be plain text, for a text whose original is gone."""
    data = text.encode()
    return _replace(data, sure_spans(data), SECRET.encode()).decode()


def left_open(text: str) -> str:
    """The tags that the rest of a text must begin with, if it is cut here."""
    return "<private>" * sum(end > len(text) for _, end in _private_spans(f"{text} "))


def _replace(text: AnyStr, spans: Iterable[tuple[int, int]], mark: AnyStr) -> AnyStr:
    kept: list[AnyStr] = []
    position = 0
    for start, end in sorted(spans):
        if start >= position:
            kept.append(text[position:start])
        position = max(position, end)
    kept.append(text[position:])
    return mark.join(kept)


def _private_spans(text: str) -> Iterator[tuple[int, int]]:
    """Spans nest, and one that is never closed runs to the end."""
    opened = []
    for tag in _PRIVATE_TAG.finditer(text):
        if not tag[1]:
            opened.append(tag.start())
        elif opened:
            yield opened.pop(), tag.end()
    yield from ((start, len(text)) for start in opened if _SURELY_OPENS.match(text, start))
