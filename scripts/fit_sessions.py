"""Fits the weights of passages, and of confidence, to real sessions, and prints them.

The features come from the diagnostics of a server that holds each history as the user of that
name. The printed figures are cross-validated: each history is judged by weights fitted without it.
"""

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

import session_labels
from afterword.recall import budget, confidence, passage_order, passage_scores
from fit_recall import Array, fit_confidence
from live_server import Api, served
from session_labels import Labels, Question

_FITTED = list(passage_scores.WEIGHTS)
_SIGNS = [name for name in confidence.SESSION_WEIGHTS if name != "intercept"]
_PENALTY = 0.03
_STEPS = 300
# A reply's envelope takes about a tenth of its tokens.
_TEXT_SHARE = 0.9


class Case(NamedTuple):
    """One question's passages, with a row in each array for each of them."""

    features: Array
    fixed: Array
    """The part of each score that is set by hand."""
    answers: Array
    tokens: Array

    def is_answered(self, weights: Array, tokens: int) -> bool:
        """Takes the best passages in order. A reply also groups them, and lowers near-copies."""
        order = np.argsort(-(self.features @ weights + self.fixed))
        ends = np.cumsum(self.tokens[order])
        return bool(self.answers[order][ends <= _TEXT_SHARE * tokens].any())


def case_of(api: Api, user: str, question: Question) -> Case:
    options = {"order": "passage", "limit": passage_order.MEMORIES, "max_tokens": 10**9}
    reply = api.post(
        "/recall", user_id=user, query=question.text, include_diagnostics=True, **options
    )
    passages = [
        passage
        for result in reply["results"]
        for passage in (
            {"text": result["text"], "diagnostics": result["passage_diagnostics"]},
            *result.get("passages", []),
        )
    ]
    rows, by_hand = [passage["diagnostics"] for passage in passages], passage_scores.SET_BY_HAND
    return Case(
        np.array([[row[name] for name in _FITTED] for row in rows], float),
        np.array([sum(row[name] * weight for name, weight in by_hand.items()) for row in rows]),
        np.array([question.answered_by(passage["text"]) for passage in passages], float),
        np.array([budget.tokens(passage["text"]) for passage in passages], float),
    )


def fit_passages(cases: Sequence[Case]) -> Array:
    """Maximises the likelihood of the answering passages under a softmax for each question."""
    cases = [case for case in cases if case.answers.any()]
    features = np.vstack([case.features for case in cases])
    scale = features.std(axis=0) + 0.001
    features = (features - features.mean(axis=0)) / scale
    fixed = np.concatenate([case.fixed - case.fixed.max() for case in cases])
    wanted = np.concatenate([case.answers / case.answers.sum() for case in cases])
    sizes = [len(case.fixed) for case in cases]
    starts = np.cumsum([0, *sizes[:-1]])
    weights, velocity = np.zeros((2, len(_FITTED)))
    for _ in range(_STEPS):
        odds = np.exp(features @ weights + fixed)
        chances = odds / np.repeat(np.add.reduceat(odds, starts), sizes)
        gradient = features.T @ (chances - wanted) / len(cases) + 2 * _PENALTY * weights
        velocity = 0.8 * velocity - 0.05 * gradient
        weights = weights + velocity
    return np.asarray(weights / scale)


def report_passages(api: Api, labels: Mapping[str, Labels]) -> None:
    cases = {
        user: [case_of(api, user, question) for question in history.questions]
        for user, history in labels.items()
    }

    def fit(without: str = "") -> Array:
        return fit_passages([case for user in cases if user != without for case in cases[user]])

    for user, held_out in cases.items():
        weights = fit(without=user)
        shares = (np.mean([c.is_answered(weights, n) for c in held_out]) for n in (1_000, 2_000))
        print("# {}: answered in 1,000 tokens {:.3f}, in 2,000 {:.3f}".format(user, *shares))
    print("passage_scores.WEIGHTS =", dict(zip(_FITTED, fit().round(2).tolist(), strict=True)))


def report_confidence(api: Api, labels: Mapping[str, Labels]) -> None:
    def signs(user: str, queries: Sequence[str]) -> Array:
        replies = (
            api.post("/recall", user_id=user, query=query, include_diagnostics=True)
            for query in queries
        )
        return np.array([[r["diagnostics"]["signs"][name] for name in _SIGNS] for r in replies])

    tables = {
        user: (signs(user, [q.text for q in history.questions]), signs(user, history.unanswerable))
        for user, history in labels.items()
    }

    def fit(without: str = "") -> dict[str, float]:
        others = [pair for user, pair in tables.items() if user != without]
        return fit_confidence(_SIGNS, *(np.vstack(rows) for rows in zip(*others, strict=True)))

    for user, pair in tables.items():
        intercept, *weights = fit(without=user).values()
        doubted = (np.mean(table @ weights + intercept < 0) for table in pair)
        print("# {}: doubted, answerable {:.3f}, unanswerable {:.3f}".format(user, *doubted))
    print("confidence.SESSION_WEIGHTS =", fit())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path, nargs="+", help="two or more files, HISTORY.json")
    parser.add_argument(
        "--home", type=Path, required=True, help="a store that benchmark_sessions.py filled"
    )
    options = parser.parse_args()
    labels = {path.stem: session_labels.load(path) for path in options.labels}
    with served(options.home) as api:
        report_passages(api, labels)
        report_confidence(api, labels)


if __name__ == "__main__":
    main()
