"""Measures one system's writes, queries, memory and disk."""

import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from afterword.recall.budget import tokens
from comparison.systems import Store, System
from footprint import memory_bytes
from histories import History, Json, evidence_recall
from peers.child import Hit, text_of

RESULTS = 10
# When several results are pieces of one turn, this many are searched for ten different turns.
_WIDER = 40
_NOTES = 50
# Each query shares no word with any sentence.
_PARAPHRASES = {
    "car trouble": "My automobile broke down on the motorway yesterday.",
    "unpaid bill": "The invoice from the plumber is three weeks overdue.",
    "sick puppy": "Our dog has been vomiting and must see the vet.",
    "homemade loaf": "We baked sourdough bread in the kitchen on Sunday.",
    "stormy weather": "Thunder and heavy rain are forecast for the evening.",
}


def check_embedder(name: str, system: System, options: Json) -> None:
    """Exit unless the system searches by meaning.

    Without its model, a system may silently fall back to hashes or keywords.
    """
    if not system.embeds:
        return
    with system.empty("paraphrases", options) as store:
        store.add([_turn(f"p{n}", text) for n, text in enumerate(_PARAPHRASES.values())])
        store.settle()
        missed = [
            query
            for query, sentence in _PARAPHRASES.items()
            if not any(sentence in hit.text for hit in store.search(query, RESULTS)[1][:1])
        ]
    # By chance, fewer than one system in a hundred would get all but one.
    if len(missed) > 1:
        sys.exit(f"{name} does not search by meaning: it missed {missed}")


def measure_writes(system: System, histories: Sequence[History], options: Json, turns: int) -> Json:
    """Time storing the start of each suite's first history, and then single sentences."""
    firsts: dict[str, History] = {}
    for history in histories:
        firsts.setdefault(history.suite, history)
    ingest, remember_ms = {}, []
    for suite, history in firsts.items():
        sample = history.turns[:turns]
        with system.empty(f"sample-{suite}", options) as store:
            store.remember("The first write makes the files and loads the model.")
            store.settle()
            ingest[suite] = {
                "turns": len(sample),
                "tokens": sum(tokens(text_of(turn)) for turn in sample),
                "seconds": store.add(sample),
                "background_seconds": store.settle(),
            }
            if len(ingest) == len(firsts):
                note = "The service on port {} must be restarted after a deploy."
                remember_ms = [1000 * store.remember(note.format(8000 + n)) for n in range(_NOTES)]
    return {"ingest": ingest, "remember_ms": remember_ms}


def measure_queries(
    system: System, histories: Sequence[History], options: Json
) -> tuple[Json, list[list[Hit]]]:
    """Ask every question, and return the figures and each question's results."""
    asked, results, memory = [], [], []
    for history in histories:
        with system.opened(history, options) as store:
            store.search("The first query loads what is not loaded.", RESULTS)
            timed = [store.search(question["question"], RESULTS) for question in history.questions]
            memory.append(memory_bytes(store.processes()))
            for question, (seconds, hits) in zip(history.questions, timed, strict=True):
                results.append(hits)
                asked.append(
                    {
                        "suite": history.suite,
                        "history": history.user,
                        "kind": question.get("kind", "any"),
                        "ms": round(1000 * seconds, 3),
                        "tokens": sum(tokens(hit.text) for hit in hits),
                    }
                    | _recalls(store, question, hits)
                )
    return {"questions": asked, "memory_bytes": max(memory)}, results


def disk_bytes(folders: Iterable[Path]) -> int:
    """Return the folders' size in allocated blocks, as `du` counts it."""
    total = 0
    for folder in folders:
        for path in folder.rglob("*"):
            with suppress(FileNotFoundError):
                total += 512 * path.lstat().st_blocks
    return total


def _recalls(store: Store, question: Json, hits: list[Hit]) -> Json:
    if not question["evidence"]:
        return {}
    found = distinct = _turn_ids(hits)
    if len(set(found)) < min(len(found), RESULTS):
        wider = _turn_ids(store.search(question["question"], _WIDER)[1])
        distinct = list(dict.fromkeys(found + wider))[:RESULTS]
    return {
        "recall": evidence_recall(question, found),
        "distinct_recall": evidence_recall(question, distinct),
    }


def _turn_ids(hits: Iterable[Hit]) -> list[str]:
    return [turn_id for hit in hits for turn_id in hit.turn_ids]


def _turn(name: str, text: str) -> Json:
    return {"id": name, "session": name, "at": "2024-01-01T00:00Z", "user": text, "assistant": ""}
