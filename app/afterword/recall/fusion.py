"""Fuses the legs' scores, a turn's context and its traits into one score. No I/O."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import tzinfo
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from afterword.index.scan import Column, Ids, Scores
from afterword.index.traits import Trait
from afterword.recall.candidates import Candidate
from afterword.recall.learned import Learned
from afterword.recall.question import Question
from afterword.recall.recipes import FITTED_WEIGHTS, LEARNED_WEIGHTS, SET_WEIGHTS
from afterword.recall.survey import Survey

# A sample's spread is pulled towards a usual one, as if by this many more memories. Without that,
# a store of three would show no clear match, and a word in none of the sample would divide by 0.
_PRIOR_MEMORIES = 8
_USUAL_SPREAD = 0.08
# A match beyond this many deviations lends no more to its neighbours, so it stays ahead of them.
_MOST_LENT = 4.0
_MOST_LIFT = 8.0
_SHORT_CHARS = 100
_REPLY_CHARS = 40
_ASKING_HITS = 3
# In a scope with fewer passages even a clear match is few deviations out, and priors count less.
_FULL_PRIORS_FROM = 300

Features = dict[str, NDArray[Any]]
"""For each feature, its value for each candidate."""


class Ranked(NamedTuple):
    id: int
    score: float
    features: dict[str, float]
    cosine: float
    """Its best passage's, or NaN until it is embedded."""


@dataclass(frozen=True)
class Evidence:
    words: Scores
    meanings: Scores
    survey: Survey
    _ordinary: dict[str, tuple[float, float]] = field(default_factory=dict, init=False)
    """Each leg's mean and deviation in the sample, once it was needed."""

    def legs(self, ids: Sequence[int]) -> Features:
        """How far above the scope's ordinary memory each scores, in standard deviations."""
        legs: Features = {}
        wanted = np.asarray(ids, np.int64)
        for voice in ("", "user_"):
            words = self._standardised(self.words, f"{voice}words", wanted, missing=0)
            meaning = self._standardised(self.meanings, f"{voice}meaning", wanted, missing=np.nan)
            legs[f"{voice}words"] = words
            # Until a memory is embedded, its words stand in for its meaning.
            legs[f"{voice}meaning"] = np.where(
                np.isnan(meaning), words.clip(max=_MOST_LENT), meaning
            )
        return legs

    def bases(self, ids: Sequence[int]) -> dict[int, float]:
        return dict(zip(ids, _base(self.legs(ids)).tolist(), strict=True))

    def best(self, memories: Sequence[Candidate], most: int) -> list[Candidate]:
        """By their own scores alone."""
        bases = _base(self.legs([memory.id for memory in memories]))
        return [memories[place] for place in np.argsort(-bases)[:most]]

    def _standardised(self, scores: Scores, name: str, ids: Ids, missing: float) -> Column:
        if name not in self._ordinary:
            sample = scores.of(self.survey.sample, name, missing)
            sample = sample[~np.isnan(sample)]
            mean = float(sample.sum()) / max(len(sample), 1)
            squares = ((sample - mean) ** 2).sum() + _PRIOR_MEMORIES * _USUAL_SPREAD**2
            self._ordinary[name] = mean, math.sqrt(squares / (len(sample) + _PRIOR_MEMORIES))
        mean, deviation = self._ordinary[name]
        return (scores.of(ids, name, missing) - mean) / deviation


def rank(
    memories: Sequence[Candidate],
    evidence: Evidence,
    question: Question,
    zone: tzinfo,
    most: int,
    facts: Mapping[int, float] | None = None,
    learned: Learned | None = None,
) -> list[Ranked]:
    """The best, best first. Of two equals, the later comes first.

    `facts` gives, for a turn, how well the best of what was derived from it matches.
    """
    if not memories:
        return []
    ids = [memory.id for memory in memories]
    features = evidence.legs(ids)
    bases = _base(features)
    lifts = np.array([(facts or {}).get(number, 0) for number in ids]).clip(0, _MOST_LIFT)
    features["fact"] = (lifts - bases.clip(min=0)).clip(min=0)
    features |= _context(memories, bases)
    features |= _matches(memories, evidence.words, question, zone)
    features |= _priors(memories, question, evidence.survey)
    weights = weights_for(evidence.survey.answered)
    features["short_reply"] = np.zeros(len(ids))
    features["short_reply"] = _short_replies(memories, _weighed(features, weights)[1])
    table, sums = _weighed(features, weights)
    if learned:
        features |= learned.features(memories, sums)
        weights |= LEARNED_WEIGHTS
        table, sums = _weighed(features, weights)
    scores = sums.tolist()
    cosines = evidence.meanings.of(ids, "cosine").tolist()
    order = sorted(range(len(ids)), key=lambda i: (scores[i], memories[i].at, ids[i]), reverse=True)
    return [
        Ranked(ids[i], scores[i], dict(zip(weights, table[i].tolist(), strict=True)), cosines[i])
        for i in order[:most]
    ]


