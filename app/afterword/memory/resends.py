"""Merges a turn that is sent again into the one that is stored."""

from collections import Counter

from afterword.capture.turns import TOOL_KINDS, Part
from afterword.memory.substrings import occurring


def grown(stored: list[Part], sent: list[Part], *, same_id: bool) -> list[Part]:
    """A stored turn's parts after a resend. No stored text is lost.

    Under the same id, a shorter text is an earlier state, and changes nothing. A copy under
    another id may have gone its own way, and adds whatever is new in it.
    """
    new = _missing(sent, among=stored)
    if same_id:
        longer = _sizes(sent) - _sizes(stored)
        new = [part for part in new if part.kind in longer or part.kind in TOOL_KINDS]
    if not new:
        return stored
    if not _missing(stored, among=sent):
        return sent
    return sorted(_missing(stored, among=new) + new, key=lambda part: part.kind != "prompt")


def _sizes(parts: list[Part]) -> Counter[str]:
    sizes: Counter[str] = Counter()
    for kind, text in parts:
        sizes[kind] += len(text)
    return sizes


def _missing(parts: list[Part], *, among: list[Part]) -> list[Part]:
    """A command or an error must be there whole. Other text may be within a part of its role."""
    whole = set(among)
    absent = [part for part in parts if part not in whole]
    said = [part for part in absent if part.kind not in TOOL_KINDS]
    within = {
        role: occurring(
            (part.text for part in said if part.role == role),
            (part.text for part in among if part.role == role),
        )
        for role in {part.role for part in said}
    }
    return [
        part for part in absent if part.kind in TOOL_KINDS or part.text not in within[part.role]
    ]
