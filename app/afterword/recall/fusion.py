"""Computes the ranking signals, fuses them into one score, and explains that score."""

from collections.abc import Mapping
from typing import NamedTuple, get_args

import numpy as np

from afterword.recall.signals import Candidates, Part, Phase, Values, load_signals

SIGNALS = load_signals()


class Hit(NamedTuple):
    """A memory's place in a ranking."""

    id: int
    score: float
    signals: dict[str, float]
    """Each signal's value, before its weight."""
    cosine: float
    """The cosine of the memory's best passage, or NaN until the memory is embedded."""

    def steering(self, answered: float) -> float:
        """The part of the score that comes of the signals that steer."""
        steering = ((name, signal) for name, signal in SIGNALS.items() if signal.steers)
        return sum(signal.weight_for(answered) * self.signals[name] for name, signal in steering)


def score(candidates: Candidates) -> dict[str, Values]:
    """Computes each signal for each candidate, phase by phase."""
    signals: dict[str, Values] = {}
    for phase in Phase if candidates.memories else ():
        if signals:
            candidates.scores = _weighted_sum(candidates, signals)
        for name, signal in SIGNALS.items():
            if signal.phase == phase:
                signals[name] = signal.compute(candidates)
    return signals


def fuse(candidates: Candidates, signals: Mapping[str, Values], limit: int) -> list[Hit]:
    """Returns the best candidates, best first. Of two equals, the later comes first."""
    if not candidates.memories:
        return []
    memories, ids = candidates.memories, candidates.ids
    scores = _weighted_sum(candidates, signals).tolist()
    table = np.column_stack(list(signals.values()))
    cosines = candidates.pool.vector_scores.of(ids, "cosine").tolist()
    order = sorted(range(len(ids)), key=lambda i: (scores[i], memories[i].at, ids[i]), reverse=True)
    return [
        Hit(ids[i], scores[i], dict(zip(signals, table[i].tolist(), strict=True)), cosines[i])
        for i in order[:limit]
    ]


def explain(hit: Hit, answered: float, rerank_weight: float) -> dict[str, float]:
    """Splits a hit's rounded score into the parts of `why`, which add up to it."""
    parts: dict[str, float] = {part: 0.0 for part in get_args(Part) if part != "other"}
    for name, signal in SIGNALS.items():
        if signal.why in parts:
            parts[signal.why] += signal.weight_for(answered) * hit.signals[name]
    parts["rerank"] += rerank_weight * hit.signals.get("rerank", 0)
    parts["other"] = round(hit.score, 4) - sum(parts.values())
    return {part: round(value, 4) for part, value in parts.items()}


def _weighted_sum(candidates: Candidates, signals: Mapping[str, Values]) -> Values:
    answered = candidates.pool.sample.answered
    weights = [SIGNALS[name].weight_for(answered) for name in signals]
    # The sum is taken row by row, since a matrix product may round equal rows differently.
    return np.asarray((np.column_stack(list(signals.values())) * weights).sum(axis=1))
