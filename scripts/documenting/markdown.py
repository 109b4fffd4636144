"""Markdown's tables."""

import re
from collections.abc import Iterable, Sequence

from reporting import table_lines


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    first, *rest = ([_cell(text) for text in line] for line in (header, *rows))
    return "\n".join(table_lines(first, rest))


def prose(text: str | None) -> str:
    """On one line. A `<` outside code would open a tag."""
    parts = re.split(r"(`[^`]*`)", " ".join((text or "").split()))
    return "".join(
        own if place % 2 else own.replace("<", "&lt;") for place, own in enumerate(parts)
    )


def code(values: Iterable[object]) -> str:
    return ", ".join(f"`{value}`" for value in values)


def _cell(text: str) -> str:
    return prose(text).replace("|", "\\|")
