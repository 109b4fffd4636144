"""Formats the benchmarks' latencies and Markdown tables."""

import statistics
from collections.abc import Iterable, Iterator, Sequence

import numpy as np


def p95(milliseconds: Sequence[float]) -> float:
    return float(np.percentile(milliseconds, 95))


def spread(milliseconds: Sequence[float]) -> list[str]:
    return [f"{statistics.median(milliseconds):.1f}", f"{p95(milliseconds):.1f}"]


def table_lines(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    """Yield the lines of a Markdown table."""
    yield f"| {' | '.join(header)} |"
    yield f"|{'---|' * len(header)}"
    yield from (f"| {' | '.join(row)} |" for row in rows)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print a table, each row as soon as it is measured."""
    print()
    for line in table_lines(header, rows):
        print(line, flush=True)
