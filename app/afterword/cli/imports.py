"""The `import` command, with the text of its plan, its progress and its result."""

import asyncio
import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, tzinfo
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from afterword.cli.distil_notice import offer
from afterword.cli.options import (
    EnvFile,
    Json,
    Reply,
    Since,
    Until,
    User,
    Yes,
    confirm,
    count,
    local_project,
    printable,
    report,
)
from afterword.client.launch import ensure_answering
from afterword.config.settings import Settings, load_settings
from afterword.core.errors import AfterwordError
from afterword.core.times import parse_time
from afterword_hooks import HookError, agents
from afterword_hooks.config import Config
from afterword_hooks.repository import project_names
from afterword_hooks.rules import load_rules
from afterword_hooks.server import Server
from afterword_hooks.shipper import Gate, Shipper

commands = typer.Typer()

# The timeout is long, because the server may be busy with another import.
_TIMEOUT_SECONDS = 60
_FAULTS_SHOWN = 20
_RESUME = "Run the same command to go on from there."


Client = StrEnum("Client", {name: name for name in agents.NAMES})  # type: ignore[misc]


class Paused(AfterwordError):
    """The user has paused capture."""


@commands.command("import")
def import_history(
    paths: Annotated[
        list[Path] | None, Argument(help="Files and folders. Default: every client's history.")
    ] = None,
    clients: Annotated[
        list[Client] | None, Option("--client", case_sensitive=False, help="Only its history.")
    ] = None,
    since: Since = None,
    until: Until = None,
    project: Annotated[
        str | None, Option("--project", "-p", help="Default: each one's own.")
    ] = None,
    headless: Annotated[bool, Option("--include-headless", help="Scripted runs too.")] = False,
    forgotten: Annotated[bool, Option("--include-forgotten", help="Bring those back.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what there is.")] = False,
    yes: Yes = False,
    user: User = None,
    as_json: Json = False,
    env_file: EnvFile = None,
) -> None:
    """Import earlier conversations and notes. What is stored already is not stored again."""
    settings = load_settings(env_file)
    first, last = _moment(since, settings.zone), _moment(until, settings.zone, is_end=True)
    if first and last and last < first:
        raise AfterwordError("--until is before --since.")
    work = PlannedImport(settings, env_file, paths, clients, (first, last), headless=headless)
    plan = work.plan
    if dry_run or work.is_empty:
        report(
            {"plan": plan},
            as_json,
            lambda _: planned(plan, settings.zone) + faults(plan),
        )
        raise typer.Exit(bool(paths and work.is_empty))
    typer.echo(printable(planned(plan, settings.zone)), err=True)
    if not yes:
        if not (since or until) and sys.stdin.isatty():
            work.keep_between(*_ask_for_dates(settings.zone))
        confirm(work.question(), "Nothing was imported.")
    report(work.run(user, project, forgotten=forgotten), as_json, imported)
    if not (yes or as_json or user):
        offer(settings)


class PlannedImport:
    """An import whose sources have been found and read, and of which nothing is sent yet."""

    def __init__(
        self,
        settings: Settings,
        env_file: Path | None = None,
        paths: list[Path] | None = None,
        clients: list[Client] | None = None,
        dates: tuple[float | None, float | None] = (None, None),
        *,
        headless: bool = False,
    ) -> None:
        from afterword.importing.discovery import find
        from afterword.importing.inventory import inventories_of, projects_seen_by_hooks
        from afterword.importing.plan import providers

        self._settings, self._paths, self._clients = settings, paths, clients
        self._config, rules = Config(env_file), load_rules()
        if rules.paused_at(time.time()):
            raise Paused("Capture is paused, so nothing is imported. Run `afterword resume`.")
        seen = projects_seen_by_hooks(self._config)
        self._gate = Gate(rules, seen, headless or settings.headless)
        self._gate.projects.learn([str(Path.cwd()), *rules.ignore])
        self._found = find(paths or [], clients or list(Client))
        with progress("Reading", sum(source.size for source in self._found.sources)) as advance:
            self._inventories = inventories_of(self._found.sources, self._gate, advance)
        self._providers = asyncio.run(providers(settings))
        self.keep_between(*dates)

    @property
    def is_empty(self) -> bool:
        return not self._inventories

    @property
    def is_paid(self) -> bool:
        """Whether a remote model, or the user's own agent, would read what is imported."""
        return bool(self._providers.llm or self._providers.agent or self._providers.embedder)

    def keep_between(self, first: float | None, last: float | None) -> None:
        from afterword.importing.plan import summary

        self._gate.since, self._gate.until = first, last
        totals = summary(self._inventories, first, last, self._providers)
        self.plan: Reply = totals | {"faults": self._found.unread}

    def question(self) -> str:
        calls = f", for about {count(n, 'LLM call')}" if (n := self.plan["paid_calls"]) else ""
        return f"Import {amount(self.plan, self.plan['sources'])}{calls}?"

    def run(
        self, user: str | None = None, project: str | None = None, *, forgotten: bool = False
    ) -> Reply:
        from afterword.importing.upload import Checkpoint, Import

        gate, rules = self._gate, self._gate.rules
        asyncio.run(ensure_answering(self._settings, sys.stderr.write))
        fields = {
            "user_id": user,
            "project": local_project(project),
            "include_forgotten": forgotten,
        }
        here = project_names(Path.cwd()) if self._paths else []
        otherwise = [] if rules.refusal(str(Path.cwd()), here) else here
        shipper = Shipper(Server(self._config, _TIMEOUT_SECONDS), gate, fields, otherwise)
        selection = (self._paths, self._clients, fields, gate.since, gate.until, gate.headless_too)
        checkpoint = Checkpoint(self._config.state, *selection, vars(rules), self._settings.url)
        left = [source for source in self._found.sources if not checkpoint.is_done(source)]
        if checkpoint:
            typer.echo("Going on from where the last import stopped.", err=True)
        try:
            with progress("Importing", sum(source.size for source in left)) as advance:
                run = Import(shipper, checkpoint, advance)
                run.run(left)
        except KeyboardInterrupt:
            typer.echo(f"Stopped. What was imported stays. {_RESUME}", err=True)
            raise typer.Exit(130) from None
        except HookError as error:
            raise AfterwordError(f"{error} What was imported stays. {_RESUME}") from None
        sessions = {reason: len(names) for reason, names in shipper.sessions_left_out.items()}
        return {name: shipper.counts[name] for name in ("stored", "updated", "duplicates")} | {
            "notes": run.notes,
            "left_out": shipper.left_out + run.notes_left_out,
            "notes_left_out": run.notes_left_out,
            "sessions_left_out": sessions,
            "faults": self._found.unread | run.faults,
            "plan": self.plan,
        }


