"""Turns the raw figures into Markdown."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from statistics import mean, median

from histories import Json
from report import p95, table_lines

_MB = 10**6


def suites(figures: Json) -> list[str]:
    return list(figures["suites"])


def values(row: Json, field: str, **where: str) -> list[float]:
    return [
        question[field]
        for question in row["questions"]
        if field in question and where.items() <= question.items()
    ]


def markdown(figures: Json) -> str:
    return "\n\n".join(_sections(figures)) + "\n"


def _sections(figures: Json) -> Iterator[str]:
    rows = figures["rows"]
    yield "# afterword and its peers"
    yield f"Written by `scripts/compare.py` on {figures['machine']}."
    yield _table(
        ["Suite", "Histories", "Turns", "Questions"],
        ([name, *(f"{n:,}" for n in size.values())] for name, size in figures["suites"].items()),
    )
    yield "## Evidence recall@10"
    yield "In the first ten results. Two pieces of one turn take two places."
    yield _by_suite(figures, "recall", _share)
    yield "In the first ten different turns, where further results make up for such pieces."
    yield _by_suite(figures, "distinct_recall", _share)
    yield from _by_kind(figures, "recall")
    if any(values(row, "correct") for row in rows.values()):
        yield "## Answer accuracy"
        yield "Read by {reader} and judged by {judge}.".format(**figures["examiners"])
        yield _by_suite(figures, "correct", _share)
        yield from _by_kind(figures, "correct")
    yield "## Tokens returned"
    yield "The mean for a question, at four bytes a token."
    yield _by_suite(figures, "tokens", lambda counts: f"{mean(counts):,.0f}")
    yield "## Latency of a query"
    yield "Median / 95th percentile, in ms."
    yield _by_suite(figures, "ms", lambda times: f"{_round(median(times))} / {_round(p95(times))}")
    yield "## Ingest"
    yield (
        "Turns a second until they can be found by meaning. "
        "In brackets, until background work is done too."
    )
    yield _table(
        ["System", *suites(figures)],
        ([n, *(_rate(row["ingest"][s]) for s in suites(figures))] for n, row in rows.items()),
    )
    yield "## One sentence, memory and disk"
    yield _table(
        ["System", "Storing a sentence, median ms", "Memory, MB", "Disk, MB", "Version"],
        (
            [
                name,
                _round(median(row["remember_ms"])),
                *(f"{row[field] / _MB:,.0f}" for field in ("memory_bytes", "disk_bytes")),
                row["version"],
            ]
            for name, row in rows.items()
        ),
    )


def _by_suite(figures: Json, field: str, show: Callable[[list[float]], str]) -> str:
    def cells(row: Json) -> Iterator[str]:
        for suite in suites(figures):
            yield show(measured) if (measured := values(row, field, suite=suite)) else ""

    lines = ([name, *cells(row)] for name, row in figures["rows"].items())
    return _table(["System", *suites(figures)], lines)


def _by_kind(figures: Json, field: str) -> Iterator[str]:
    rows = {name: row for name, row in figures["rows"].items() if values(row, field)}
    asked = [
        question for row in rows.values() for question in row["questions"] if field in question
    ]
    for suite in suites(figures):
        lines = []
        for kind in sorted({question["kind"] for question in asked if question["suite"] == suite}):
            scores = [values(row, field, suite=suite, kind=kind) for row in rows.values()]
            lines.append([kind, str(len(scores[0])), *map(_share, scores)])
        if lines:
            yield f"### {suite}"
            yield _table(["Kind", "Questions", *rows], lines)


def _share(scores: list[float]) -> str:
    return f"{mean(scores):.3f}"


def _rate(sample: Json) -> str:
    turns, seconds, more = sample["turns"], sample["seconds"], sample["background_seconds"]
    return _round(turns / seconds) + (f" ({_round(turns / (seconds + more))})" if more else "")


def _round(number: float) -> str:
    return f"{number:,.{0 if number >= 100 else 1}f}"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(table_lines(header, rows))
