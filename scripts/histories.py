"""Reads the benchmarks' histories: conversations with questions whose evidence turns are known.

A folder holds one subfolder a suite, and each of those one JSON file a history, plain or
gzipped:

    {"turns": [{"id", "session", "at", "user", "assistant"}],
     "questions": [{"kind", "question", "evidence"}]}
"""

import argparse
import gzip
import json
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

Json = dict[str, Any]


class History(NamedTuple):
    suite: str
    user: str
    turns: list[Json]
    questions: list[Json]
    """The questions that have evidence."""

    @property
    def is_answered(self) -> bool:
        return any(turn["assistant"] for turn in self.turns)


def arguments(description: str | None, *, keeps_store: bool = True) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path, help="the folder of suites")
    if keeps_store:
        parser.add_argument("--home", type=Path, help="keep the store here, to embed only once")
    return parser


def read_histories(folder: Path) -> list[History]:
    histories = []
    for path in sorted([*folder.glob("*/*.json.gz"), *folder.glob("*/*.json")]):
        raw = path.read_bytes()
        data = json.loads(gzip.decompress(raw) if path.suffix == ".gz" else raw)
        questions = [question for question in data["questions"] if question["evidence"]]
        user = f"{path.parent.name}-{path.name.removesuffix('.gz').removesuffix('.json')}"
        histories.append(History(path.parent.name, user, data["turns"], questions))
    if not histories:
        sys.exit(f"{folder} holds no SUITE/HISTORY.json or .json.gz file.")
    return histories


def by_suite(histories: Iterable[History]) -> dict[str, list[History]]:
    suites: dict[str, list[History]] = {}
    for history in histories:
        suites.setdefault(history.suite, []).append(history)
    return suites


def strangers(history: History, histories: Sequence[History]) -> list[Json]:
    """Return the next history's questions, which this history should not be able to answer."""
    suite = by_suite(histories)[history.suite]
    other = suite[(suite.index(history) + 1) % len(suite)]
    return [] if other is history else other.questions


def evidence_recall(question: Json, turn_ids: Iterable[str]) -> float:
    evidence = set(question["evidence"])
    return len(evidence.intersection(turn_ids)) / len(evidence)
