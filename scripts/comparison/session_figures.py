"""Scores what a system gives for the questions about real sessions, and prints the tables."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import mean, median

from comparison.installation import Cost, ImportCost
from report import table
from session_labels import Labels

BUDGETS = (1000, 2000)


@dataclass
class Score:
    """One system on one history. Each list has an entry a question."""

    kinds: list[str]
    answered: dict[int, list[bool]]
    """By the number of tokens that were read."""
    doubted: list[bool] = field(default_factory=list)
    unanswerable_doubted: list[bool] = field(default_factory=list)


Scores = Mapping[str, Mapping[str, Score]]
"""By system, and then by history."""


def score(
    labels: Labels, read: Callable[[str], str], doubts: Callable[[str], bool] | None = None
) -> Score:
    replies = [(question, read(question.text)) for question in labels.questions]
    answered = {n: [question.answered_by(text, n) for question, text in replies] for n in BUDGETS}
    result = Score([question.kind for question in labels.questions], answered)
    if doubts:
        result.doubted = [doubts(question.text) for question in labels.questions]
        result.unanswerable_doubted = [doubts(text) for text in labels.unanswerable]
    return result


def print_scores(scores: Scores, histories: Sequence[str]) -> None:
    table(
        [f"Answered in {' / '.join(f'{n:,}' for n in BUDGETS)} tokens", *histories, "Mean"],
        _rows(scores, lambda score: [score.answered[n] for n in BUDGETS]),
    )
    if doubting := {name: by for name, by in scores.items() if by[histories[0]].doubted}:
        table(
            ["Doubted: answerable / unanswerable", *histories, "Mean"],
            _rows(doubting, lambda score: [score.doubted, score.unanswerable_doubted]),
        )
    by_kind = {name: _by_kind(by.values()) for name, by in scores.items()}
    table(
        [f"Answered in {BUDGETS[-1]:,}, by kind", "Questions", *scores],
        (
            [kind, str(len(asked)), *(_share(found[kind]) for found in by_kind.values())]
            for kind, asked in next(iter(by_kind.values())).items()
        ),
    )


def print_import_costs(costs: Mapping[str, Sequence[ImportCost]]) -> None:
    """`costs` has this installation's and the other's, by history."""
    rows = []
    for until, stage in (("searchable by meaning", "searchable"), ("no job is left", "settled")):
        pairs: dict[str, list[Cost]] = {
            history: [getattr(cost, stage) for cost in pair] for history, pair in costs.items()
        }
        if len(pairs) > 1:
            sides = zip(*pairs.values(), strict=True)
            pairs["All"] = [Cost(*map(sum, zip(*side, strict=True))) for side in sides]
        for history, (ours, other) in pairs.items():
            seconds = _compared(ours.seconds, other.seconds)
            rows.append([until, history, *seconds, *_compared(ours.cpu_seconds, other.cpu_seconds)])
    header = ["Seconds", "The other's", "Ratio", "CPU seconds", "The other's", "Ratio"]
    table(["From import until", "History", *header], rows)


def print_latencies(times: Mapping[str, Sequence[Sequence[float]]]) -> None:
    """`times` has this installation's milliseconds and the other's, by history."""
    table(
        ["`/recall`", "Median ms", "The other's", "Ratio"],
        ([history, *_compared(*map(median, pair))] for history, pair in times.items()),
    )


def _rows(scores: Scores, figures: Callable[[Score], list[list[bool]]]) -> Iterator[list[str]]:
    """Each history weighs the same in the mean, however many questions it has."""
    for name, by_history in scores.items():
        cells = [figures(score) for score in by_history.values()]
        means = [[mean(found) for found in figure if found] for figure in zip(*cells, strict=True)]
        yield [name, *(" / ".join(map(_share, cell)) for cell in (*cells, means))]


def _by_kind(scores: Iterable[Score]) -> dict[str, list[bool]]:
    found: dict[str, list[bool]] = {}
    for one in scores:
        for kind, answered in zip(one.kinds, one.answered[BUDGETS[-1]], strict=True):
            found.setdefault(kind, []).append(answered)
    return found


def _share(values: Sequence[float]) -> str:
    return f"{mean(values):.2f}" if values else "-"


def _compared(ours: float, other: float) -> list[str]:
    return [f"{ours:.1f}", f"{other:.1f}", f"{ours / other:.2f}"]
