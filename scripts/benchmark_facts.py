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
from reporting import table
from serving import Api, served

_LABELLED = Path(__file__).with_name("labelled")
_KINDS = ("fact", "preference", "happening")


class Found(NamedTuple):
    kind: str
    turn: int
    text: str
    closed_by: int | None = None
    on: str | None = None
    role: str = "user"


def extracted(api: Api, user: str) -> Iterator[Found]:
    def turn_of(memory_id: str) -> int:
        [memory] = api.post("/api/fetch", user_id=user, ids=[memory_id])["results"]
        return int(memory["turn_id"])

    listed = api.post("/api/search/advanced", user_id=user, kinds=["episode"], limit=1000)
    turns = api.post("/api/fetch", user_id=user, ids=[own["id"] for own in listed["results"]])
    for number in {n for turn in turns["results"] for n in turn.get("derived_ids", [])}:
        [own] = api.post("/api/fetch", user_id=user, ids=[number])["results"]
        closed_by = turn_of(own["superseded_by"]) if own.get("superseded_by") else None
        if own["kind"] == "timeline":
            yield Found("happening", int(own["turn_id"]), own["text"], on=own["at"][:10])
        elif own["kind"] == "fact" or own["type"] == "user":
            kind = "fact" if own["kind"] == "fact" else "preference"
            yield Found(
                kind, int(own["turn_id"]), own["text"], closed_by, role=own.get("role", "user")
            )


def score(labels: Sequence[Json], found: Iterable[Found], notes: list[str]) -> Counter[str]:
    """A label is matched once, so a second statement of it counts as wrong."""
    counts = Counter(f"{label['kind']} labelled" for label in labels)
    counts["closing labelled"] = sum("closed_by" in label for label in labels)
    free = list(labels)
    for own in sorted(found, key=lambda own: len(own.text)):
        label = next((label for label in free if _states(own, label)), None)
        counts[f"{own.kind} found"] += 1
        counts["closing found"] += own.closed_by is not None
        if label is None:
            notes.append(f"wrong {own.kind}: {own.text}")
            continue
        free.remove(label)
        counts[f"{own.kind} right"] += 1
        if own.closed_by != label.get("closed_by"):
            notes.append(f"{'left open' if own.closed_by is None else 'closed'}: {own.text}")
        elif own.closed_by is not None:
            counts["closing right"] += 1
    notes += [f"missed {label['kind']}: {label['quote']}" for label in free]
    return counts


def _states(own: Found, label: Json) -> bool:
    same = (own.kind, own.turn, own.on) == (label["kind"], label["turn"], label.get("on"))
    same = same and own.role == label["role"]
    return same and all(key.lower() in own.text.lower() for key in label["key"])


def rows(name: str, counts: Counter[str]) -> Iterator[list[str]]:
    for kind in (*_KINDS, "closing"):
        labelled, found, right = (counts[f"{kind} {own}"] for own in ("labelled", "found", "right"))
        shares = (f"{right / total:.2f}" if total else "" for total in (found, labelled))
        yield [name, kind, str(labelled), str(found), *shares]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, default=sorted(_LABELLED.glob("*.jsonl")))
    parser.add_argument("--errors", action="store_true", help="print each; never for held-out data")
    given = parser.parse_args()
    results, notes = list[list[str]](), list[str]()
    with served(None, "llm_", timezone="UTC") as api:
        for path in given.files:
            counts = Counter[str]()
            for line in path.read_text(encoding="utf-8").splitlines():
                talk = json.loads(line)
                user = f"{path.stem}-{talk['name']}"
                turns = [
                    turn | {"id": str(n), "session": "s"} for n, turn in enumerate(talk["turns"])
                ]
                api.ingest(user, turns)
                api.wait_for_worker(user)
                counts += score(talk["labels"], extracted(api, user), notes)
            results += rows(path.stem, counts)
    if given.errors:
        print("\n".join(notes))
    table(["Set", "Kind", "Labelled", "Found", "Precision", "Recall"], results)


if __name__ == "__main__":
    main()