def _moment(text: str | None, zone: tzinfo, *, is_end: bool = False) -> float | None:
    try:
        return parse_time(text, zone, end_of_day=is_end).timestamp() if text else None
    except ValueError as error:
        raise AfterwordError(f"{'--until' if is_end else '--since'}: {error}") from None


def _ask_for_dates(zone: tzinfo) -> tuple[float | None, float | None]:
    while True:
        try:
            first = _moment(
                typer.prompt("From (Enter for the start)", "", show_default=False, err=True), zone
            )
            last = typer.prompt("Until (Enter for today)", "", show_default=False, err=True)
            return first, _moment(last, zone, is_end=True)
        except AfterwordError as error:
            typer.echo(printable(str(error).partition(": ")[2]), err=True)


def amount(plan: Reply, sources: list[Reply]) -> str:
    totals = {noun: sum(source[f"{noun}s"] for source in sources) for noun in ("turn", "note")}
    text = " and ".join(count(n, noun) for noun, n in totals.items() if n) or "0 turns"
    return text if plan["is_exact"] else f"about {text}"


def planned(plan: Reply, zone: tzinfo) -> str:
    from rich.filesize import decimal

    lines = []
    for source in plan["sources"]:
        days = [
            datetime.fromtimestamp(source[end], zone).date()
            for end in ("first", "last")
            if source[end]
        ]
        lines.append(
            f"{source['source']}: {count(source['files'], 'file')}, {decimal(source['bytes'])}, "
            f"{amount(plan, [source])}{', {} to {}'.format(*days) if days else ''}"
        )
    if not lines:
        return "Nothing was found to import."
    return "\n".join([*lines, *_left_out(plan), *_cost(plan), *_wait(plan)])


def _wait(plan: Reply) -> list[str]:
    from afterword.importing.plan import PASSAGES_A_SECOND

    seconds, passages = plan["embedding_seconds"], count(plan["passages"], "passage")
    if not plan["passages"]:
        return []
    if seconds is None:
        remote = f"Search by meaning is ready once the embedder has taken about {passages}."
        return [remote] if plan["providers"]["embedder"] else []
    minutes = max(round(seconds / 60), 1)
    wait = count(minutes, "minute") if minutes < 120 else count(round(minutes / 60), "hour")
    return [
        f"Search by meaning is ready in about {wait}: {passages}, at {PASSAGES_A_SECOND} a second "
        "on one busy core. More cores are quicker, and what is stored already takes no time."
    ]


def _paid_reader(providers: Reply) -> str | None:
    if llm := providers.get("llm"):
        return f"the LLM ({llm})"
    return f"your {agent}" if (agent := providers.get("agent")) else None


def _cost(plan: Reply) -> list[str]:
    providers, calls, lines = plan.get("providers", {}), plan["paid_calls"], []
    if reader := _paid_reader(providers):
        lines.append(
            f"Distilling it costs about {count(calls, 'call')} to {reader}, and "
            f"{plan['paid_tokens']:,} input tokens. Turns that were read before cost none."
        )
        if calls > (cap := providers["daily_calls"]) > 0:
            lines.append(f"At {cap:,} a day, that takes {math.ceil(calls / cap):,} days.")
    if embedder := providers.get("embedder"):
        lines.append(f"All of the text is sent to the embedder ({embedder}), which has no cap.")
    return lines or ["It costs nothing: no paid model is configured."]


def _left_out(reply: Reply) -> list[str]:
    lines = []
    for reason, number in reply["left_out"].items():
        notes, sessions = reply["notes_left_out"][reason], reply["sessions_left_out"].get(reason)
        amounts = [count(notes, "note")] if notes else []
        if sessions:
            amounts.insert(0, f"{count(number - notes, 'turn')} of {count(sessions, 'session')}")
        elif number > notes:
            amounts.insert(0, f"{number - notes:,}")
        cure = " (--include-headless takes them)" if reason == "headless" else ""
        lines.append(f"Left out, {reason}: {' and '.join(amounts)}{cure}")
    return lines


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
def progress(activity: str, total: int) -> Iterator[Callable[[int], object]]:
    """Show progress as a bar on a terminal, and elsewhere as a line for each tenth."""
    from rich.console import Console
    from rich.progress import Progress

    with Progress(
        console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    ) as bar:
        bar.add_task(activity, total=total or 1)
        [task] = bar.tasks
        began = time.monotonic()

        def advance(size: int) -> None:
            before = task.percentage // 10
            bar.advance(task.id, size)
            if bar.disable and task.percentage // 10 > before and time.monotonic() > began + 1:
                typer.echo(f"{activity}: {task.percentage:.0f}%", err=True)

        yield advance
