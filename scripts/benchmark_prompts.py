"""Measures how often the prompt hook adds memories, and how often those hold the evidence."""

import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path

from histories import History, Json, arguments, by_suite, read_histories, strangers
from live_server import Api, served
from report import table

_ROUTINE = Path(__file__).with_name("routine_prompts.txt")
_SESSION = "routine-prompts"


def offered(api: Api, history: History, prompt: str) -> list[Json]:
    results: list[Json] = api.post("/api/recall/prompt", user_id=history.user, prompt=prompt)[
        "results"
    ]
    return results


def offered_when_repeated(api: Api, history: History, prompts: Sequence[str]) -> list[bool]:
    """Try the worst case: the store already has each prompt, and an answer that repeats it."""
    turns = [{"user": prompt, "assistant": f"Done, as requested: {prompt}"} for prompt in prompts]
    where = {"user_id": history.user, "session_id": _SESSION}
    api.post("/ingest", turns=turns, include_forgotten=True, **where)
    try:
        api.wait_for_worker(history.user)
        return [bool(offered(api, history, prompt)) for prompt in prompts]
    finally:
        api.post("/forget/session", **where)


def row(api: Api, suite: Sequence[History], prompts: Sequence[str]) -> list[str]:
    routine, repeated, others, answerable, right = [], [], [], [], []
    for history in suite:
        routine += [bool(offered(api, history, prompt)) for prompt in prompts]
        repeated += offered_when_repeated(api, history, prompts)
        others += [bool(offered(api, history, q["question"])) for q in strangers(history, suite)]
        for question in history.questions:
            turn_ids = {result["turn_id"] for result in offered(api, history, question["question"])}
            answerable.append(bool(turn_ids))
            if turn_ids:
                right.append(bool(turn_ids & set(question["evidence"])))
    return [_share(outcomes) for outcomes in (routine, repeated, others, answerable, right)]


def _share(outcomes: Iterable[bool]) -> str:
    return f"{statistics.mean(list(outcomes) or [0]):.1%}"


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--routine", type=Path, default=_ROUTINE, help="one prompt a line")
    args = parser.parse_args()
    prompts = [line for line in args.routine.read_text(encoding="utf-8").splitlines() if line]
    histories = read_histories(args.folder)
    with served(args.home) as api:
        api.load(histories)
        table(
            [
                "Suite",
                "Routine",
                "Said before",
                "Others' questions",
                "Own questions",
                "With evidence",
            ],
            ([name, *row(api, suite, prompts)] for name, suite in by_suite(histories).items()),
        )


if __name__ == "__main__":
    main()
