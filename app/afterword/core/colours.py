"""The escape sequences with which a program colours its output."""

import re

_SEQUENCE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


def without_colours(output: str) -> str:
    return _SEQUENCE.sub("", output)
