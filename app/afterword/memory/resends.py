"""Merges a turn that is sent again into the one that is stored, without losing any text."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from afterword.capture.turns import Part
from afterword.schemas.turns import TOOL_KINDS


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
    if holds_all(sent, stored):
        return sent
    return sorted(_missing(stored, among=new) + new, key=lambda part: part.kind != "prompt")


def holds_all(sent: list[Part], stored: list[Part]) -> bool:
    """Says whether a resend has all the stored text, and so is no earlier state of the turn."""
    return not _missing(stored, among=sent)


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
