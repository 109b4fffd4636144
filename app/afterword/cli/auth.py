"""Commands for signing in, and for tokens."""

import asyncio
import os
import webbrowser
from contextlib import suppress
from datetime import tzinfo
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from afterword.cli import output
from afterword.cli.options import EnvFile, Json, Reply, User, printable, report
from afterword.client.connect import connect, server_url, with_token
from afterword.client.rest import segment
from afterword.config.settings import Settings, load_settings, settings_file
from afterword.core.errors import AfterwordError, Unauthorized
from afterword.schemas.oauth import CLI_CLIENT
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
    try:
        asyncio.run(_revoke_stored(settings, credentials.stored_token(address)))
    except AfterwordError as error:
        with suppress(AfterwordError):
            asyncio.run(_revoke_stored(settings, new))
        raise AfterwordError(
            f"The token of your earlier login could not be revoked, so it stays in use. {error} "
            "Then run `afterword login` again."
        ) from None
    credentials.store_token(address, new)
    if url:
        _use_from_now_on(address, settings_file(env_file))
    reply = asyncio.run(with_token(settings, new).get("/api/whoami"))
    hint = _override_hint(load_settings(env_file), address)
    message = "Signed in to {url} as {login}, with the memory of {user_id}."
    report(reply | {"url": connect(settings).url, "hint": hint}, as_json, message.format_map)


async def _sign_in(settings: Settings, *, browser: bool) -> str:
    from afterword.client.login import by_browser, by_device

    def show(page: str, code: str) -> None:
        typer.echo(printable(f"Open {page} and enter the code {code}"), err=True)

    def visit(page: str) -> None:
        typer.echo(printable(f"Opening {page}"), err=True)
        webbrowser.open(page)

    client = with_token(settings, None)
    access = await client.get("/health/access")
    if not access["github"]:
        advice = "Set AFTERWORD_TOKEN to a key." if access["needs_key"] else "It needs no key."
        raise AfterwordError(f"The server at {client.url} has no sign-in with GitHub. {advice}")
    return await (by_browser(client, access["url"], visit) if browser else by_device(client, show))


async def _revoke_stored(settings: Settings, stored: str) -> None:
    """Revoke a stored token, and raise an error if it may still work on the server."""
    if not stored:
        return
    client = with_token(settings, stored)
    with suppress(Unauthorized):
        if token_id := (await client.get("/api/whoami"))["token_id"]:
            await client.delete(f"/api/tokens/{token_id}")
            return
    # The token is refused now, but would work again if its login came back on the allowlist.
    with suppress(AfterwordError):
        form = {"client_id": CLI_CLIENT, "token": stored}
        async with client.stream("POST", "/revoke", data=form):
            pass


def _use_from_now_on(url: str, path: Path) -> None:
    from dotenv import set_key

    if str(path) != os.devnull:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)
        set_key(path.resolve(), "AFTERWORD_URL", url)


def _override_hint(settings: Settings, url: str) -> str | None:
    if settings.token:
        return "AFTERWORD_TOKEN is set, and is sent in its place. Unset it."
    return None if server_url(settings) == url else f"Set AFTERWORD_URL to {url}, to use it."


@commands.command()
def logout(as_json: Json = False, env_file: EnvFile = None) -> None:
    """Revoke the token that `login` kept, and only then delete it."""
    settings = load_settings(env_file)
    stored = credentials.stored_token(url := server_url(settings))
    try:
        asyncio.run(_revoke_stored(settings, stored))
    except AfterwordError as error:
        raise AfterwordError(
            f"You are still signed in, since the token could not be revoked. {error} Then run "
            "`afterword logout` again. If that server is gone for good, delete its entry in "
            f"{credentials.credentials_file()}."
        ) from None
    if stored:
        credentials.store_token(url, None)
    reply: Reply = {"deleted": bool(stored), "revoked": bool(stored)}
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
    for row in reply["results"]:
        times = {"made": row["created_at"], "used": row["used_at"], "expires": row["expires_at"]}
        dates = [f"{verb} {output.when(at, zone)}" for verb, at in times.items() if at]
        origins = {"by": row["login"], "with": row["made_by"]}
        by = [f"{word} {origin}" for word, origin in origins.items() if origin]
        lines.append(f"{row['id']}  {row['kind']:9}  {row['name']}  ({', '.join(by + dates)})")
    return "\n".join(lines) or "No tokens. `afterword token create` makes one."


@token.command()
def revoke(
    id: Annotated[str, Argument(help="As `token list` shows it.")],
    user: User = None,
    as_json: Json = False,
    env_file: EnvFile = None,
) -> None:
    """End a token, and those that it made, at once and on every server."""
    if credentials.user_of(id):
        raise AfterwordError("That is the token itself. Give its id, from `afterword token list`.")
    client = connect(load_settings(env_file))
    reply = asyncio.run(client.delete(f"/api/tokens/{segment(id)}", user_id=user))
    made = ", ".join(reply["also_revoked"])
    also = f" So are those that it made: {made}." if made else ""
    report(reply, as_json, lambda _: f"Revoked {reply['id']} ({reply['name']}).{also}")
