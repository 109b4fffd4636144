"""Measures redaction both ways: the secrets that it removes, and the plain text that it takes."""

import argparse
import json
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from afterword.importing.transcripts import transcript
from afterword.text.redaction import redact, redact_surely
from afterword.text.secrets.search import find_secrets
from afterword_hooks.transcripts.web import PAGE_CHARS
from report import table

_SETS = Path(__file__).parent / "labelled" / "secrets"
# A secret counts as removed only if no fragment of this length is left of it.
_FRAGMENT_CHARS = 6
_CONTEXT_CHARS = 50


def cases(name: str) -> list[dict[str, str]]:
    """A case's `value` stands apart from its `text`, so that no scanner takes it for a leak."""
    lines = (_SETS / f"{name}.jsonl").read_text("utf-8").splitlines()
    return [json.loads(line) for line in lines]


def is_removed(case: dict[str, str], rules: Callable[[str], str]) -> bool:
    text, value = case["text"], case["value"]
    kept = rules(text.replace("@@", value, 1))
    starts = range(max(1, len(value) - _FRAGMENT_CHARS + 1))
    fragments = (value[start : start + _FRAGMENT_CHARS] for start in starts)
    return not any(fragment in kept and fragment not in text for fragment in fragments)


def sent_texts(path: Path) -> Iterator[str]:
    """Yields the texts that an import of the transcript would send, which the server redacts."""
    if not (conversation := transcript(path)):
        return
    with conversation.open(0) as opened:
        for stretch in opened.stretches:
            if not stretch.unwanted:
                turn = opened.reader.payload(stretch)
                yield from (part["text"] for part in turn["parts"])
                yield from turn["files"]
                for page in turn["pages"]:
                    yield from (page["url"], page["text"][:PAGE_CHARS])


def made_up_rows() -> Iterator[list[str]]:
    for name in ("tuning", "held_out", "independent"):
        secrets = cases(name)
        counts = (
            sum(is_removed(case, rules) for case in secrets) for rules in (redact, redact_surely)
        )
        yield [name, str(len(secrets)), *map(str, counts)]
    texts = [case["text"] for case in cases("plain")]
    counts = (sum(rules(text) != text for text in texts) for rules in (redact, redact_surely))
    yield ["plain", str(len(texts)), *map(str, counts)]


def history_row(folder: Path, contexts: list[str]) -> list[str]:
    """Adds each distinct value that is removed to `contexts`, with the text around it."""
    started = time.process_time()
    texts = [text for path in sorted(folder.rglob("*.jsonl")) for text in sent_texts(path)]
    read = time.process_time()
    changed = dict.fromkeys(text for text in texts if redact(text) != text)
    ratio = (time.process_time() - read) / (read - started)
    removed: dict[str, str] = {}
    sure = set()
    for text in changed:
        for start, end, is_sure in find_secrets(text):
            value = text[start:end]
            around = f"{text[max(0, start - _CONTEXT_CHARS) : start]}«{value[:_CONTEXT_CHARS]}»"
            removed.setdefault(value, around)
            if is_sure:
                sure.add(value)
    contexts += (
        f"{folder.name}{', surely' * (value in sure)}: {around!r}"
        for value, around in removed.items()
    )
    megabytes = sum(map(len, texts)) / 10**6
    return [folder.name, f"{megabytes:.1f}", str(len(removed)), str(len(sure)), f"{ratio:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="*", help="each holds a history's transcripts")
    parser.add_argument("--show", action="store_true", help="print what is removed, to label it")
    arguments = parser.parse_args()
    if missing := [folder for folder in arguments.folders if not any(folder.rglob("*.jsonl"))]:
        parser.error(f"{missing[0]} holds no .jsonl transcript")
    table(["Set", "Texts", "Redacted", "By the surest rules"], made_up_rows())
    if arguments.folders:
        contexts: list[str] = []
        table(
            ["History", "MB sent", "Values removed", "Surely", "Time to redact / to read"],
            (history_row(folder, contexts) for folder in arguments.folders),
        )
        if arguments.show:
            print("", *contexts, sep="\n")


if __name__ == "__main__":
    main()
