"""Removes secrets and `<private>` spans."""

import re
from collections.abc import Callable, Iterable

from afterword.text.secrets.search import find_secrets
from afterword_hooks.private import PRIVATE, replace_spans, without_private

SECRET = "[redacted]"
WITHHELD = re.compile(f"{re.escape(SECRET)}|{re.escape(PRIVATE)}")

# A removal can bring another value within a name's reach. That reach is short, so it soon ends.
_MOST_PASSES = 8


def redact(text: str) -> str:
    return _without_secrets(without_private(text), surely=False)[0]


def redact_surely(text: str) -> str:
    """Removes only what cannot be plain text, for a text whose original is gone."""
    return _without_secrets(text, surely=True)[0]


def redact_with(spans_of: Callable[[bytes], Iterable[tuple[int, int]]], text: str) -> str:
    """Redacts by an earlier release's rules, which give their spans in UTF-8."""
    data = without_private(text).encode()
    return replace_spans(data, spans_of(data), SECRET.encode()).decode()


def secrets_in(text: str, *, surely: bool = False) -> list[str]:
    """Lists the secrets that `redact` removes, or with `surely`, that `redact_surely` does."""
    return _without_secrets(text, surely=surely)[1]


def _without_secrets(text: str, *, surely: bool) -> tuple[str, list[str]]:
    """Returns the text that is left, and the values that were removed."""
    values: list[str] = []
    for _ in range(_MOST_PASSES):
        spans = {(start, end) for start, end, sure in find_secrets(text) if sure or not surely}
        if not spans:
            break
        values += (text[start:end] for start, end in sorted(spans))
        text = replace_spans(text, spans, SECRET)
    return text, values
