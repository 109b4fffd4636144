"""An import's plan, progress and result, as a person reads them."""

import math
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
    return "\n".join([*lines, *_left_out(plan), *_cost(plan)])


def _cost(plan: Reply) -> list[str]:
    providers, calls, lines = plan.get("providers", {}), plan["paid_calls"], []
    if llm := providers.get("llm"):
        lines.append(
            f"It costs about {count(calls, 'call')} to the LLM ({llm}), and a few more to judge "
            "what conflicts. Turns that it has read before cost none."
        )
        if calls > (cap := providers["daily_calls"]) > 0:
            lines.append(f"At {cap:,} a day, that takes {math.ceil(calls / cap):,} days.")
    if embedder := providers.get("embedder"):
        lines.append(f"All of the text is sent to the embedder ({embedder}), which has no cap.")
    return lines or ["It costs nothing: no paid model is configured."]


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
