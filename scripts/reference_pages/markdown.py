"""Formats tables, prose and code as Markdown."""

import re
from collections.abc import Iterable, Sequence

from report import table_lines


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    first, *rest = ([_cell(text) for text in line] for line in (header, *rows))
    return "\n".join(table_lines(first, rest))


def prose(text: str | None) -> str:
    """Put the text on one line, and escape each `<` outside code, which would open a tag."""
    parts = re.split(r"(`[^`]*`)", " ".join((text or "").split()))
    return "".join(
        part if place % 2 else part.replace("<", "&lt;") for place, part in enumerate(parts)
    )


def code(values: Iterable[object]) -> str:
    return ", ".join(f"`{value}`" for value in values)


def _cell(text: str) -> str:
    return prose(text).replace("|", "\\|")
