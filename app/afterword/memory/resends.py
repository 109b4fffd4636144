"""Merges a turn that is sent again into the one that is stored, without losing any text."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from afterword.capture import legacy_redaction
from afterword.capture.attribution import attributed
from afterword.capture.turns import Part, Turn
from afterword.schemas.turns import REPLY_KINDS, TOOL_KINDS, Origin

_ORIGINS: Sequence[Origin] = ("channel", "user", "notice")
"""A channel's message marks a turn for good, and the user's words outweigh a notice."""


def merged(old: Turn, sent: Turn) -> Turn:
    """Returns a stored turn with all that a resend or a fork's copy adds to it."""
    # The worker may not have relabelled the stored turn yet.
    stored = attributed(old)
    same_id = (stored.session_id, stored.id) == (sent.session_id, sent.id)
    parts = legacy_redaction.as_stored(stored.parts, sent)
    is_whole = same_id and not _missing(stored.parts, among=parts)
    # A newer reader also knows better which kind each text is of, and what in it is secret.
    is_newer = is_whole and sent.parser_version > stored.parser_version
    if is_newer:
        parts = sent.parts
    else:
        finals = {Part("reply", part.text) for part in parts if part.kind == "final"}
        parts = grown(stored.parts, parts, same_id=same_id)
        parts = [Part("final", part.text) if part in finals else part for part in parts]
    # A turn that has gone on may have moved to another branch.
    knows_better = is_newer or (is_whole and parts != stored.parts)
    return replace(
        stored,
        parts=parts,
        files=list(dict.fromkeys(stored.files + sent.files)),
        changed_files=list(dict.fromkeys(stored.changed_files + sent.changed_files)),
        todo=(sent.todo or stored.todo) if is_whole else (stored.todo or sent.todo),
        # A fork may rewind a turn that its original keeps.
        undone=stored.undone or (same_id and sent.undone),
        origin=next(origin for origin in _ORIGINS if origin in (stored.origin, sent.origin)),
        branch=(knows_better and sent.branch) or stored.branch or sent.branch,
        directory=stored.directory or sent.directory,
        parent_id=stored.parent_id or (sent.parent_id if same_id else None),
        parser_version=sent.parser_version if is_newer else stored.parser_version,
    )


def without_work_of(stored: Turn, successor: Turn) -> Turn:
    """Removes from a turn what an older reader had put in it, and is now its successor's."""
    moved = Counter(part.text for part in successor.parts if part.role == "assistant")
    parts = list(stored.parts)
    while parts[1:] and moved[parts[-1].text]:
        moved[parts.pop().text] -= 1
    # Several such turns may have followed, of which this one need not be the last.
    for place in reversed(range(1, len(parts))):
        if parts[place].kind in REPLY_KINDS and moved[parts[place].text]:
            moved[parts.pop(place).text] -= 1
    return replace(stored, parts=parts)


def grown(stored: list[Part], sent: list[Part], *, same_id: bool) -> list[Part]:
    """Returns a stored turn's parts after a resend.

    Under the same id, a shorter text is an earlier state, and changes nothing. A copy under
    another id may have gone its own way, and adds whatever is new in it.
    """
    new = _missing(sent, among=stored)
    if same_id:
        longer = _sizes(sent) - _sizes(stored)
        new = [part for part in new if _group(part.kind) in longer or part.kind in TOOL_KINDS]
    if not new:
        return stored
    if not _missing(stored, among=sent):
        return sent
    return sorted(_missing(stored, among=new) + new, key=lambda part: part.kind != "prompt")


def _sizes(parts: list[Part]) -> Counter[str]:
    sizes: Counter[str] = Counter()
    for kind, text in parts:
        sizes[_group(kind)] += len(text)
    return sizes


def _group(kind: str) -> str:
    """A reply may turn out to be the final one only in a resend."""
    return "reply" if kind == "final" else kind


