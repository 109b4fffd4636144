"""Measures how feedback improves recall, and how a year of fading affects it."""

import asyncio
import statistics
import tempfile
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from afterword.core.times import parse_time
from afterword.recall.budget import tokens
from afterword.recall.fusion import SIGNALS
from histories import History, Json, arguments, by_suite, evidence_recall, read_histories
from live_server import served
from report import table
from store_copies import Copy, Store, opened

# Evidence that is not among this many results gets this rank plus one.
_RANKED = 50
_YEAR = timedelta(days=365)
_SWEEPS = 12
_HALVES = {"with feedback": slice(0, None, 2), "the other": slice(1, None, 2)}
_FEEDBACK = {
    "evidence": "names all the evidence, with the `tracking_id`",
    "seen": "names the evidence among the ten, without it",
    "mixed": "as seen, and calls the first result misleading where it is no evidence",
    "late": "names all the evidence, without it, after every question was asked",
    "blind": "names all the evidence, and no recall came before",
    "lists": "a `tracking_id` alone, where the ten hold evidence",
}
Suites = Mapping[str, Sequence[History]]


class Score(NamedTuple):
    recall: float
    rank: float
    """The mean rank of the evidence turns."""


def today(history: History) -> datetime:
    """Return the time two days after the last turn, when most of the history has faded."""
    return max(parse_time(turn["at"], UTC) for turn in history.turns) + timedelta(days=2)


async def scores(copy: Copy, history: History, later: timedelta = timedelta()) -> list[Score]:
    copy.now, found = today(history) + later, []
    for question in history.questions:
        body = {"user_id": history.user, "query": question["question"], "max_tokens": 10**6}
        reply = await copy.post("/recall", **body, limit=_RANKED)
        turns = [result["turn_id"] for result in reply["results"]]
        ranks = [turns.index(t) + 1 if t in turns else _RANKED + 1 for t in question["evidence"]]
        found.append(Score(evidence_recall(question, turns[:10]), statistics.mean(ranks)))
    return found


async def give_feedback(copy: Copy, history: History, how: str) -> None:
    copy.now = today(history)
    async with copy.resources.database.connection() as db:
        query = "SELECT turn_id, 'e:' || memory_id FROM episodes WHERE user_id = $1"
        ids = {row[0]: row[1] for row in await db.fetch(query, history.user)}

    async def ask(question: Json) -> Json:
        copy.now += timedelta(seconds=1)
        body = {"user_id": history.user, "query": question["question"]}
        return await copy.post("/api/retrieve/tracked", **body)

    for question in history.questions if how == "late" else ():
        await ask(question)
    for question in history.questions[_HALVES["with feedback"]]:
        reply = {} if how in ("late", "blind") else await ask(question)
        for verdict in _verdicts(how, reply, question["evidence"], ids):
            await copy.post("/api/reinforce", user_id=history.user, **verdict)


def _verdicts(how: str, reply: Json, evidence: list[str], ids: Mapping[str, str]) -> list[Json]:
    if not reply:
        return [{"ids": [ids[turn] for turn in evidence], "outcome": "helpful"}]
    tracked = {"tracking_id": reply["tracking_id"], "outcome": "helpful"}
    seen = [result["id"] for result in reply["results"] if result["turn_id"] in evidence]
    if how == "evidence":
        return [tracked | {"ids": [ids[turn] for turn in evidence]}]
    if how == "lists":
        return [tracked] if seen else []
    wrong = [
        result["id"]
        for result in reply["results"][:1]
        if how == "mixed" and result["id"] not in seen
    ]
    named = {"helpful": seen, "misleading": wrong}
    return [
        {"ids": memory_ids, "outcome": outcome}
        for outcome, memory_ids in named.items()
        if memory_ids
    ]


def change(before: Sequence[Score], after: Sequence[Score]) -> list[str]:
    means = [Score(*map(statistics.mean, zip(*run, strict=True))) for run in (before, after)]
    return [
        " → ".join(f"{mean.rank:.1f}" for mean in means),
        " → ".join(f"{mean.recall:.3f}" for mean in means),
    ]


