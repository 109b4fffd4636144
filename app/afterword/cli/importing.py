"""`afterword import`."""

import asyncio
import sys
import time
from datetime import tzinfo
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from afterword.cli import import_wording as wording
from afterword.cli.common import (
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
from afterword.core.errors import AfterwordError
from afterword.core.settings import load_settings
from afterword.core.times import parse_time
from afterword.remote.launch import ensure_answering
from afterword_hooks import HookError
from afterword_hooks.config import Config
from afterword_hooks.repository import Projects, project_names
from afterword_hooks.rules import load_rules
from afterword_hooks.server import Server
from afterword_hooks.shipping import Gate, Shipper
from afterword_hooks.spool import Spool

commands = typer.Typer()

# The server may be busy with another import.
_PATIENCE_SECONDS = 60
_RESUME = "Run the same command to go on from there."


class Client(StrEnum):
    CLAUDE_CODE = "claude-code"
    CODEX = "codex"
    CURSOR = "cursor"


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
    from afterword.importing.cost import providers
    from afterword.importing.finding import find
    from afterword.importing.plan import estimate, summary
    from afterword.importing.run import Import, Ledger

    settings, config, rules = load_settings(env_file), Config(env_file), load_rules()
    if rules.paused_at(time.time()):
        raise AfterwordError("Capture is paused, so nothing is imported. Run `afterword resume`.")
    first, last = _moment(since, settings.zone), _moment(until, settings.zone, is_end=True)
    if first and last and last < first:
        raise AfterwordError("--until is before --since.")
    gate = Gate(rules, Projects(_remembered(config)), headless or settings.headless)
    gate.projects.learn([str(Path.cwd()), *rules.ignore])
    found = find(paths or [], clients or list(Client))
    estimates, paid = estimate(found, gate), asyncio.run(providers(settings))
    plan: Reply = summary(estimates, first, last, paid) | {"faults": found.unread}
    if dry_run or not estimates:
        report(
            {"plan": plan},
            as_json,
            lambda _: wording.planned(plan, settings.zone) + wording.faults(plan),
        )
        raise typer.Exit(bool(paths and not estimates))
    typer.echo(printable(wording.planned(plan, settings.zone)), err=True)
    if not yes:
        if not (since or until) and sys.stdin.isatty():
            first, last = _ask_for_dates(settings.zone)
            plan |= summary(estimates, first, last, paid)
        calls = f", for about {count(plan['paid_calls'], 'LLM call')}" if paid.llm else ""
        confirm(f"Import about {wording.amount(plan['sources'])}{calls}?", "Nothing was imported.")
    gate.since, gate.until = first, last

    asyncio.run(ensure_answering(settings, sys.stderr.write))
    server = Server(config, _PATIENCE_SECONDS)
    fields = {"user_id": user, "project": local_project(project), "include_forgotten": forgotten}
    here = project_names(Path.cwd()) if paths else []
    shipper = Shipper(server, gate, fields, [] if rules.refusal(str(Path.cwd()), here) else here)
    ledger = Ledger(
        config.state, paths, clients, fields, first, last, gate.headless_too, rules, settings.url
    )
    left = [s for s in found.sources if not ledger.is_done(s)]
    if ledger:
        typer.echo("Going on from where the last import stopped.", err=True)
    with wording.progress(sum(source.size for source in left)) as advance:
        run = Import(shipper, ledger, advance)
        try:
            run.run(left)
        except KeyboardInterrupt:
            typer.echo(f"Stopped. What was imported stays. {_RESUME}", err=True)
            raise typer.Exit(130) from None
        except HookError as error:
            raise AfterwordError(f"{error} What was imported stays. {_RESUME}") from None
    reply = {name: shipper.counts[name] for name in ("stored", "updated", "duplicates")}
    more = {"notes": run.notes, "left_out": shipper.left_out, "faults": found.unread | run.faults}
    report(reply | more | {"plan": plan}, as_json, wording.imported)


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


def _remembered(config: Config) -> dict[str, list[str]]:
    """The repositories that the hooks saw, some of whose worktrees may be gone."""
    seen = (spool.about.get("projects", {}) for spool in Spool.all(config))
    return {folder: names for own in seen for folder, names in own.items() if names}
