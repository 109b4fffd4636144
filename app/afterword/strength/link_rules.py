"""Computes how Hebbian links grow, decay and spread activation. No I/O.

A link joins two memories that helped together.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

from afterword.strength.decay import retention

RATE = 0.5
"""The share of the way to 1, or to 0, that one verdict moves a weight."""
PERMANENT_USES = 5
"""A link that was used this often no longer decays (long-term potentiation)."""
FAINTEST = 0.02
"""A link under this weight is gone, whether or not a sweep has removed its row."""
_HOPS = 2


class Link(NamedTuple):
    weight: float
    """The weight from 0 to 1, as it was at the time `at`."""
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
    """Lowers the weight and takes a use back, so a permanent link that misleads decays again."""
    weight = weight_now(link, now, half_life) * (1 - RATE * credit)
    return Link(weight, now, max(link.uses - credit, 0))


def spread(seeds: Mapping[int, float], edges: Iterable[tuple[int, int, float]]) -> dict[int, float]:
    """Returns the activation that reaches each memory from the seeds within two hops.

    An edge is divided by the geometric mean of its two ends' total weights, so a memory that is
    linked to everything neither floods its neighbours nor gathers from them all.
    """
    weights = {(one, other): weight for one, other, weight in edges}
    totals: dict[int, float] = defaultdict(float)
    for (one, _), weight in weights.items():
        totals[one] += weight
    reached: dict[int, float] = {}
    frontier = dict(seeds)
    for _ in range(_HOPS):
        further: dict[int, float] = {}
        for (one, other), weight in weights.items():
            fan = math.sqrt(max(totals[one], 1) * max(totals[other], 1))
            if (passed := frontier.get(one, 0) * weight / fan) > further.get(other, 0):
                further[other] = passed
        frontier = {}
        for memory_id, passed in further.items():
            if passed > reached.get(memory_id, 0):
                reached[memory_id] = passed
                if memory_id not in seeds:
                    frontier[memory_id] = passed * RATE
    return reached
