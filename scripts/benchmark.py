"""Measures recall's quality and speed through the HTTP API, and prints Markdown tables."""

import random
import statistics
import sys
from collections import Counter
from collections.abc import Sequence

import benchmark_speed
from afterword.text.terms import identifier_terms, terms_of, tokens_of
from histories import History, Json, arguments, by_suite, evidence_recall, read_histories, strangers
from live_server import Api, served
from report import table

_EXACT_QUERIES = 20


def quality(api: Api, histories: Sequence[History], options: Json) -> list[str]:
    recalls, doubted, strangers_doubted, milliseconds = [], [], [], []
    for history in histories:
        for question in history.questions:
            reply, took = api.timed("/recall", history.user, query=question["question"], **options)
            recalls.append(evidence_recall(question, (r["turn_id"] for r in reply["results"])))
            doubted.append(not reply["confident"])
            milliseconds.append(took)
        for question in strangers(history, histories):
            reply = api.post("/recall", user_id=history.user, query=question["question"], **options)
            strangers_doubted.append(not reply["confident"])
    shares = (
        f"{statistics.mean(doubts):.0%}" if doubts else ""
        for doubts in (doubted, strangers_doubted)
    )
    return [
        str(len(recalls)),
        f"{statistics.mean(recalls):.3f}",
        *shares,
        exact(api, histories, options),
        f"{statistics.median(milliseconds):.0f}",
    ]


def exact(api: Api, histories: Sequence[History], options: Json) -> str:
    """Search for identifiers, paths and error codes that are in one turn, and count top ranks."""
    firsts = []
    for history in histories:
        texts = {turn["id"]: f"{turn['user']}\n{turn['assistant']}" for turn in history.turns}
        holders = Counter(term for text in texts.values() for term in set(terms_of(text)))
        unique = {
            token: turn_id
            for turn_id, text in texts.items()
            for token in tokens_of(text)
            for terms, share in [identifier_terms(token)]
            if share == 1 and holders[terms[0]] == 1
        }
        for token in random.Random(1).sample(sorted(unique), min(len(unique), _EXACT_QUERIES)):
            reply = api.post("/recall", user_id=history.user, query=token, limit=1, **options)
            firsts.append([result["turn_id"] for result in reply["results"]] == [unique[token]])
            if not firsts[-1]:
                print(f"{history.user}: {token} did not come first", file=sys.stderr)
    return f"{sum(firsts)} of {len(firsts)}"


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
    args = parser.parse_args()
    histories = read_histories(args.folder)
    suites = by_suite(histories)
    with served(args.home) as api:
        api.load(histories)
        header = ["Suite", "Recall", "Questions", "Evidence recall@10"]
        table(
            [*header, "Own doubted", "Others' doubted", "Identifier first", "Median ms"],
            (
                [suite, name, *quality(api, suite_histories, settings[name])]
                for name in args.recall
                for suite, suite_histories in suites.items()
            ),
        )
    if args.passages:
        benchmark_speed.measure(args.home, histories, args.passages)


if __name__ == "__main__":
    main()