def weights_for(share: float) -> dict[str, float]:
    """In a scope where this share of the memories has an assistant's answer."""
    return dict(SET_WEIGHTS) | {
        name: share * answered + (1 - share) * unanswered
        for name, (answered, unanswered) in FITTED_WEIGHTS.items()
    }


def _weighed(features: Features, weights: Mapping[str, float]) -> tuple[Column, Column]:
    table = np.column_stack([features[name] for name in weights])
    # Summed row by row, since a matrix product may round equal rows differently.
    return table, (table * list(weights.values())).sum(axis=1)


def _base(legs: Mapping[str, Column]) -> Column:
    """The plain sum, vectors counted twice, scaled back to about one deviation."""
    return (legs["words"] + legs["user_words"] + 2 * (legs["meaning"] + legs["user_meaning"])) / 5


def _context(memories: Sequence[Candidate], bases: Column) -> Features:
    lent = dict(zip((m.id for m in memories), bases.clip(0, _MOST_LENT).tolist(), strict=True))
    asking = {memory.id for memory in memories if memory.traits & Trait.ASKS_LATE}
    sessions = [memory.session_id or memory.id for memory in memories]
    session_bests: dict[str | int, float] = {}
    for session, base in zip(sessions, bases.tolist(), strict=True):
        session_bests[session] = max(base, session_bests.get(session, base))
    # No id is 0, so a turn that is not there lends nothing.
    around = [(*(*m.before, 0, 0)[:2], (*m.after, 0)[0]) for m in memories]
    previous, second_previous, following = (
        np.array([lent.get(number, 0) for number in numbers])
        for numbers in zip(*around, strict=True)
    )
    return {
        "rank": -np.log1p(len(bases) - np.searchsorted(np.sort(bases), bases, side="right")),
        "previous": previous,
        "previous_asked": previous * [numbers[0] in asking for numbers in around],
        "second_previous": second_previous,
        "next": following,
        "session": np.array([session_bests[session] for session in sessions]),
    }


def _short_replies(memories: Sequence[Candidate], scores: Column) -> Column:
    """For a "yes" or a "the second one", the way to the score of a best match that asked for it."""
    asking = {
        memories[place].id: scores[place]
        for place in np.argsort(-scores)[:_ASKING_HITS]
        if memories[place].traits & Trait.ASKS_LATE
    }
    asked = [
        asking.get(own.before[0], -np.inf)
        if own.before and 0 < own.user_chars <= _REPLY_CHARS
        else -np.inf
        for own in memories
    ]
    return np.asarray((asked - scores).clip(0, _MOST_LIFT))


def _matches(
    memories: Sequence[Candidate], words: Scores, question: Question, zone: tzinfo
) -> Features:
    ids = [memory.id for memory in memories]
    identifier = words.of(ids, "identifier", 0)
    return {
        "all_terms": words.of(ids, "all_terms", 0),
        "identifier": identifier * math.sqrt(question.identifier_share),
        "only_identifier": identifier * (question.identifier_share == 1),
        "focus": words.of(ids, "focus", 0),
        "in_period": np.array([question.names_the_month_of(m.at, zone) for m in memories]),
        "on_date": np.array([question.names_the_time_of(m.at) for m in memories]),
    }


def _priors(memories: Sequence[Candidate], question: Question, survey: Survey) -> Features:
    """Signs that a turn says something worth finding. A note was saved because it does."""
    bits = np.array([memory.traits for memory in memories])
    has = {trait: bits & trait > 0 for trait in Trait}
    chars = np.array([max(memory.user_chars, 1) for memory in memories])
    priors: Features = {
        "opens_session": np.array([not memory.before for memory in memories]),
        "ends_asking": has[Trait.ENDS_ASKING],
        "standing": has[Trait.STANDING],
        "figure": has[Trait.FIGURE],
        "dated": has[Trait.DATED],
        "dated_when_asked": has[Trait.DATED] & question.asks_when,
        "short": np.log(_SHORT_CHARS / chars).clip(0, 2),
    }
    is_turn = np.array([memory.is_turn for memory in memories])
    share = is_turn * min(1, survey.selected / _FULL_PRIORS_FROM)
    return {name: share * values for name, values in priors.items()}
