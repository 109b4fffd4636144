"""Gives each text that was recorded as the user's to whoever wrote it.

It judges from the text alone, so a stored turn and a new one come out the same.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from afterword.capture.turns import Part, Turn
from afterword.text.authorship import attribute
from afterword.text.pastes import segments
from afterword_hooks.transcripts.questions import answers_in_message

# An answer stands beside the agent's question, and is never wrapped or pasted as a whole.
_FREE_TEXT = ("prompt", "aside")


class Piece(NamedTuple):
    """A part of a turn, or a piece of one that is all typed or all pasted."""

    part: Part
    is_pasted: bool


def attributed(turn: Turn) -> Turn:
    """Drops notices and wrappers, and makes a plan that was handed over the assistant's."""
    parts, origin, todo = [], turn.origin, turn.todo
    for part in turn.parts:
        if part.kind == "todo":
            todo = part.text
        elif part.kind in _FREE_TEXT and (answers := answers_in_message(part.text)):
            parts += [Part("answer", answer) for answer in answers]
        elif part.kind in _FREE_TEXT:
            typed, plan, by_channel = attribute(part.text)
            found = [Part(part.kind, typed.strip()), Part("plan", plan.strip())]
            parts += [new for new in found if new.text]
            if by_channel:
                origin = "channel"
            elif part.kind == "prompt" and not (typed.strip() or plan.strip()):
                origin = "notice"
        else:
            parts.append(part)
    has_request = any(part.role == "user" for part in parts)
    if origin == "notice" and has_request:
        origin = "user"
    # A reader leaves out a prompt that the client itself marked as a notice.
    elif turn.parser_version and parts and not has_request and parts[0].kind != "plan":
        origin = "notice"
    recorded_prompt = turn.recorded_prompt or turn.prompt
    return replace(turn, parts=parts, origin=origin, todo=todo, recorded_prompt=recorded_prompt)


def pieces_of(parts: Iterable[Part]) -> Iterator[Piece]:
    """Yields the parts in order, with the user's cut wherever a paste begins or ends."""
    for part in parts:
        if part.kind not in _FREE_TEXT:
            yield Piece(part, False)
            continue
        for text, is_pasted in segments(part.text):
            if text.strip():
                # A paste keeps the indentation of its first line.
                trimmed = text.strip("\n").rstrip() if is_pasted else text.strip()
                yield Piece(Part(part.kind, trimmed), is_pasted)


def labelled(pieces: Iterable[Piece]) -> tuple[str, list[int]]:
    """Joins pieces into a turn's text, each behind its speaker, and says where each one starts."""
    texts, starts, size = [], [], 0
    for part, is_pasted in pieces:
        label = f"{part.role.title()}{' (pasted)' if is_pasted else ''}: "
        texts.append(label + part.text)
        starts.append(size + len(label))
        size += len(texts[-1]) + 2
    return "\n\n".join(texts), starts


def without_pastes(part: Part) -> Part:
    """Returns the part with an empty block quote in the place of each paste."""
    if part.kind not in _FREE_TEXT:
        return part
    texts = ("\n\n> \n\n" if is_pasted else text for text, is_pasted in segments(part.text))
    return Part(part.kind, "".join(texts))