async def learning(store: Store, suites: Suites, hows: Sequence[str]) -> None:
    histories, rows = (
        [history for suite_histories in suites.values() for history in suite_histories],
        [],
    )
    async with store.copy() as copy:
        before = {history.user: await scores(copy, history) for history in histories}
    for how in hows:
        async with store.copy() as copy:
            after = {}
            for history in histories:
                await give_feedback(copy, history, how)
                after[history.user] = await scores(copy, history, timedelta(hours=2))
        for suite, suite_histories in suites.items():
            rows.append([how, suite])
            for half in _HALVES.values():
                both = (
                    [s for h in suite_histories for s in run[h.user][half]]
                    for run in (before, after)
                )
                rows[-1] += change(*both)
    figures = [f"{name}, half {half}" for half in _HALVES for name in ("Rank", "Recall@10")]
    table(["Feedback", "Suite", *figures], rows)


async def a_year_on(store: Store, suites: Suites) -> None:
    rows = []
    async with store.copy() as copy:
        for suite, suite_histories in suites.items():
            before, after, boards, summaries = [], [], [], 0
            for history in suite_histories:
                before += await scores(copy, history)
                boards.append([await _board_tokens(copy, history)])
                for month in range(_SWEEPS + 1):
                    copy.now = today(history) + _YEAR * month / _SWEEPS
                    await copy.sweep(history.user)
                after += await scores(copy, history, _YEAR)
                boards[-1].append(await _board_tokens(copy, history))
                status = await copy.http.get("/api/status", params={"user_id": history.user})
                summaries += status.json()["memories"]["summary"]
            sizes = " → ".join(
                f"{statistics.mean(token_counts):.0f}" for token_counts in zip(*boards, strict=True)
            )
            shorter = f"{sum(late < early for early, late in boards)} of {len(boards)}"
            rows.append([suite, *change(before, after), sizes, shorter, str(summaries)])
    table(["Suite", "Rank", "Recall@10", "Board's tokens", "Shorter boards", "Summaries"], rows)


async def _board_tokens(copy: Copy, history: History) -> int:
    return tokens((await copy.http.get("/context", params={"user_id": history.user})).text)


async def weights(store: Store, suites: Suites, tried: Sequence[tuple[str, float]]) -> None:
    rows = []
    async with store.copy() as copy:
        for name, weight in tried:
            rows.append([name, f"{weight:g}"])
            with patch.dict(SIGNALS, {name: SIGNALS[name]._replace(weight=weight)}):
                for suite_histories in suites.values():
                    found = [
                        score
                        for history in suite_histories
                        for score in await scores(copy, history)
                    ]
                    rows[-1].append(f"{statistics.mean(score.recall for score in found):.3f}")
    table(["Feature", "Weight", *suites], rows)


def _weight(text: str) -> tuple[str, float]:
    name, _, weight = text.partition("=")
    if name not in SIGNALS:
        raise ValueError(name)
    return name, float(weight)


def main() -> None:
    parser = arguments(__doc__)
    how = "; ".join(f"{name}: {meaning}" for name, meaning in _FEEDBACK.items())
    add: Callable[..., object] = parser.add_argument
    add("--feedback", nargs="*", choices=_FEEDBACK, default=list(_FEEDBACK), help=how)
    add("--weights", nargs="*", type=_weight, default=[], help="such as strength=0.3")
    add("--no-year", action="store_true")
    args = parser.parse_args()
    histories = read_histories(args.folder)
    suites = by_suite(histories)

    async def measure(home: Path) -> None:
        async with opened(home) as store:
            if args.weights:
                await weights(store, suites, args.weights)
            if args.feedback:
                await learning(store, suites, args.feedback)
            if not args.no_year:
                await a_year_on(store, suites)

    with tempfile.TemporaryDirectory() as scratch:
        home = args.home or Path(scratch)
        with served(home, sweep_interval_seconds=0) as api:
            api.load(histories)
        asyncio.run(measure(home))


if __name__ == "__main__":
    main()
