"""Runs afterword and its peers on the same histories, and writes tables, figures and a plot.

    uv run --group benchmark scripts/compare.py FOLDER

With --answers, COMPARE_READER_URL, COMPARE_READER_MODEL and COMPARE_READER_KEY name an
OpenAI-compatible reader. COMPARE_JUDGE_URL, _MODEL and _KEY name a judge, if it is another.
"""

import argparse
import json
import os
import platform
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import groupby
from pathlib import Path

import psutil

from afterword.config.settings import load_settings
from comparison import measurements
from comparison.afterword_driver import running_afterword
from comparison.answers import examiners
from comparison.longmemeval import read_longmemeval
from comparison.peer_driver import running_peer
from comparison.plot import draw
from comparison.systems import ROWS, Peer, System
from comparison.tables import markdown
from histories import History, Json, read_histories
from peers.child import Hit


def measure(
    peer: Peer | None, names: list[str], histories: Sequence[History], args: argparse.Namespace
) -> Iterator[tuple[str, Json, list[list[Hit]]]]:
    """Yield one system's rows. They share a store, and the write figures of the first row."""

    def running(home: Path) -> AbstractContextManager[System]:
        return running_peer(peer, args.work) if peer else running_afterword(home)

    first = ROWS[names[0]].options
    with tempfile.TemporaryDirectory() as scratch, running(Path(scratch).resolve()) as system:
        measurements.check_embedder(names[0], system, first)
        if not args.load_only:
            print(f"{names[0]}: writing", file=sys.stderr, flush=True)
            shared = measurements.measure_writes(system, histories, first, args.sample)
    with running(args.home or args.work / "stores/afterword") as system:
        system.load(histories)
        if args.load_only:
            return
        shared["version"] = system.version
        shared["disk_bytes"] = measurements.disk_bytes(system.folders(histories))
        for name in names:
            print(f"{name}: asking", file=sys.stderr, flush=True)
            asked, results = measurements.measure_queries(system, histories, ROWS[name].options)
            yield name, shared | asked, results


def read_suites(sources: Sequence[Path], most: int | None) -> dict[str, list[History]]:
    suites: dict[str, list[History]] = {}
    for source in sources:
        histories = read_longmemeval(source) if source.is_file() else read_histories(source)
        for suite in dict.fromkeys(history.suite for history in histories):
            if suite in suites:
                sys.exit(f"Two suites are named {suite}.")
            suites[suite] = [history for history in histories if history.suite == suite][:most]
    return suites


def first_figures(suites: dict[str, list[History]], kept: Path | None) -> Json:
    gigabytes = psutil.virtual_memory().total / 2**30
    figures: Json = {
        "machine": (
            f"{platform.system()} on {platform.machine()}, {os.cpu_count()} cores, "
            f"{gigabytes:.0f} GB, Python {platform.python_version()}"
        ),
        "suites": {
            suite: {
                "histories": len(histories),
                "turns": sum(len(history.turns) for history in histories),
                "questions": sum(len(history.questions) for history in histories),
            }
            for suite, histories in suites.items()
        },
    }
    if kept and kept.exists():
        earlier: Json = json.loads(kept.read_bytes())
        if any(earlier[name] != value for name, value in figures.items()):
            sys.exit(f"{kept} is of other histories or another machine; leave out --keep.")
        return earlier
    return figures | {"rows": {}}


def write(figures: Json, out: Path) -> None:
    rows = figures["rows"] = {n: figures["rows"][n] for n in ROWS if n in figures["rows"]}
    out.mkdir(parents=True, exist_ok=True)
    (out / "comparison.json").write_text(json.dumps(figures) + "\n")
    (out / "comparison.md").write_text(markdown(figures), "utf-8")
    for name, row in rows.items():
        # These lines are in the format that LongMemEval's evaluate_qa.py reads.
        if lines := [
            json.dumps({"question_id": question["id"], "hypothesis": question["reply"]}) + "\n"
            for question in row["questions"]
            if question.get("id")
        ]:
            (out / f"{name}.jsonl").write_text("".join(lines))


def arguments() -> argparse.ArgumentParser:
    def folder(text: str) -> Path:
        return Path(text).resolve()

    def count(text: str) -> int:
        if int(text) < 1:
            raise ValueError(text)
        return int(text)

    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("sources", nargs="+", type=Path, help="folders of suites, or LongMemEval's JSON files")
    add(
        "--work",
        type=folder,
        default=load_settings().cache / "compare",
        help="keeps environments and stores, to load each history once (default: %(default)s)",
    )
    add("--home", type=folder, help="afterword's store, if it is not to be in WORK")
    add("--out", type=folder, help="for the tables, figures and plot (default: WORK/results)")
    add("--systems", nargs="+", choices=ROWS, default=list(ROWS), help="only these rows")
    add("--keep", action="store_true", help="keep the other rows that OUT holds")
    add("--histories", type=count, metavar="N", help="only the first N of each suite")
    add("--sample", type=count, default=40, help="turns a suite for the ingest rate (default: 40)")
    add("--load-only", action="store_true", help="fill the stores, and measure nothing")
    add("--answers", action="store_true", help="also measure answer accuracy")
    return parser


def main(words: Sequence[str] | None = None) -> None:
    args = arguments().parse_args(words)
    out = args.out or args.work / "results"
    suites = read_suites(args.sources, args.histories)
    histories = [history for suite in suites.values() for history in suite]
    figures = first_figures(suites, out / "comparison.json" if args.keep else None)
    if llms := examiners(histories) if args.answers else None:
        figures["examiners"] = {"reader": llms.reader.model, "judge": llms.judge.model}
    chosen = [name for name in ROWS if name in args.systems]
    for peer, names in groupby(chosen, key=lambda name: ROWS[name].peer):
        for name, row, results in measure(peer, list(names), histories, args):
            if llms:
                answers = llms.examine(histories, results)
                for question, answer in zip(row["questions"], answers, strict=True):
                    question.update(answer)
            figures["rows"][name] = row
            # The figures are written after each row, so that --keep can resume a failed run.
            write(figures, out)
    if not args.load_only:
        draw(figures, out / "comparison.svg")
        print(markdown(figures))
        print(f"Written to {out}", file=sys.stderr)


if __name__ == "__main__":
    main()
