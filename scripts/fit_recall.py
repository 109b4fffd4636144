"""Fits the weights in `recall/recipes.py` to a folder of histories, and prints them.

The features come from a real server's diagnostics. The printed scores are cross-validated: each
history is ranked with weights that were fitted without it.
"""

import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from afterword.recall.recipes import CONFIDENCE, FITTED_WEIGHTS, SET_WEIGHTS
from afterword.recall.shapes import MOST_RESULTS
from histories import History, Json, arguments, read_histories, strangers
from live_server import Api, served

Array = NDArray[np.float64]

_FEATURES = list(FITTED_WEIGHTS)
# What any user expects, whatever one data set rewards: a better match never ranks lower, the
# assistant's words count too, context never harms, and a month that the question names counts.
_BOUNDS = {
    "meaning": (0.5, np.inf),
    "words": (0.25, np.inf),
    "all_terms": (0.5, np.inf),
    "in_period": (1.5, np.inf),
    "standing": (0, 0.5),
    "ends_asking": (-np.inf, 0),
    "short": (-np.inf, 0),
}
# Where turns are answered, these add nothing to recall@10, and cost real sessions first places.
_UNANSWERED_ONLY = dict.fromkeys(("opens_session", "figure", "dated"), (0, 0))
_PENALTY = 0.003
_SMALL_STORE_TURNS = 3
_DOUBTED_SHARE = 0.08
"""The share of answerable questions that fall below a confidence of 0.5."""


class Case(NamedTuple):
    features: Array
    fixed: Array
    """The part of each score that is set by hand."""
    is_evidence: Array
    evidence: int

    def recall(self, weights: Array) -> float:
        best = np.argsort(-(self.features @ weights + self.fixed))[:10]
        return float(self.is_evidence[best].sum() / self.evidence)


def case_of(api: Api, history: History, question: Json) -> Case:
    results = _diagnosed(
        api, history, question, limit=MOST_RESULTS, max_tokens=10**9, knowledge=False
    )["results"]
    signals = [result["diagnostics"] for result in results]
    return Case(
        np.array([[own[name] for name in _FEATURES] for own in signals], float),
        np.array([sum(own[name] * w for name, w in SET_WEIGHTS.items()) for own in signals]),
        np.array([result["turn_id"] in question["evidence"] for result in results], float),
        len(set(question["evidence"])),
    )


def fit_ranking(cases: Sequence[Case], answered: bool) -> Array:
    """Maximises the likelihood of the evidence under a softmax over each question's candidates."""
    cases = [case for case in cases if case.is_evidence.any()]
    features = np.vstack([case.features for case in cases])
    fixed = np.concatenate([case.fixed for case in cases])
    wanted = np.concatenate([case.is_evidence / case.is_evidence.sum() for case in cases])
    sizes = [len(case.fixed) for case in cases]
    starts = np.cumsum([0, *sizes[:-1]])
    bounds = _BOUNDS | (_UNANSWERED_ONLY if answered else {})
    least, most = np.array([bounds.get(name, (0, np.inf)) for name in _FEATURES]).T

    def gradient(weights: Array) -> Array:
        odds = np.exp(np.minimum(features @ weights + fixed, 200))
        chances = odds / np.repeat(np.add.reduceat(odds, starts), sizes)
        return np.asarray(features.T @ (chances - wanted) / len(cases) + 2 * _PENALTY * weights)

    return _descend(gradient, least, most)


def fit_confidence(names: Sequence[str], own: Array, foreign: Array) -> dict[str, float]:
    """A logistic regression, moved so that 0.5 doubts the chosen share of answerable questions."""
    signs = np.vstack([own, foreign])
    centre, scale = signs.mean(axis=0), signs.std(axis=0)
    features = np.column_stack([np.ones(len(signs)), (signs - centre) / scale])
    labels = np.arange(len(signs)) < len(own)

    def gradient(weights: Array) -> Array:
        chances = 1 / (1 + np.exp(-features @ weights))
        return np.asarray(features.T @ (chances - labels) / len(signs) + 2 * _PENALTY * weights)

    least = np.array([-np.inf, *np.zeros(len(names))])
    weights = _descend(gradient, least, np.full(len(least), np.inf))[1:] / scale
    fitted = {"intercept": -np.quantile(own @ weights, _DOUBTED_SHARE)}
    return {
        k: round(float(v), 2) for k, v in (fitted | dict(zip(names, weights, strict=True))).items()
    }


