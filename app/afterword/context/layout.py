"""Lays sections of short items out as Markdown, within a budget. No I/O."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from afterword.recall.budget import tokens

# Clients cut a hook's context at 10,000 characters or 2,500 tokens.
_MOST_TOKENS = 2_300
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_TAG = re.compile(
    r"<(?=/?(?:system|user-prompt|session-start|task-|command-)[\w-]*>)", re.IGNORECASE
)


class Section(NamedTuple):
    title: str
    items: list[str]
    """The items, the most important first."""
    total: int = 0
    """How many items there are, if that is more than were read."""
    own_tokens: int | None = None
    """The section is filled before the others, and takes at most this many tokens."""
    rest_by: str = ""
    """What follows the count of the items that are left out, to say how to get them."""


def lay_out(lead: str, sections: Sequence[Section], max_tokens: int) -> str:
    """The sections take turns to add an item, so a long one cannot crowd the others out."""
    shown = [0] * len(sections)
    text = ""
    turns = sorted(
        (section.own_tokens is None, wanted, place)
        for place, section in enumerate(sections)
        for wanted in range(1, 1 + len(section.items))
    )
    for _, wanted, place in turns:
        section = sections[place]
        if shown[place] != wanted - 1:
            continue
        if section.own_tokens is not None and tokens(_block(section, wanted)) >= section.own_tokens:
            continue
        tried = [*shown[:place], wanted, *shown[place + 1 :]]
        blocks = [_block(part, n) for part, n in zip(sections, tried, strict=True) if n]
        longer = "\n\n".join([lead, *blocks]) + "\n"
        if tokens(longer) <= min(max_tokens, _MOST_TOKENS):
            shown, text = tried, longer
    return text


def one_line(text: str, most: int) -> str:
    """Flattens stored text to a line that can pass for neither a heading nor the harness's tag."""
    line = _TAG.sub("‹", " ".join(_UNPRINTABLE.sub(" ", text[: 20 * most]).split()))
    return line if len(line) <= most else f"{line[: most - 1]}…"


def _block(section: Section, count: int) -> str:
    items = section.items[:count]
    more = [f"({section.total - count} more{section.rest_by})"] if section.total > count else []
    return "\n".join([f"## {section.title}", *items, *more])
