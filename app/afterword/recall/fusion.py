"""Fuses the legs' scores, a turn's context and its traits into one score. No I/O."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from typing import NamedTuple

from afterword.index.traits import Trait
from afterword.recall.question import Question
from afterword.recall.recipes import FITTED_WEIGHTS, SET_WEIGHTS
from afterword.recall.scoring import Scored

# A sample's spread is pulled towards a usual one, as if by this many more memories. Without that,
# a store of three would show no clear match, and a word in none of the sample would divide by 0.
_PRIOR_MEMORIES = 8
_USUAL_SPREAD = 0.08
# A match beyond this many deviations lends no more to its neighbours, so it stays ahead of them.
_MOST_LENT = 4.0
_SHORT_CHARS, _LONG_CHARS = 100, 300


class Legs(NamedTuple):
    """How far above the ordinary a memory scores, in standard deviations."""

    words: float
    user_words: float
    meaning: float
    user_meaning: float

    @property
    def base(self) -> float:
        """The plain sum, vectors counted twice, scaled back to about one deviation."""
        return (self.words + self.user_words + 2 * (self.meaning + self.user_meaning)) / 5


class Ranked(NamedTuple):
    memory: Scored
    score: float
    features: dict[str, float]


class Baseline:
    """What an ordinary memory of the scope scores for this question."""

    def __init__(self, sample: Sequence[Scored]) -> None:
        self._words = _Spread.of(memory.words for memory in sample)
        self._user_words = _Spread.of(memory.user_words for memory in sample)
        self._meaning = _Spread.of(memory.meaning for memory in sample)
        self._user_meaning = _Spread.of(memory.user_meaning for memory in sample)
        self.answered = sum(bool(memory.answered) for memory in sample) / max(len(sample), 1)

    def legs(self, memory: Scored) -> Legs:
        words = self._words.z(memory.words, 0)
        user_words = self._user_words.z(memory.user_words, 0)
        # Until a memory is embedded, its words stand in for its meaning.
        meaning = self._meaning.z(memory.meaning, min(words, _MOST_LENT))
        user_meaning = self._user_meaning.z(memory.user_meaning, min(user_words, _MOST_LENT))
        return Legs(words, user_words, meaning, user_meaning)


@dataclass(frozen=True)
class _Spread:
    mean: float
    deviation: float

    @classmethod
    def of(cls, scores: Iterable[float | None]) -> "_Spread":
        known = [score for score in scores if score is not None]
        mean = sum(known) / max(len(known), 1)
        squares = sum((score - mean) ** 2 for score in known) + _PRIOR_MEMORIES * _USUAL_SPREAD**2
        return cls(mean, math.sqrt(squares / (len(known) + _PRIOR_MEMORIES)))

    def z(self, score: float | None, missing: float) -> float:
        return missing if score is None else (score - self.mean) / self.deviation


def rank(
    candidates: Sequence[Scored], baseline: Baseline, question: Question, zone: tzinfo
) -> list[Ranked]:
    """The selected candidates, best first. Of two equals, the later comes first."""
    legs = {memory.id: baseline.legs(memory) for memory in candidates}
    context = _Context(candidates, {number: own.base for number, own in legs.items()})
    weights = dict(SET_WEIGHTS) | {
        name: baseline.answered * answered + (1 - baseline.answered) * unanswered
        for name, (answered, unanswered) in FITTED_WEIGHTS.items()
    }
    ranked = []
    for memory in candidates:
        if memory.selected:
            features = legs[memory.id]._asdict() | context.features(memory)
            features |= _own_features(memory, question, zone)
            score = sum([weights[name] * value for name, value in features.items()])
            ranked.append(Ranked(memory, score, features))
    return sorted(ranked, key=lambda r: (r.score, r.memory.at, r.memory.id), reverse=True)


class _Context:
    def __init__(self, candidates: Sequence[Scored], bases: Mapping[int, float]) -> None:
        self._bases = bases
        self._lent = {number: min(max(base, 0), _MOST_LENT) for number, base in bases.items()}
        self._asking = {memory.id for memory in candidates if memory.traits & Trait.ASKS_LATE}
        self._ascending = sorted(bases.values())
        self._sessions: dict[str | int, float] = {}
        for memory in candidates:
            session, base = memory.session_id or memory.id, bases[memory.id]
            self._sessions[session] = max(base, self._sessions.get(session, base))

    def features(self, memory: Scored) -> dict[str, float]:
        base = self._bases[memory.id]
        # No id is 0, so a turn that is not there lends nothing.
        first, second, *_ = (*memory.before, 0, 0)
        previous, second_previous = self._lent.get(first, 0), self._lent.get(second, 0)
        return {
            "rank": -math.log1p(len(self._ascending) - bisect_right(self._ascending, base)),
            # A turn that brings a subject up, rather than going on with it.
            "rise": max(base - max(previous, second_previous), 0),
            "previous": previous,
            "previous_asked": previous * (first in self._asking),
            "second_previous": second_previous,
            "next": self._lent.get(memory.after[0], 0) if memory.after else 0,
            "session": self._sessions[memory.session_id or memory.id],
            "opens_session": not memory.before,
        }


def _own_features(memory: Scored, question: Question, zone: tzinfo) -> dict[str, float]:
    traits, chars = memory.traits, max(memory.user_chars, 1)
    return {
        "all_terms": bool(memory.all_terms),
        "identifier": bool(memory.identifier) * math.sqrt(question.identifier_share),
        "only_identifier": bool(memory.identifier) and question.identifier_share == 1,
        "focus": bool(memory.focus),
        "in_period": question.names_the_month_of(memory.at.astimezone(zone)),
        "ends_asking": bool(traits & Trait.ENDS_ASKING),
        "standing": bool(traits & Trait.STANDING),
        "figure": bool(traits & Trait.FIGURE),
        "dated": bool(traits & Trait.DATED),
        "dated_when_asked": bool(traits & Trait.DATED) and question.asks_when,
        "long": min(max(math.log(chars / _LONG_CHARS), 0), 2),
        "short": min(max(math.log(_SHORT_CHARS / chars), 0), 2),
    }
