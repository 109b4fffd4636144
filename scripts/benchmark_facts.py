"""Measures extraction on labelled conversations, through the HTTP API.

A file holds one conversation a line. A label's `key` lists what a right statement must contain,
`closed_by` is the turn that makes it untrue, and `on` is a happening's day:

    {"name", "turns": [{"at", "user", "assistant"}],
     "labels": [{"kind", "turn", "role", "quote", "key", "closed_by", "on"}]}
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from histories import Json
from live_server import Api, served
from report import table

_LABELLED = Path(__file__).with_name("labelled")
_KINDS = ("fact", "preference", "happening")


class Statement(NamedTuple):
    kind: str
    turn: int
    text: str
    closed_by: int | None = None
    on: str | None = None
    role: str = "user"


def extracted(api: Api, user: str) -> Iterator[Statement]:
    def turn_of(memory_id: str) -> int:
        [memory] = api.post("/api/fetch", user_id=user, ids=[memory_id])["results"]
        return int(memory["turn_id"])

    listed = api.post("/api/search/advanced", user_id=user, kinds=["episode"], limit=1000)
    turns = api.post("/api/fetch", user_id=user, ids=[result["id"] for result in listed["results"]])
    for derived_id in {n for turn in turns["results"] for n in turn.get("derived_ids", [])}:
        [derived] = api.post("/api/fetch", user_id=user, ids=[derived_id])["results"]
        closed_by = turn_of(derived["superseded_by"]) if derived.get("superseded_by") else None
        if derived["kind"] == "timeline":
            yield Statement(
                "happening", int(derived["turn_id"]), derived["text"], on=derived["at"][:10]
            )
        elif derived["kind"] == "fact" or derived["type"] == "user":
            kind = "fact" if derived["kind"] == "fact" else "preference"
            yield Statement(
                kind,
                int(derived["turn_id"]),
                derived["text"],
                closed_by,
                role=derived.get("role", "user"),
            )


def score(labels: Sequence[Json], found: Iterable[Statement], notes: list[str]) -> Counter[str]:
    """Count labelled, found and right statements. A second match of a label counts as wrong."""
    counts = Counter(f"{label['kind']} labelled" for label in labels)
    counts["closing labelled"] = sum("closed_by" in label for label in labels)
    free = list(labels)
    for statement in sorted(found, key=lambda statement: len(statement.text)):
        label = next((label for label in free if _matches(statement, label)), None)
        counts[f"{statement.kind} found"] += 1
        counts["closing found"] += statement.closed_by is not None
        if label is None:
            notes.append(f"wrong {statement.kind}: {statement.text}")
            continue
        free.remove(label)
        counts[f"{statement.kind} right"] += 1
        if statement.closed_by != label.get("closed_by"):
            notes.append(
                f"{'left open' if statement.closed_by is None else 'closed'}: {statement.text}"
            )
        elif statement.closed_by is not None:
            counts["closing right"] += 1
    notes += [f"missed {label['kind']}: {label['quote']}" for label in free]
    return counts


def _matches(statement: Statement, label: Json) -> bool:
    same = (statement.kind, statement.turn, statement.on) == (
        label["kind"],
        label["turn"],
        label.get("on"),
    )
    same = same and statement.role == label["role"]
    return same and all(key.lower() in statement.text.lower() for key in label["key"])


def rows(name: str, counts: Counter[str]) -> Iterator[list[str]]:
    for kind in (*_KINDS, "closing"):
        labelled, found, right = (
            counts[f"{kind} {count}"] for count in ("labelled", "found", "right")
        )
        shares = (f"{right / total:.2f}" if total else "" for total in (found, labelled))
        yield [name, kind, str(labelled), str(found), *shares]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, default=sorted(_LABELLED.glob("*.jsonl")))
    parser.add_argument("--errors", action="store_true", help="print each; never for held-out data")
    parser.add_argument("--working", action="store_true", help="give each turn a tool call")
    parser.add_argument("--replies", action="store_true", help="score the assistant's facts too")
    args = parser.parse_args()
    results, notes = list[list[str]](), list[str]()
    commands = ["git status"] if args.working else []
    roles = ("user", "assistant") if args.replies else ("user",)
    with served(None, "llm_", timezone="UTC") as api:
        for path in args.files:
            counts = Counter[str]()
            for line in path.read_text(encoding="utf-8").splitlines():
                conversation = json.loads(line)
                user = f"{path.stem}-{conversation['name']}"
                turns = [
                    turn | {"id": str(n), "session": "s", "commands": commands}
                    for n, turn in enumerate(conversation["turns"])
                ]
                api.ingest(user, turns)
                api.wait_for_worker(user)
                labels = [label for label in conversation["labels"] if label["role"] in roles]
                found = [told for told in extracted(api, user) if told.role in roles]
                counts += score(labels, found, notes)
            results += rows(path.stem, counts)
    if args.errors:
        print("\n".join(notes))
    table(["Set", "Kind", "Labelled", "Found", "Precision", "Recall"], results)


if __name__ == "__main__":
    main()
