"""The `distil` command: the user's own agent reads their turns, now or after each session."""

import asyncio
import signal
import sys
import threading
from collections.abc import Callable
from enum import StrEnum
from typing import Annotated

import typer
from typer import Option

from afterword.cli.distil_notice import background_terms, cost, estimate_of, what_is_sent
from afterword.cli.imports import progress
from afterword.cli.options import (
    EnvFile,
    Json,
    Reply,
    User,
    Yes,
    confirm,
    count,
    local_project,
    printable,
    report,
)
from afterword.client.connect import connect
from afterword.client.distil_run import Run, agent_of, find_reader, keep_to_route, only_run
from afterword.client.launch import ensure_answering, make_home
from afterword.config.settings import Settings, load_settings
from afterword.core.errors import AfterwordError, blaming
from afterword.core.times import parse_time
from afterword.headless import AGENTS
from afterword_hooks.config import Config
from afterword_hooks.distilling import Reader, background_reader, set_background_reader

commands = typer.Typer()

AgentName = StrEnum("AgentName", {name: name for name in AGENTS})  # type: ignore[misc]

_TOTALS = ("turns", "calls", "input_tokens", "output_tokens", "stored", "repeated", "replaced")
_RESUME = "What was read stays. Run the same command to go on from there."
_CAUSES_SHOWN = 5


@commands.command()
def distil(
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what it would cost.")] = False,
    since: Annotated[str | None, Option(help="Only turns from this date or time on.")] = None,
    on: Annotated[bool, Option("--on", help="From now on, run after each session.")] = False,
    off: Annotated[bool, Option("--off", help="Stop running after each session.")] = False,
    agent: Annotated[
        AgentName | None, Option(case_sensitive=False, help="Default: the first that is installed.")
    ] = None,
    model: Annotated[str | None, Option(help="Default: the one that the agent uses.")] = None,
    project: Annotated[
        str, Option("--project", "-p", help="A name, remote or path. Default: all.")
    ] = "*",
    background: Annotated[bool, Option("--background", hidden=True)] = False,
    yes: Yes = False,
    user: User = None,
    as_json: Json = False,
    env_file: EnvFile = None,
) -> None:
    """Have your own Claude Code or Codex read new turns for rules, decisions and traps."""
    if on + off + dry_run > 1:
        raise AfterwordError("Give only one of --on, --off and --dry-run.")
    if (on or off) and (user or project != "*"):
        raise AfterwordError("--on and --off are for all of your own projects.")
    if off:
        set_background_reader(None)
        return report({"on": False}, as_json, lambda _: "Distilling in the background is off.")
    settings, config = load_settings(env_file), Config(env_file)
    if background:
        return _run_in_background(settings, config)
    with blaming("--since"):
        since = since and parse_time(since, settings.zone).isoformat()
    selection = {"project": local_project(project), "since": since, "user_id": user}
    asyncio.run(ensure_answering(settings, sys.stderr.write))
    estimate = asyncio.run(estimate_of(settings, selection))
    if not on and (dry_run or not estimate["turns"]):
        text = cost(estimate) if estimate["turns"] else "No turn is unread."
        return report({"estimate": estimate}, as_json, lambda _: text)

    reader = _reader(agent, model)._replace(since=since)
    if on:
        set_background_reader(reader)
        terms = background_terms(reader, estimate, settings)
        text = f"Distilling is on, and runs in the background after each session.\n{terms}"
        reply = {"on": True, "agent": reader.agent, "model": reader.model, "estimate": estimate}
        return report(reply, as_json, lambda _: text)
    typer.echo(printable(f"{cost(estimate)}\n{what_is_sent(reader)}"), err=True)
    if not yes and sys.stdin.isatty():
        confirm("Go on?", "Nothing was sent.")
    run = Run(connect(settings), agent_of(reader), selection, settings.llm_batch_chars)
    make_home(settings)
    with only_run(config.state) as is_alone:
        if not is_alone:
            raise AfterwordError("Another run is under way. `afterword status` shows what is left.")
        with progress("Distilling", estimate["turns"]) as advance:
            _read_all(run, advance, lambda: True)
    return report(_reply(run) | {"estimate": estimate}, as_json, _distilled)


def _reader(agent: str | None, model: str | None) -> Reader:
    """The agent and the model that were chosen for the background are the defaults."""
    chosen = background_reader()
    reader = find_reader(agent and str(agent), preferred=chosen.agent if chosen else None)
    usual = chosen.model if chosen and chosen.agent == reader.agent else None
    return reader._replace(model=usual if model is None else model or None)


def _run_in_background(settings: Settings, config: Config) -> None:
    with only_run(config.state) as is_alone:
        if is_alone and (reader := background_reader()):
            keep_to_route(reader)
            selection = {"project": "*", "since": reader.since}
            run = Run(connect(settings), agent_of(reader), selection, settings.llm_batch_chars)
            _read_all(run, lambda _: None, lambda: background_reader() == reader)
            report(_reply(run), False, _distilled)


def _read_all(run: Run, advance: Callable[[int], object], is_wanted: Callable[[], bool]) -> None:
    def go_on(turns: int) -> bool:
        advance(turns)
        return is_wanted()

    if sys.platform != "win32" and threading.current_thread() is threading.main_thread():
        # Being told to stop must end the agent and give the batch back, as Ctrl-C does.
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        asyncio.run(run.read_all(go_on))
    except KeyboardInterrupt:
        typer.echo(f"Stopped. {_RESUME}", err=True)
        raise typer.Exit(130) from None
    except AfterwordError as error:
        raise AfterwordError(f"{error} {_RESUME}" if run.totals["turns"] else str(error)) from None


def _reply(run: Run) -> Reply:
    rest = {"rejected": dict(run.rejected.most_common()), "remaining": run.remaining}
    return {name: run.totals[name] for name in _TOTALS} | rest | {"hint": run.hint}


def _distilled(reply: Reply) -> str:
    rejected = reply["rejected"]
    lines = [
        f"Read {count(reply['turns'], 'turn')} in {count(reply['calls'], 'call')}, with "
        f"{reply['input_tokens']:,} tokens in and {reply['output_tokens']:,} out.",
        f"Items: {reply['stored']:,} stored, {reply['repeated']:,} known already, "
        f"{reply['replaced']:,} replaced, {sum(rejected.values()):,} rejected.",
        *(f"  {number:,}: {cause}" for cause, number in list(rejected.items())[:_CAUSES_SHOWN]),
    ]
    if reply["remaining"]:
        lines.append(f"Still unread: {count(reply['remaining'], 'turn')}.")
    if reply["stored"] or reply["replaced"]:
        lines.append("`afterword brief` shows what a project has learned.")
    return "\n".join(lines)
