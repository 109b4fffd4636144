"""The options that choose memories, and the fields that they become."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from afterword.cli.common import (
    local_project,
)
from afterword.core.settings import Settings
from afterword.remote.client import Client
from afterword.remote.connect import connect
from afterword.remote.repository import project_names

Project = Annotated[
    str | None,
    Option("--project", "-p", help="A name, remote or path; * for all. Default: this repository."),
]
Tags = Annotated[list[str] | None, Option("--tag", "--tags", help="Repeat it, or use commas.")]
Kinds = Annotated[
    list[str] | None, Option("--kind", help="episode, note, web, fact, timeline or summary.")
]
Session = Annotated[str | None, Option(help="A session's id.")]
Group = Annotated[str | None, Option("--group", "--group-id", help="personal or technical.")]
Limit = Annotated[int, Option("--limit", "-n", help="At most this many.")]
Cursor = Annotated[str | None, Option(help="Go on from an earlier page.")]
MaxLevel = Annotated[str | None, Option(help="Faded no further: L0 to L3. L4 adds merged ones.")]
MinSalience = Annotated[int | None, Option(help="From 0 to 100.")]
MinRecalls = Annotated[int | None, Option(help="Only those that were used this often.")]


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
