"""Commands for signing in, and for tokens."""

import asyncio
import os
import webbrowser
from datetime import tzinfo
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from afterword.cli import render
from afterword.cli.common import EnvFile, Json, Reply, User, printable, report
from afterword.core.errors import AfterwordError, Unauthorized
from afterword.core.settings import Settings, load_settings, settings_file
from afterword.remote.connect import connect, server_url, with_token
from afterword.remote.paths import segment
from afterword_hooks import credentials

commands = typer.Typer()
token = typer.Typer(help="Tokens that reach one user's memory.", no_args_is_help=True)


@commands.command()
def login(
    url: Annotated[str | None, Argument(help="A server to use from now on.")] = None,
    browser: Annotated[
        bool, Option("--browser", help="Use this machine's browser, and enter no code.")
    ] = False,
    as_json: Json = False,
    env_file: EnvFile = None,
) -> None:
    """Sign in with GitHub, and keep a token for the commands and the hooks."""
    settings = load_settings(env_file, url=url)
    address = server_url(settings)
    new = asyncio.run(_sign_in(settings, browser=browser))
    asyncio.run(_hand_in(settings, credentials.stored_token(address)))
    credentials.store_token(address, new)
    if url:
        _use_from_now_on(address, settings_file(env_file))
    reply = asyncio.run(with_token(settings, new).get("/api/whoami"))
    reply |= {"url": connect(settings).url, "hint": _overruled(load_settings(env_file), address)}
    report(reply, as_json, _signed_in)


async def _sign_in(settings: Settings, *, browser: bool) -> str:
    from afterword.remote.login import by_browser, by_device

    def show(page: str, code: str) -> None:
        typer.echo(printable(f"Open {page} and enter the code {code}"), err=True)

    def visit(page: str) -> None:
        typer.echo(printable(f"Opening {page}"), err=True)
        webbrowser.open(page)

    client = with_token(settings, None)
    ways = await client.get("/health/access")
    if not ways["github"]:
        cure = "Set AFTERWORD_TOKEN to a key." if ways["needs_key"] else "It needs no key."
        raise AfterwordError(f"The server at {client.url} has no sign-in with GitHub. {cure}")
    return await (by_browser(client, ways["url"], visit) if browser else by_device(client, show))


async def _hand_in(settings: Settings, old: str) -> bool:
    """Says whether the server now refuses it."""
    if not old:
        return False
    client = with_token(settings, old)
    try:
        await client.delete(f"/api/tokens/{(await client.get('/api/whoami'))['token_id']}")
    except AfterwordError as error:
        return isinstance(error, Unauthorized)
    return True


def _use_from_now_on(url: str, path: Path) -> None:
    from dotenv import set_key

    if str(path) != os.devnull:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)
        set_key(path.resolve(), "AFTERWORD_URL", url)


def _overruled(settings: Settings, url: str) -> str | None:
    if settings.token:
        return "AFTERWORD_TOKEN is set, and is sent in its place. Unset it."
    return None if server_url(settings) == url else f"Set AFTERWORD_URL to {url}, to use it."


def _signed_in(reply: Reply) -> str:
    return "Signed in to {url} as {login}, with the memory of {user_id}.".format_map(reply)


@commands.command()
def logout(as_json: Json = False, env_file: EnvFile = None) -> None:
    """Revoke and delete the token that `login` kept."""
    settings = load_settings(env_file)
    stored = credentials.stored_token(url := server_url(settings))
    reply: Reply = {"deleted": bool(stored), "revoked": asyncio.run(_hand_in(settings, stored))}
    if stored:
        credentials.store_token(url, None)
    if stored and not reply["revoked"]:
        reply["hint"] = "The server did not revoke it. See `afterword token list`."
    report(reply, as_json, lambda _: "Signed out." if stored else "You were not signed in.")


@token.command()
def create(
    name: Annotated[str, Argument(help="What it is for.")] = "machine",
    days: Annotated[float | None, Option(help="Until it expires. Default: never.")] = None,
    user: User = None,
    as_json: Json = False,
    env_file: EnvFile = None,
) -> None:
    """Make a token, and print it. It is not shown again."""
    client = connect(load_settings(env_file))
    reply = asyncio.run(client.post("/api/tokens", name=name, expires_in_days=days, user_id=user))
    reply["hint"] = f"That is {reply['id']}, for the user {reply['user_id']}."
    report(reply, as_json, lambda _: reply["token"])


@token.command("list")
def list_tokens(user: User = None, as_json: Json = False, env_file: EnvFile = None) -> None:
    """List a user's tokens, without their secrets."""
    settings = load_settings(env_file)
    reply = asyncio.run(connect(settings).get("/api/tokens", user_id=user))
    report(reply, as_json, partial(_listed, zone=settings.zone))


def _listed(reply: Reply, zone: tzinfo) -> str:
    lines = []
    for own in reply["results"]:
        times = {"made": own["created_at"], "used": own["used_at"], "expires": own["expires_at"]}
        said = [f"{verb} {render.when(at, zone)}" for verb, at in times.items() if at]
        by = [f"by {own['login']}"] if own["login"] else []
        lines.append(f"{own['id']}  {own['kind']:9}  {own['name']}  ({', '.join(by + said)})")
    return "\n".join(lines) or "No tokens. `afterword token create` makes one."


@token.command()
def revoke(
    id: Annotated[str, Argument(help="As `token list` shows it.")],
    user: User = None,
    as_json: Json = False,
    env_file: EnvFile = None,
) -> None:
    """End a token at once, on every server."""
    if credentials.user_of(id):
        raise AfterwordError("That is the token itself. Give its id, from `afterword token list`.")
    client = connect(load_settings(env_file))
    reply = asyncio.run(client.delete(f"/api/tokens/{segment(id)}", user_id=user))
    report(reply, as_json, lambda _: f"Revoked {reply['id']} ({reply['name']}).")
