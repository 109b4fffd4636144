"""An import's plan, progress and result, as a person reads them."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, tzinfo

import typer

from afterword.cli.common import Reply, count

_FAULTS_SHOWN = 20


def amount(sources: list[Reply]) -> str:
    totals = {noun: sum(source[f"{noun}s"] for source in sources) for noun in ("turn", "note")}
    return " and ".join(count(n, noun) for noun, n in totals.items() if n) or "0 turns"


def planned(plan: Reply, zone: tzinfo) -> str:
    from rich.filesize import decimal

    lines = []
    for own in plan["sources"]:
        days = [
            datetime.fromtimestamp(own[end], zone).date() for end in ("first", "last") if own[end]
        ]
        lines.append(
            f"{own['source']}: {count(own['files'], 'file')}, {decimal(own['bytes'])}, about "
            f"{amount([own])}{', {} to {}'.format(*days) if days else ''}"
        )
    if not lines:
        return "Nothing was found to import."
    return "\n".join([*lines, *_left_out(plan), "It costs nothing: no paid model is configured."])


def _left_out(reply: Reply) -> list[str]:
    return [f"Left out, {reason}: {number:,}" for reason, number in reply["left_out"].items()]


def faults(reply: Reply) -> str:
    lines = [f"{name}: {reason}" for name, reason in reply["faults"].items()]
    if lines[_FAULTS_SHOWN:]:
        lines[_FAULTS_SHOWN:] = [f"And {len(lines) - _FAULTS_SHOWN} more; --json lists all."]
    return "".join(f"\n{line}" for line in lines)


def imported(reply: Reply) -> str:
    notes = reply["notes"]
    lines = [
        f"Turns: {reply['stored']:,} stored, {reply['updated']:,} updated, "
        f"{reply['duplicates']:,} there already."
    ]
    if notes:
        lines.append(
            f"Notes: {notes['created']:,} stored, {notes['updated']:,} updated, "
            f"{notes['unchanged']:,} there already."
        )
    if reply["stored"] or notes["created"]:
        lines.append("All is found by its words now, and by its meaning as the worker embeds it.")
    return "\n".join(lines + _left_out(reply)) + faults(reply)


@contextmanager
def progress(total: int) -> Iterator[Callable[[int], object]]:
    """A bar on a terminal, and elsewhere a line for each tenth."""
    from rich.console import Console
    from rich.progress import Progress

    with Progress(
        console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    ) as bar:
        bar.add_task("Importing", total=total or 1)
        [task] = bar.tasks
        began = time.monotonic()

        def advance(size: int) -> None:
            before = task.percentage // 10
            bar.advance(task.id, size)
            if bar.disable and task.percentage // 10 > before and time.monotonic() > began + 1:
                typer.echo(f"Importing: {task.percentage:.0f}%", err=True)

        yield advance
