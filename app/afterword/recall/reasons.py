"""Says why a memory ranked where it did: its score, as the parts that people have names for."""

from collections.abc import Mapping

from afterword.recall.fusion import weights_for
from afterword.recall.recipes import LEARNED_WEIGHTS, Recipe

PARTS: Mapping[str, tuple[str, ...]] = {
    "words": ("words", "user_words", "all_terms", "identifier", "only_identifier", "focus"),
    "meaning": ("meaning", "user_meaning"),
    "context": ("previous", "previous_asked", "second_previous", "next", "session", "short_reply"),
    "graph": ("fact", "linked", "shared_entity"),
    "rerank": ("rerank",),
    "time": ("in_period", "on_date", "dated_when_asked"),
    "feedback": ("lesson", "helped", "doubt", "strength"),
}
"""The rest is `other`: its place among the candidates, and signs such as stating a rule."""


def why(
    score: float, features: Mapping[str, float], answered: float, recipe: Recipe
) -> dict[str, float]:
    """The parts add up to the score."""
    weights = weights_for(answered) | dict(LEARNED_WEIGHTS)
    weights["rerank"] = recipe.rerank_weight_for(answered)
    parts = {
        part: sum(weights[name] * features.get(name, 0) for name in names)
        for part, names in PARTS.items()
    }
    parts["other"] = score - sum(parts.values())
    return {part: round(value, 4) for part, value in parts.items()}
