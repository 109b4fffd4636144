"""Measures recall's quality and speed through the HTTP API, and prints Markdown tables."""

import statistics
import time
from collections.abc import Iterator, Sequence
from itertools import groupby

from afterword.index.cutting import cut
from histories import (
    Api,
    History,
    Json,
    arguments,
    evidence_recall,
    read_histories,
    served,
    strangers,
    table,
)

_LARGE_USER = "large-store"
_TIMED_CALLS = 200


def quality(api: Api, histories: Sequence[History], options: Json) -> list[str]:
    recalls, doubted, strangers_doubted, milliseconds = [], [], [], []
    for history in histories:
        for question in history.questions:
            reply, took = _timed(
                api, "/recall", history.user, query=question["question"], **options
            )
            recalls.append(evidence_recall(question, (r["turn_id"] for r in reply["results"])))
            doubted.append(not reply["confident"])
            milliseconds.append(took)
        for question in strangers(history, histories):
            reply = api.post("/recall", user_id=history.user, query=question["question"], **options)
            strangers_doubted.append(not reply["confident"])
    shares = (f"{statistics.mean(own):.0%}" if own else "" for own in (doubted, strangers_doubted))
    return [
        str(len(recalls)),
        f"{statistics.mean(recalls):.3f}",
        *shares,
        f"{statistics.median(milliseconds):.0f}",
    ]


def speed(api: Api, histories: Sequence[History], passages: int) -> Iterator[list[str]]:
    """Times calls against one user who holds `passages` of the histories' passages."""
    api.ingest(_LARGE_USER, _turns_holding(histories, passages))
    api.wait_for_worker(_LARGE_USER)
    questions = [q["question"] for history in histories for q in history.questions][:_TIMED_CALLS]
    notes = [
        f"The service on port {8000 + n} must be restarted after a deploy." for n in range(200)
    ]
    calls: dict[str, list[Json]] = {
        "/recall": [{"query": question} for question in questions],
        "/api/remember": [{"content": note, "tags": ["timed"]} for note in notes],
    }
    for path, bodies in calls.items():
        times = [_timed(api, path, _LARGE_USER, **body)[1] for body in bodies]
        slow = statistics.quantiles(times, n=20)[-1]
        yield [f"`{path}`", str(len(times)), f"{statistics.median(times):.1f}", f"{slow:.1f}"]
    api.post("/forget/tags", user_id=_LARGE_USER, tags=["timed"])


def _turns_holding(histories: Sequence[History], passages: int) -> Iterator[Json]:
    for history in histories:
        for turn in history.turns:
            yield turn | {"session": f"{history.user}-{turn['session']}"}
            passages -= len(cut(turn["user"])) + len(cut(turn["assistant"]))
            if passages <= 0:
                return
    raise SystemExit(f"The histories are {passages} passages short; lower --passages.")


def _timed(api: Api, path: str, user: str, **body: object) -> tuple[Json, float]:
    started = time.perf_counter()
    reply = api.post(path, user_id=user, **body)
    return reply, 1000 * (time.perf_counter() - started)


def main() -> None:
    settings: dict[str, Json] = {
        "fast": {},
        "deep": {"effort": "deep"},
        "lexical": {"mode": "lexical"},
        "no-facts": {"knowledge": False},
    }
    parser = arguments(__doc__)
    parser.add_argument("--recall", nargs="*", choices=settings, default=["fast"])
    parser.add_argument("--passages", type=int, default=10_000, help="for speed; 0 skips it")
    given = parser.parse_args()
    histories = read_histories(given.folder)
    suites = {name: list(own) for name, own in groupby(histories, key=lambda h: h.suite)}
    with served(given.home) as api:
        api.load(histories)
        header = ["Suite", "Recall", "Questions", "Evidence recall@10"]
        table(
            [*header, "Own doubted", "Others' doubted", "Median ms"],
            (
                [suite, name, *quality(api, own, settings[name])]
                for name in given.recall
                for suite, own in suites.items()
            ),
        )
        if given.passages:
            header = [f"At {given.passages:,} passages", "Calls", "Median ms", "95th percentile"]
            table(header, speed(api, histories, given.passages))


if __name__ == "__main__":
    main()
