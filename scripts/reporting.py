"""Times and tables, as the benchmarks print them."""

import statistics
from collections.abc import Iterable, Iterator, Sequence

import numpy as np


def slow(milliseconds: Sequence[float]) -> float:
    """The 95th percentile."""
    return float(np.percentile(milliseconds, 95))


def spread(milliseconds: Sequence[float]) -> list[str]:
    return [f"{statistics.median(milliseconds):.1f}", f"{slow(milliseconds):.1f}"]


def table_lines(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    """In Markdown."""
    yield f"| {' | '.join(header)} |"
    yield f"|{'---|' * len(header)}"
    yield from (f"| {' | '.join(row)} |" for row in rows)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Prints each row as soon as it is measured."""
    print()
    for line in table_lines(header, rows):
        print(line, flush=True)
