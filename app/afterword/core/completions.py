"""A question to a language model, its completion, and how to find the JSON in that."""

import json
import re
from typing import Any, NamedTuple

_THINKING = re.compile(r"\A.*?</think(?:ing)?>", re.DOTALL)
_MOST_STARTS = 20


class Question(NamedTuple):
    system: str
    prompt: str
    schema: dict[str, Any]
    """The reply's schema, in the subset of JSON Schema that providers can enforce."""
    max_tokens: int


class Completion(NamedTuple):
    text: str
    truncated: bool = False
    input_tokens: int = 0
    output_tokens: int = 0


class Unreadable(Exception):
    """A reply could not be parsed. The message says what is wrong, and quotes none of the reply."""


def first_object(text: str) -> dict[str, Any]:
    """Parses the JSON object in `text`, which may be fenced, or follow a greeting or reasoning."""
    if not text.lstrip().startswith("{"):
        text = _THINKING.sub("", text)
    # An object within a broken one must not pass for the whole, so only prose is skipped.
    start = text.find("{")
    for _ in range(_MOST_STARTS):
        if start < 0:
            break
        try:
            return dict(json.JSONDecoder(strict=False).raw_decode(text, start)[0])
        except (ValueError, RecursionError):
            if text[start + 1 :].lstrip().startswith('"'):
                break
            start = text.find("{", start + 1)
    raise Unreadable("was not JSON" if text.strip() else "was empty")
