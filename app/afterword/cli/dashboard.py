"""The command that opens the dashboard."""

import asyncio
import sys
import webbrowser

import typer

from afterword.cli.options import EnvFile, Json, report
from afterword.client.connect import connect
from afterword.client.dashboard_link import dashboard_link
from afterword.client.launch import ensure_answering
from afterword.config.settings import load_settings

commands = typer.Typer()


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
