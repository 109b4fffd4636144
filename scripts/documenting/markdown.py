"""Markdown's tables."""

import re
from collections.abc import Iterable, Sequence


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(_cell, line))} |" for line in lines)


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
