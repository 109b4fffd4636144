"""Compiles users' regular expressions with RE2, which runs any of them in linear time."""

from typing import Any

import re2


def compile_pattern(pattern: str) -> Any:
    options = re2.Options()
    # RE2 would print the pattern, which is the user's text.
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        raise ValueError(f"not an RE2 regular expression: {cause[:200]}") from None
