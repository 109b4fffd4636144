"""Writes turns and known items as the text that a reader gets. No I/O.

Each field is one line, so that no stored text can pass for another speaker or turn.
"""

import re
from collections.abc import Iterator
from datetime import datetime, tzinfo
from itertools import pairwise
from typing import NamedTuple

from afterword.capture.attribution import pieces_of
from afterword.extraction.chunks import Turn
from afterword.extraction.english import fixes

KNOWN_HEADING = "# Known"
TURNS_HEADING = "# Turns"
_USER_CHARS, _PLAN_CHARS, _REPLY_CHARS = 2_000, 2_000, 2_200
_PASTE_CHARS, _CONTEXT_CHARS, _KNOWN_CHARS = 120, 600, 240
_MOST_PIECES, _MOST_ERRORS, _COMMAND_CHARS = 8, 3, 80
_MOST_FINDINGS, _FINDING_CHARS = 3, 280
_FINDING = re.compile(
    r"\b(?:because|root cause|(?:issue|problem|cause|bug) (?:is|was)|turns out|requires?"
    r"|(?:can't|cannot|doesn't|does not) \w+|rejects?|blocks?)\b",
    re.IGNORECASE,
)
_SPEAKERS = {"prompt": "User", "aside": "User", "answer": "User answers"}
# A block keeps its language's name, or a quote that runs into it would not be found in the turn.
_CODE = re.compile(r"```([^\n]*\n.*?)```", re.DOTALL)
_SHORT_CODE = 160
_LAYOUT = re.compile(r"\*\*|^#+ |^\|?[ :|-]{5,}$|[\x00-\x08\x0e-\x1f\x7f]", re.MULTILINE)


class Known(NamedTuple):
    """A note or a fact that holds."""

    id: int
    kind: str
    label: str
    """`rule`, `decision`, `pitfall`, `fact` or `note`."""
    at: datetime
    text: str
    is_users: bool
    """The user wrote, edited or pinned it."""


def known_line(known: Known, zone: tzinfo) -> str:
    whose = ", the user's own" if known.is_users else ""
    about = f"{known.label}, {known.at.astimezone(zone):%Y-%m-%d}{whose}"
    return f"{known.kind[0]}:{known.id} ({about}) {_line(known.text, _KNOWN_CHARS)}"


def session_heading(first: Turn, zone: tzinfo) -> str:
    return f"\n## Session of {first.at.astimezone(zone):%Y-%m-%d}"


def of_context(turn: Turn) -> str:
    """Shows how a turn that was read before ended, since the next may answer that."""
    return f"e:{turn.id} (read before)\nAgent: {_line(turn.reply, _CONTEXT_CHARS, start=0)}"


def of_turn(turn: Turn, room: int) -> str:
    """Shows the user's words, an approved plan, errors, findings and the final reply."""
    scale = 1.0
    while len(text := "\n".join([f"e:{turn.id}", *_fields(turn, scale)])) > room and scale > 0.01:
        scale *= 0.7
    return text[:room]


def _fields(turn: Turn, scale: float) -> Iterator[str]:
    pieces = [p for p in pieces_of(turn.parts) if p.part.role == "user" or p.part.kind == "plan"]
    if len(pieces) > _MOST_PIECES:
        pieces = [piece for piece in pieces if not piece.is_pasted]
    # The user's words are never left out, so many of them share the room of a few.
    share = scale * min(1, _MOST_PIECES / 2 / max(len(pieces), 1))
    for part, is_pasted in pieces:
        if is_pasted:
            yield f"Pasted: {_line(part.text, int(scale * _PASTE_CHARS), start=1)}"
        elif part.kind == "plan":
            yield f"Approved plan: {_line(part.text, int(scale * _PLAN_CHARS), start=1)}"
        else:
            speaker = "Chat message" if turn.origin == "channel" else _SPEAKERS[part.kind]
            yield f"{speaker}: {_line(part.text, int(share * _USER_CHARS))}"
    pasted = [(piece.part.text, "") for piece in pieces if piece.is_pasted]
    errors = {
        line: command
        for text, command in (*pasted, *_failures(turn))
        for line in fixes.errors_of(text)[-1:]
    }
    for error, command in list(errors.items())[:_MOST_ERRORS]:
        if command:
            yield f"Agent ran: {_line(command, _COMMAND_CHARS, start=1)}"
        yield f"Error: {_line(error, len(error))}"
    # What the agent found out on its way is often left out of its final reply.
    remarks = (text for text in turn.texts("reply") if text != turn.reply and _FINDING.search(text))
    for remark in list(remarks)[-_MOST_FINDINGS:]:
        yield f"Agent, while working: {_line(remark, int(scale * _FINDING_CHARS), start=1)}"
    if turn.reply:
        yield f"Agent: {_line(turn.reply, int(scale * _REPLY_CHARS))}"


def _failures(turn: Turn) -> Iterator[tuple[str, str]]:
    """Yields each error with the command before it, since its line may not name the tool."""
    for before, part in pairwise([None, *turn.parts]):
        if part and part.kind == "error":
            yield part.text, before.text if before and before.kind == "command" else ""


def _line(text: str, most: int, start: float = 0.65) -> str:
    """Flattens a text. If it is too long, `start` is the share of what stays that is its start."""
    if len(text) > most:
        ends = text if len(text) < 40 * most else f"{text[: 20 * most]} … {text[-20 * most :]}"
        text = _CODE.sub(lambda code: code[1] if len(code[1]) <= _SHORT_CODE else "… ", ends)
    line = " ".join(_LAYOUT.sub("", text).split())
    if len(line) <= most:
        return line
    head = int(start * most)
    return f"{line[:head]} … {line[len(line) - most + head :]}".strip()
