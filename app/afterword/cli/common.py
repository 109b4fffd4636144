"""Options and output that the commands share."""

import json
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from afterword.core.errors import AfterwordError, CannotStart
from afterword.remote.repository import names_of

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
IgnoredYes = Annotated[bool, typer.Option("--yes", "-y", hidden=True)]
"""For a command that asks nothing, since scripts pass it to all."""
Reply = dict[str, Any]

# Stored text must not drive the terminal.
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


def require_unix() -> None:
    if sys.platform == "win32":
        raise CannotStart("On Windows, run the server with docker compose, or in WSL.")


def local_project(given: str | None) -> str | None:
    return given and names_of(given)[0]


def printable(text: str) -> str:
    return _CONTROLS.sub("\ufffd", text)


def count(number: int, noun: str = "memory") -> str:
    plural = f"{noun[:-1]}ies" if noun.endswith("y") else f"{noun}s"
    return f"{number:,} {noun if number == 1 else plural}"
