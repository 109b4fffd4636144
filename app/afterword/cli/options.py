"""The options that several commands share, and helpers to read them, ask and print."""

import json
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from afterword.client.connect import connect, resolve_project
from afterword.client.rest import Client
from afterword.config.settings import Settings
from afterword.core.errors import AfterwordError, CannotStart
from afterword_hooks.repository import project_names

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
EnvFile = Annotated[
    Path | None,
    typer.Option("--env-file", help="Read settings from this file, not the config folder's .env."),
]
User = Annotated[
    str | None,
    typer.Option("--user", "--user-id", help="Whose memory. Default: the token's, or `default`."),
]
Since = Annotated[str | None, typer.Option(help="A date or time.")]
Until = Annotated[str | None, typer.Option(help="A date, which is included, or a time.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
Project = Annotated[
    str | None,
    Option("--project", "-p", help="A name, remote or path; * for all. Default: this repository."),
]
Tags = Annotated[list[str] | None, Option("--tag", "--tags", help="Repeat it, or use commas.")]
Kinds = Annotated[
    list[str] | None, Option("--kind", help="episode, note, web, fact, timeline or summary.")
]
Branch = Annotated[str | None, Option(help="Turns on exactly this git branch.")]
Session = Annotated[str | None, Option(help="A session's id.")]
Group = Annotated[str | None, Option("--group", "--group-id", help="personal or technical.")]
Limit = Annotated[int, Option("--limit", "-n", help="At most this many.")]
Cursor = Annotated[str | None, Option(help="Go on from an earlier page.")]
MaxLevel = Annotated[str | None, Option(help="Faded no further: L0 to L3. L4 adds merged ones.")]
MinSalience = Annotated[int | None, Option(help="From 0 to 100.")]
MinRecalls = Annotated[int | None, Option(help="Only those that were used this often.")]
Reply = dict[str, Any]

# Control characters are replaced, so that stored text cannot send commands to the terminal.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def report(reply: Reply, as_json: bool, for_people: Callable[[Reply], str]) -> None:
    if as_json:
        print(json.dumps(reply, indent=2))
        return
    print(printable(for_people(reply)))
    if reply.get("hint"):
        typer.echo(printable(reply["hint"]), err=True)


def confirm(question: str, otherwise: str) -> None:
    try:
        agreed = typer.confirm(printable(question), err=True)
    except typer.Abort:
        typer.echo(err=True)
        agreed = False
    if not agreed:
        raise AfterwordError(f"{otherwise} Answer y, or pass --yes.")


def has_terminal() -> bool:
    """Whether a person can see a question, and answer it."""
    return sys.stdin.isatty() and sys.stderr.isatty()


def require_unix() -> None:
    if sys.platform == "win32":
        raise CannotStart("On Windows, run the server with docker compose, or in WSL.")


def local_project(given: str | None) -> str | None:
    return given and resolve_project(given)[0]


def printable(text: str) -> str:
    return _CONTROLS.sub("\ufffd", text)


def count(number: int, noun: str = "memory") -> str:
    plural = f"{noun[:-1]}ies" if noun.endswith("y") else f"{noun}s"
    return f"{number:,} {noun if number == 1 else plural}"


def client_here(settings: Settings) -> Client:
    return connect(settings, project_names(Path.cwd()))


def commas(values: list[str] | None) -> str | None:
    return None if values is None else ",".join(values)


def filter_of(
    user: str | None,
    project: str | None,
    kinds: list[str] | None,
    tags: list[str] | None,
    session: str | None,
    since: str | None,
    until: str | None,
) -> dict[str, Any]:
    return {
        "user_id": user,
        "project": local_project(project),
        "kinds": commas(kinds),
        "tags": commas(tags),
        "session_id": session,
        "since": since,
        "until": until,
    }
