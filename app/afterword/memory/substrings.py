"""Finds which of many texts occur within others, without a scan for each of them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

# Up to this many texts, a scan for each is quicker than hashing.
_MOST_SCANS = 32
# No UTF-8 text holds this byte, so no match spans two texts.
_SEPARATOR = b"\xff"
_MULTIPLIER = np.uint32(0x9E3779B1)
_FILTER_MASK = np.uint32(2**22 - 1)

Hashes = NDArray[np.uint32]


def occurring(wanted: Iterable[str], texts: Iterable[str]) -> set[str]:
    """The wanted texts that are one of `texts`, or a substring of one."""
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
    """The hashes of windows twice as wide."""
    mixed = hashes[:-width] * _MULTIPLIER
    mixed ^= mixed >> np.uint32(15)
    mixed += hashes[width:]
    return mixed


def _places(ends: Hashes, windows: Hashes) -> Iterator[list[NDArray[np.intp]]]:
    """For each pair of hashes in `ends`, the places of the windows that have each of the two."""
    is_wanted = np.zeros(int(_FILTER_MASK) + 1, np.bool_)
    is_wanted[ends & _FILTER_MASK] = True
    places = np.flatnonzero(is_wanted[windows & _FILTER_MASK])
    places = places[np.argsort(windows[places])]
    ordered = windows[places]
    firsts, lasts = ordered.searchsorted(ends, "left"), ordered.searchsorted(ends, "right")
    for first, last in zip(firsts.tolist(), lasts.tolist(), strict=True):
        yield [places[first[0] : last[0]], places[first[1] : last[1]]]