def _descend(gradient: Callable[[Array], Array], least: Array, most: Array) -> Array:
    """Projected gradient descent with momentum."""
    weights = np.clip(np.zeros(len(least)), least, most)
    velocity = np.zeros(len(least))
    for _ in range(600):
        velocity = 0.9 * velocity - 0.05 * gradient(weights)
        weights = np.clip(weights + velocity, least, most)
    return weights


def _diagnosed(api: Api, history: History, question: Json, **options: object) -> Json:
    asked = {"user_id": history.user, "query": question["question"]}
    return api.post("/recall", include_diagnostics=True, **asked, **options)


def report_ranking(api: Api, histories: Sequence[History]) -> None:
    cases = {h.user: [case_of(api, h, question) for question in h.questions] for h in histories}

    def fit(answered: bool, without: str = "") -> Array:
        alike = [h.user for h in histories if h.is_answered == answered and h.user != without]
        return fit_ranking([case for user in alike for case in cases[user]], answered)

    recalls: dict[str, list[float]] = defaultdict(list)
    for history in histories:
        weights = fit(history.is_answered, without=history.user)
        recalls[history.suite] += [case.recall(weights) for case in cases[history.user]]
    for suite, own in recalls.items():
        print(f"# {suite}: evidence recall@10 of {np.mean(own):.3f}, cross-validated")
    pairs = zip(_FEATURES, fit(True).round(2).tolist(), fit(False).round(2).tolist(), strict=True)
    print("FITTED_WEIGHTS =", {name: (answered, other) for name, answered, other in pairs})


def report_confidence(api: Api, histories: Sequence[History]) -> None:
    """Takes about as many questions from each history, so that no suite outweighs the rest.

    Each is asked twice: of the history, and of a small store with a few turns of it.
    """
    each = min(len(history.questions) for history in histories)
    own: list[Json] = []
    foreign: list[Json] = []
    for history in histories:
        step = max(len(history.questions) // (2 * each), 1)
        pairs = zip(history.questions, strangers(history, histories), strict=False)
        for number, questions in enumerate(list(pairs)[::step]):
            small = _small_store(api, history, questions[0], number)
            for rows, question in zip((own, foreign), questions, strict=True):
                rows += [_signs(api, store, question) for store in (history, small)]
    fitted = {}
    for mode, weights in CONFIDENCE.items():
        names = [name for name in weights if name != "intercept"]
        tables = (np.array([[s[name] for name in names] for s in rows]) for rows in (own, foreign))
        fitted[mode] = fit_confidence(names, *tables)
    print("CONFIDENCE =", fitted)


def _small_store(api: Api, history: History, question: Json, number: int) -> History:
    """One of the question's evidence turns, and a few others."""
    evidence = [turn for turn in history.turns if turn["id"] in question["evidence"]][:1]
    turns = evidence + random.Random(number).sample(history.turns, _SMALL_STORE_TURNS)
    small = history._replace(user=f"{history.user}-small-{number}", turns=turns)
    api.load([small])
    return small


def _signs(api: Api, history: History, question: Json) -> Json:
    signs: Json = _diagnosed(api, history, question, effort="deep")["diagnostics"]["signs"]
    return signs


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--only", choices=("ranking", "confidence"))
    given = parser.parse_args()
    histories = read_histories(given.folder)
    with served(given.home) as api:
        api.load(histories)
        if given.only != "confidence":
            report_ranking(api, histories)
        if given.only != "ranking":
            report_confidence(api, histories)


if __name__ == "__main__":
    main()
