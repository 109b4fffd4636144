"""The command that opens the dashboard."""

import asyncio
import html
import platform
import sys
import webbrowser
from urllib.parse import urlencode

import typer

from afterword.cli.common import EnvFile, Json, report
from afterword.core.settings import load_settings
from afterword.remote.connect import connect, destination_of
from afterword.remote.launch import ensure_answering, make_home
from afterword_hooks import accounts, files
from afterword_hooks.credentials import owner_key

commands = typer.Typer()

_PAGE_NAME = "dashboard.html"


@commands.command()
def dashboard(as_json: Json = False, env_file: EnvFile = None) -> None:
    """Open the dashboard in the browser, signed in."""
    settings = load_settings(env_file)
    asyncio.run(ensure_answering(settings, sys.stderr.write))
    client, key = connect(settings), destination_of(settings).key
    # The browser follows only once the listener has been checked, and has accepted the key.
    asyncio.run(client.get("/api/whoami"))
    url = opened = f"{client.url}/"
    # Under WSL the browser runs on Windows, so its connections are not this account's.
    is_recognised = accounts.can_tell() and "microsoft" not in platform.release().lower()
    if key and not (is_recognised and key == owner_key(str(settings.home))):
        # Every account can read a browser's arguments, so the key goes by way of a private file.
        make_home(settings)
        page, link = settings.home / _PAGE_NAME, html.escape(f"{url}#{urlencode({'key': key})}")
        page.unlink(missing_ok=True)
        files.write(page, f'<meta http-equiv="refresh" content="0;url={link}">\n'.encode())
        opened = page.as_uri()
    report({"url": url, "opened": opened}, as_json, lambda _: f"Opening {opened}")
    sys.stdout.flush()
    webbrowser.open(opened)
