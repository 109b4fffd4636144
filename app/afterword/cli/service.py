"""Commands that run the service, or open its dashboard.

Each imports its heavy dependencies when it runs, so that the other commands start quickly.
"""

import asyncio
import os
import signal
import sys
import webbrowser
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from afterword.cli import output
from afterword.cli.options import EnvFile, Json, Reply, report, require_unix
from afterword.cli.status import report_checks
from afterword.client.connect import connect
from afterword.client.dashboard_link import dashboard_link
from afterword.client.launch import ensure_answering
from afterword.client.server_hold import WHILE_HELD, until_unheld
from afterword.config.settings import load_settings
from afterword.core.logs import start_logging
from afterword.core.processes import background, loading, python, run_until_signalled

commands = typer.Typer()


@commands.command()
def serve(
    host: Annotated[str | None, Option(help="Any but loopback needs a key.")] = None,
    port: Annotated[int | None, Option(help="Default: 8765.")] = None,
    detach: Annotated[bool, Option("--detach", "-d", help="Run in the background.")] = False,
    as_json: Json = False,
    env_file: EnvFile = None,
    while_held: Annotated[bool, Option(WHILE_HELD, hidden=True)] = False,
) -> None:
    """Start the database, the worker and the server."""
    require_unix()
    settings = load_settings(env_file, host=host, port=port)

    def listening(url: str) -> None:
        report({"url": url}, as_json, lambda _: f"afterword is listening on {url}")
        sys.stdout.flush()

    if detach:
        from afterword.client.launch import ensure_running

        listening(ensure_running(settings, sys.stderr.write))
        return
    with loading():
        from afterword.service.server import running

    async def stop_when_unheld() -> None:
        if while_held:
            await until_unheld(settings.home)
            signal.raise_signal(signal.SIGTERM)

    async def run() -> None:
        async with background(stop_when_unheld()), running(settings) as url:
            listening(url)
            await asyncio.Event().wait()

    start_logging("server", settings.log_level, settings.log_format)
    run_until_signalled(run())


@commands.command()
def stop(as_json: Json = False, env_file: EnvFile = None) -> None:
    """Stop the server, and all that it started."""
    require_unix()
    from afterword.service.processes import stop

    stopped = stop(load_settings(env_file))
    report({"stopped": stopped}, as_json, lambda _: "Stopped." if stopped else "It is not running.")


@commands.command()
def worker(
    check: Annotated[bool, Option("--check", help="Only see whether one is running.")] = False,
    as_json: Json = False,
    env_file: EnvFile = None,
) -> None:
    """Run a worker by itself. `serve` already runs one."""
    require_unix()
    settings = load_settings(env_file)
    if not check:
        os.execve(sys.executable, python("afterword_worker"), settings.environment())
    from afterword.service.doctor import worker_check

    report_checks([asyncio.run(worker_check(settings))._asdict()], as_json)


@commands.command()
def migrate(as_json: Json = False, env_file: EnvFile = None) -> None:
    """Bring the database's schema up to date."""
    require_unix()
    from afterword.db.schema import REVISIONS
    from afterword.service.store import migrate

    settings = load_settings(env_file)
    start_logging("migrate", settings.log_level, settings.log_format)
    changed = run_until_signalled(migrate(settings))
    if changed is None:
        raise typer.Exit(130)
    message = f"{'Migrated to' if changed else 'Already at'} revision {REVISIONS[-1]}."
    report({"revision": REVISIONS[-1], "changed": changed}, as_json, lambda _: message)


@commands.command()
def demo(
    as_json: Json = False,
    env_file: EnvFile = None,
    dashboard: Annotated[
        bool, Option("--dashboard", help="Keep the store, and serve its dashboard until Ctrl-C.")
    ] = False,
) -> None:
    """Ingest an example transcript into a throw-away store, and ask it questions."""
    require_unix()
    with loading():
        from afterword.service.demo import run_demo

    start_logging("demo", "warning")
    settings = load_settings(env_file)
    show = partial(report, as_json=as_json, for_people=partial(output.demo, zone=settings.zone))

    async def stay(reply: Reply) -> None:
        show(reply)
        sys.stdout.flush()
        await asyncio.Event().wait()

    say = partial(typer.echo, err=True)
    if reply := run_until_signalled(run_demo(settings, say, stay if dashboard else None)):
        show(reply)
    elif not dashboard:
        raise typer.Exit(130)


@commands.command()
def mcp(
    project: Annotated[str | None, Option(help="Default: this repository.")] = None,
    env_file: EnvFile = None,
    capture: Annotated[
        bool, Option("--capture", help="The memory_* tools, for an agent that saves its own turns.")
    ] = False,
    directory: Annotated[Path | None, Option(help="The repository, if not this folder's.")] = None,
) -> None:
    """Serve the MCP tools on standard input and output."""
    from afterword.mcp.stdio import serve_stdio

    settings = load_settings(env_file)
    start_logging("mcp", "warning")
    asyncio.run(serve_stdio(settings, project, capture=capture, directory=directory))


@commands.command()
def dashboard(as_json: Json = False, env_file: EnvFile = None) -> None:
    """Open the dashboard in the browser, signed in."""
    settings = load_settings(env_file)
    asyncio.run(ensure_answering(settings, sys.stderr.write))
    client = connect(settings)
    # The browser follows only once the listener has been checked, and has accepted the key.
    asyncio.run(client.get("/api/whoami"))
    url, opened = f"{client.url}/", dashboard_link(settings)
    report({"url": url, "opened": opened}, as_json, lambda _: f"Opening {opened}")
    sys.stdout.flush()
    webbrowser.open(opened)