def _missing(parts: list[Part], *, among: list[Part]) -> list[Part]:
    """Returns the parts that `among` lacks.

    A command or an error must be there whole. Other text may be within a part of its role.
    """
    present = set(among)
    absent = [part for part in parts if part not in present]
    spoken = [part for part in absent if part.kind not in TOOL_KINDS]
    within = {
        role: occurring(
            (part.text for part in spoken if part.role == role),
            (part.text for part in among if part.role == role),
        )
        for role in {part.role for part in spoken}
    }
    return [
        part for part in absent if part.kind in TOOL_KINDS or part.text not in within[part.role]
    ]


# Up to this many texts, a scan for each is quicker than hashing.
_MOST_SCANS = 32
# No UTF-8 text holds this byte, so no match spans two texts.
_SEPARATOR = b"\xff"
_MULTIPLIER = np.uint32(0x9E3779B1)
_FILTER_MASK = np.uint32(2**22 - 1)

Hashes = NDArray[np.uint32]


def occurring(wanted: Iterable[str], texts: Iterable[str]) -> set[str]:
    """Returns the wanted texts that are one of `texts`, or a substring of one.

    A long turn has thousands of parts, so it does not scan `texts` once for each.
    """
    sought, searched = set(wanted), set(texts)
    found = sought & searched
    if not searched or found == sought:
        return found
    needles = {_encoded(text): text for text in sought - found}
    haystack = _SEPARATOR.join(map(_encoded, searched))
    if len(needles) <= _MOST_SCANS:
        return found | {text for needle, text in needles.items() if needle in haystack}
    matched = _matched(list(filter(None, needles)), haystack)
    return found | {needles[needle] for needle in matched} | (sought & {""})


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _matched(needles: list[bytes], haystack: bytes) -> Iterator[bytes]:
    """Hashes every window of 1, 2, 4… bytes, each width from the one before.

    The first and the last window of the greatest width that fits cover a needle between them. It
    is compared only where the rarer of the two occurs, so a shared opening or ending costs nothing.
    """
    starts = accumulate(map(len, needles), initial=len(haystack))
    by_width: defaultdict[int, list[tuple[bytes, int]]] = defaultdict(list)
    for needle, start in zip(needles, starts, strict=False):
        if len(needle) <= len(haystack):
            by_width[1 << (len(needle).bit_length() - 1)].append((needle, start))
    hashes = np.frombuffer(b"".join([haystack, *needles]), np.uint8).astype(np.uint32)
    width = 1
    for wanted_width, group in sorted(by_width.items()):
        while width < wanted_width:
            hashes, width = _doubled(hashes, width), 2 * width
        ends = hashes[np.array([(start, start + len(needle) - width) for needle, start in group])]
        windows = hashes[: len(haystack) - width + 1]
        for (needle, _), (heads, tails) in zip(group, _places(ends, windows), strict=True):
            places, shift = (heads, 0) if len(heads) <= len(tails) else (tails, len(needle) - width)
            if any(haystack.startswith(needle, int(p) - shift) for p in places if p >= shift):
                yield needle


def _doubled(hashes: Hashes, width: int) -> Hashes:
    """Returns the hashes of windows twice as wide."""
    mixed = hashes[:-width] * _MULTIPLIER
    mixed ^= mixed >> np.uint32(15)
    mixed += hashes[width:]
    return mixed


def _places(ends: Hashes, windows: Hashes) -> Iterator[list[NDArray[np.intp]]]:
    """For each pair of hashes in `ends`, yields the places of the windows that have each."""
    is_wanted = np.zeros(int(_FILTER_MASK) + 1, np.bool_)
    is_wanted[ends & _FILTER_MASK] = True
    places = np.flatnonzero(is_wanted[windows & _FILTER_MASK])
    places = places[np.argsort(windows[places])]
    ordered = windows[places]
    firsts, lasts = ordered.searchsorted(ends, "left"), ordered.searchsorted(ends, "right")
    for first, last in zip(firsts.tolist(), lasts.tolist(), strict=True):
        yield [places[first[0] : last[0]], places[first[1] : last[1]]]
