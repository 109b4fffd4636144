"""Reads LongMemEval's file (Wu et al., ICLR 2025), where each question has its own history."""

import json
import sys
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from histories import History, Json


def read_longmemeval(path: Path) -> list[History]:
    try:
        histories = [_history(path.stem, entry) for entry in json.loads(path.read_bytes())]
    except (KeyError, TypeError, ValueError) as error:
        sys.exit(f"{path} is not in LongMemEval's format: {error!r}")
    return histories or sys.exit(f"{path} holds no question.")


def _history(suite: str, entry: Json) -> History:
    # The oracle file's sessions are not in order.
    dated = zip(map(_time, entry["haystack_dates"]), entry["haystack_sessions"], strict=True)
    turns, evidence = [], []
    # Sessions are numbered, since their own ids say which of them hold the answer.
    for session, (start, messages) in enumerate(sorted(dated, key=lambda pair: pair[0])):
        for number, exchange in enumerate(_exchanges(messages)):
            turn = {
                "id": f"s{session}-t{number}",
                "session": f"s{session}",
                "at": (start + timedelta(seconds=number)).isoformat(),
            }
            for role in ("user", "assistant"):
                turn[role] = "\n\n".join(m["content"] for m in exchange if m["role"] == role)
            turns.append(turn)
            if any(message.get("has_answer") for message in exchange):
                evidence.append(turn["id"])
    is_unanswerable = entry["question_id"].endswith("_abs")
    question = {
        "id": entry["question_id"],
        "kind": "abstention" if is_unanswerable else entry["question_type"],
        "question": entry["question"],
        "asked_at": entry["question_date"],
        "answer": str(entry["answer"]),
        "evidence": [] if is_unanswerable else evidence,
    }
    return History(suite, f"{suite}-{entry['question_id']}", turns, [question])


def _exchanges(messages: list[Json]) -> Iterator[list[Json]]:
    """Group the messages into turns: a user's message with the replies to it."""
    exchange: list[Json] = []
    for message in (message for message in messages if message["content"].strip()):
        if exchange and message["role"] == "user":
            yield exchange
            exchange = []
        exchange.append(message)
    if exchange:
        yield exchange


def _time(text: str) -> datetime:
    """Parse a time such as `2023/05/20 (Sat) 02:21`."""
    day, _, clock = text.split()
    return datetime.strptime(f"{day} {clock}", "%Y/%m/%d %H:%M").replace(tzinfo=UTC)
