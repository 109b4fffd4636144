"""Options and output that the commands share."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
EnvFile = Annotated[
    Path | None,
    typer.Option("--env-file", help="Read settings from this file, not the config folder's .env."),
]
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


def printable(text: str) -> str:
    return _CONTROLS.sub("\ufffd", text)


def count(number: int, noun: str = "memory") -> str:
    plural = f"{noun[:-1]}ies" if noun.endswith("y") else f"{noun}s"
    return f"{number} {noun if number == 1 else plural}"
