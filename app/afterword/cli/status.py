"""Commands that report on the install and repair it."""

import asyncio
import time
from contextlib import suppress
from typing import Annotated

import typer
from typer import Argument, Option

from afterword.cli import memories, output
from afterword.cli.options import EnvFile, Json, Reply, User, report
from afterword.client.connect import connect
from afterword.config.settings import load_settings
from afterword_hooks import HookError
from afterword_hooks.distilling import background_reader
from afterword_hooks.rules import load_rules

commands = typer.Typer()


@commands.command()
def status(user: User = None, as_json: Json = False, env_file: EnvFile = None) -> None:
    """Say what is stored, and what work is waiting."""
    client = connect(load_settings(env_file))
    reply = asyncio.run(client.get("/api/status", user_id=user))
    paused = None
    # Rules that cannot be read are for `doctor` to report.
    with suppress(HookError):
        paused = load_rules().paused_at(time.time())
    reader = background_reader()
    local = {"url": client.url, "paused": paused, "distilled_by": reader and reader.agent}
    report(reply | local, as_json, output.status)


@commands.command()
def doctor(
    as_json: Json = False,
    env_file: EnvFile = None,
    fix: Annotated[
        bool, Option("--fix", help="Repair the index, and send what was missed.")
    ] = False,
) -> None:
    """Check the install, and say how to fix each problem."""
    from afterword.service.doctor import examine

    checks = asyncio.run(examine(load_settings(env_file), fix=fix, env_file=env_file))
    report_checks([check._asdict() for check in checks], as_json)


@commands.command()
def retry(user: User = None, as_json: Json = False, env_file: EnvFile = None) -> None:
    """Try the parked jobs again, and those that wait for a provider."""
    reply = asyncio.run(connect(load_settings(env_file)).post("/api/retry", user_id=user))
    report(reply, as_json, output.retried)


@commands.command()
def inspect(
    id: Annotated[str | None, Argument(help="A memory, to show that in its place.")] = None,
    user: User = None,
    as_json: Json = False,
    env_file: EnvFile = None,
) -> None:
    """Dump the state: settings, rules, clients, sessions and the store. It holds no secret."""
    if id:
        return memories.show(id, user, as_json, env_file)
    import yaml

    from afterword.service.state import state

    reply = asyncio.run(state(load_settings(env_file), env_file, user))
    return report(
        reply, as_json, lambda _: yaml.safe_dump(reply, sort_keys=False, allow_unicode=True).strip()
    )


def report_checks(checks: list[Reply], as_json: bool) -> None:
    ok = all(check["state"] != "failed" for check in checks)
    report({"ok": ok, "checks": checks}, as_json, output.checks)
    if not ok:
        raise typer.Exit(1)
