"""The rules of links: memories that help together are wired together. No I/O."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

from afterword.strength.decay import retention

RATE = 0.5
"""Of the way to 1, or to 0, what one verdict moves a weight."""
PERMANENT_USES = 5
"""From so many times together a link no longer decays (LTP)."""
FAINTEST = 0.02
"""A link under this weight is gone, whether or not a sweep has removed its row."""
_HOPS = 2


class Link(NamedTuple):
    weight: float
    """From 0 to 1, as it was `at` that time."""
    at: datetime
    uses: float

    @property
    def is_permanent(self) -> bool:
        return self.uses >= PERMANENT_USES


def weight_now(link: Link, now: datetime, half_life: timedelta) -> float:
    weight = link.weight * (1 if link.is_permanent else retention(now - link.at, half_life))
    return weight if weight >= FAINTEST else 0


def strengthened(link: Link | None, credit: float, now: datetime, half_life: timedelta) -> Link:
    weight = weight_now(link, now, half_life) if link else 0
    uses = link.uses if link and weight else 0
    return Link(weight + RATE * credit * (1 - weight), now, uses + credit)


def weakened(link: Link, credit: float, now: datetime, half_life: timedelta) -> Link:
    """It takes a use back too, so a permanent link that keeps misleading decays again."""
    weight = weight_now(link, now, half_life) * (1 - RATE * credit)
    return Link(weight, now, max(link.uses - credit, 0))


def spread(seeds: Mapping[int, float], edges: Iterable[tuple[int, int, float]]) -> dict[int, float]:
    """The activation that reaches each memory from the seeds, by its best way, within two hops.

    An edge is weakened by the square root of all that its two ends have, so a memory that is
    linked to everything neither floods its neighbours nor gathers from them all.
    """
    weights = {(one, other): weight for one, other, weight in edges}
    totals: dict[int, float] = defaultdict(float)
    for (one, _), weight in weights.items():
        totals[one] += weight
    reached: dict[int, float] = {}
    front = dict(seeds)
    for _ in range(_HOPS):
        further: dict[int, float] = {}
        for (one, other), weight in weights.items():
            fan = math.sqrt(max(totals[one], 1) * max(totals[other], 1))
            if (passed := front.get(one, 0) * weight / fan) > further.get(other, 0):
                further[other] = passed
        front = {n: passed for n, passed in further.items() if passed > reached.get(n, 0)}
        reached |= front
        front = {n: passed * RATE for n, passed in front.items() if n not in seeds}
    return reached
