"""Removes secrets and `<private>` spans."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import AnyStr

from afterword.text.secrets.search import find_secrets

SECRET = "[redacted]"
PRIVATE = "[private]"
WITHHELD = re.compile(f"{re.escape(SECRET)}|{re.escape(PRIVATE)}")

# A removal can bring another value within a name's reach. That reach is short, so it soon ends.
_MOST_PASSES = 8
_PRIVATE_TAG = re.compile(r"<(/?)private(?:\s[^<>]{0,200})?(?<!/)>", re.IGNORECASE)
# An unclosed tag is harmless in backticks, as a component with attributes, or as `List<Private>`.
_SURELY_OPENS = re.compile(r"(?!(?<=`)<\w+>`)(?!(?<=\w)<Private>)<\w+\s*>|<private\s", re.ASCII)


def redact(text: str) -> str:
    return _without_secrets(_without_private(text), surely=False)[0]


def redact_surely(text: str) -> str:
    """Removes only what cannot be plain text, for a text whose original is gone."""
    return _without_secrets(text, surely=True)[0]


def redact_with(spans_of: Callable[[bytes], Iterable[tuple[int, int]]], text: str) -> str:
    """Redacts by an earlier release's rules, which give their spans in UTF-8."""
    data = _without_private(text).encode()
    return _replace(data, spans_of(data), SECRET.encode()).decode()


def secrets_in(text: str, *, surely: bool = False) -> list[str]:
    """Lists the secrets that `redact` removes, or with `surely`, that `redact_surely` does."""
    return _without_secrets(text, surely=surely)[1]


def left_open(text: str) -> str:
    """Returns the tags that the rest of a text must begin with, if it is cut here."""
    return "<private>" * sum(end > len(text) for _, end in _private_spans(f"{text} "))


def _without_private(text: str) -> str:
    return _replace(text, _private_spans(text), PRIVATE)


def _without_secrets(text: str, *, surely: bool) -> tuple[str, list[str]]:
    """Returns the text that is left, and the values that were removed."""
    values: list[str] = []
    for _ in range(_MOST_PASSES):
        spans = {(start, end) for start, end, sure in find_secrets(text) if sure or not surely}
        if not spans:
            break
        values += (text[start:end] for start, end in sorted(spans))
        text = _replace(text, spans, SECRET)
    return text, values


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
