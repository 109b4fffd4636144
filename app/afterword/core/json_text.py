"""Parses JSON from outside into values that Postgres can store."""

import json
import re
from typing import Any

from afterword.core import limits
from afterword.core.errors import Malformed, TooLarge

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_TOO_DEEP = f"the JSON nests deeper than the limit of {limits.NESTING} levels"


def storable(text: str) -> str:
    """Replaces each NUL and each half of a surrogate pair with U+FFFD."""
    if text.isascii() and "\x00" not in text:
        return text
    return _UNSTORABLE.sub("\ufffd", text)


def decode(raw: bytes, errors: str = "replace") -> str:
    """Decodes a file as `json.loads` would: UTF-8, UTF-16 or UTF-32, with or without a BOM."""
    return raw.decode(json.detect_encoding(raw), errors)


def parse_json(text: str | bytes) -> Any:
    try:
        value = json.loads(text.lstrip("\ufeff") if isinstance(text, str) else text, strict=False)
    except UnicodeDecodeError as error:
        raise Malformed(f"the text is not UTF-8: byte {error.start} is invalid") from None
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise Malformed(f"malformed JSON at {where}: {error.msg}") from None
    except RecursionError:
        raise TooLarge(_TOO_DEEP) from None
    except ValueError:
        raise Malformed("malformed JSON: a number has too many digits") from None
    return _cleaned(value, limits.NESTING)


def _cleaned(value: Any, depth_left: int) -> Any:
    if isinstance(value, str):
        return storable(value)
    if not isinstance(value, list | dict):
        return value
    if depth_left == 0:
        raise TooLarge(_TOO_DEEP)
    if isinstance(value, list):
        return [_cleaned(item, depth_left - 1) for item in value]
    return {storable(key): _cleaned(item, depth_left - 1) for key, item in value.items()}
