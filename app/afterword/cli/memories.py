"""Commands that talk to a running server."""

import asyncio
import sys
from datetime import tzinfo
from functools import partial
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import typer
from typer import Argument, Option

from afterword.cli import render
from afterword.cli.common import (
    EnvFile,
    Json,
    Since,
    Until,
    User,
    Yes,
    confirm,
    count,
    local_project,
    printable,
    report,
)
from afterword.core import limits
from afterword.core.batches import batches_of
from afterword.core.errors import AfterwordError, NotFound
from afterword.core.jsontext import decode
from afterword.core.settings import Settings, load_settings
from afterword.remote.client import Client
from afterword.remote.connect import connect, own_user
from afterword.remote.paths import segment
from afterword.remote.repository import project_names

commands = typer.Typer()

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
MaxLevel = Annotated[str | None, Option(help="Faded no further: L0 to L3. L4 adds merged ones.")]
MinSalience = Annotated[int | None, Option(help="From 0 to 100.")]
MinRecalls = Annotated[int | None, Option(help="Only those that were used this often.")]

_ONLY_HERE = "Only this repository was searched. --project '*' adds the others and global memories."


def client_here(settings: Settings) -> Client:
    return connect(settings, project_names(Path.cwd()))


def _commas(values: list[str] | None) -> str | None:
    return None if values is None else ",".join(values)


@commands.command()
def remember(
    text: Annotated[list[str], Argument(help="The note, or - to read it from standard input.")],
    hook: Annotated[str | None, Option(help="One line. Reusing one updates its note.")] = None,
    type: Annotated[str | None, Option(help="user, feedback, project or reference.")] = None,
    memory_type: Annotated[str | None, Option(help="Such as Decision or Learning.")] = None,
    supersedes: Annotated[str | None, Option(help="The id of a note that it replaces.")] = None,
    at: Annotated[str | None, Option(help="Backdate it.")] = None,
    tags: Tags = None,
    project: Project = None,
    user: User = None,
    as_json: Json = False,
    env_file: EnvFile = None,
) -> None:
    """Save a note."""
    call = client_here(load_settings(env_file)).post(
        "/api/remember",
        content=decode(sys.stdin.buffer.read()) if text == ["-"] else " ".join(text),
        hook=hook,
        type=type,
        memory_type=memory_type,
        supersedes=supersedes,
        at=at,
        tags=_commas(tags),
        project=local_project(project),
        user_id=user,
    )
    report(asyncio.run(call), as_json, lambda reply: f"{reply['id']} {reply['outcome']}")


@commands.command()
def recall(
    query: Annotated[list[str], Argument(help="A question, or an exact name, path or code.")],
    limit: Limit = 10,
    effort: Annotated[str | None, Option(help="fast, or deep to rerank.")] = None,
    max_tokens: Annotated[int | None, Option(help="The budget for all the texts.")] = None,
    files: Annotated[list[str] | None, Option("--file", help="Turns that touched it.")] = None,
    as_of: Annotated[str | None, Option(help="Hide what happened later.")] = None,
    start_level: Annotated[str | None, Option(help="L1 to L3, for weak matches.")] = None,
    group: Group = None,
    max_level: MaxLevel = None,
    min_salience: MinSalience = None,
    min_recalls: MinRecalls = None,
    kinds: Kinds = None,
    tags: Tags = None,
    session: Session = None,
    since: Since = None,
    until: Until = None,
    project: Project = None,
    user: User = None,
    as_json: Json = False,
    env_file: EnvFile = None,
) -> None:
    """Search the memory."""
    settings = load_settings(env_file)
    call = client_here(settings).post(
        "/recall",
        query=" ".join(query),
        limit=limit,
        effort=effort,
        max_tokens=max_tokens,
        files=files,
        as_of=as_of,
        group_id=group,
        start_level=start_level,
        max_level=max_level,
        min_salience=min_salience,
        min_recalls=min_recalls,
        **filter_of(user, project, kinds, tags, session, since, until),
    )
    report(asyncio.run(call), as_json, partial(render.recalled, zone=settings.zone))


@commands.command("list")
def list_memories(
    limit: Limit = 20,
    cursor: Annotated[str | None, Option(help="Go on from an earlier page.")] = None,
    max_level: MaxLevel = None,
    min_salience: MinSalience = None,
    min_recalls: MinRecalls = None,
    kinds: Kinds = None,
    tags: Tags = None,
    session: Session = None,
    since: Since = None,
    until: Until = None,
    project: Project = None,
    user: User = None,
    as_json: Json = False,
    env_file: EnvFile = None,
) -> None:
    """List memories, newest first."""
    chosen = filter_of(user, project, kinds, tags, session, since, until)
    chosen |= {"max_level": max_level, "min_salience": min_salience, "min_recalls": min_recalls}
    settings = load_settings(env_file)
    call = client_here(settings).post("/api/search/advanced", limit=limit, cursor=cursor, **chosen)
    report(asyncio.run(call), as_json, partial(render.listed, zone=settings.zone))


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
        "kinds": _commas(kinds),
        "tags": _commas(tags),
        "session_id": session,
        "since": since,
        "until": until,
    }


@commands.command()
def show(
    id: Annotated[str, Argument(help="Such as e:12 or n:7.")],
    user: User = None,
    as_json: Json = False,
    env_file: EnvFile = None,
) -> None:
    """Show one memory whole."""
    settings = load_settings(env_file)
    call = connect(settings).get(f"/api/memory/{quote(id, safe='')}", user_id=user)
    report(asyncio.run(call), as_json, partial(render.memory, zone=settings.zone))


@commands.command()
def status(user: User = None, as_json: Json = False, env_file: EnvFile = None) -> None:
    """Say what is stored, and what work is waiting."""
    client = connect(load_settings(env_file))
    reply = asyncio.run(client.get("/api/status", user_id=user))
    report(reply | {"url": client.url}, as_json, render.status)


@commands.command()
def forget(
    ids: Annotated[list[str] | None, Argument(help="Full ids, such as e:12.")] = None,
    pattern: Annotated[str | None, Option(help="An RE2 regular expression.")] = None,
    older_than: Annotated[float | None, Option("--older-than", "--days", help="In days.")] = None,
    below_importance: Annotated[float | None, Option(help="From 0 to 1.")] = None,
    everything: Annotated[bool, Option("--all", help="All of the project's memories.")] = False,
    tags: Tags = None,
    session: Session = None,
    since: Since = None,
    until: Until = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would go.")] = False,
    yes: Yes = False,
    project: Project = None,
    user: User = None,
    as_json: Json = False,
    env_file: EnvFile = None,
) -> None:
    """Delete memories for good, by id or by one selector."""
    settings, here = load_settings(env_file), project_names(Path.cwd())
    selectors: dict[str, dict[str, Any]] = {
        "ids": {"ids": ids or None},
        "pattern": {"pattern": pattern},
        "age": {"days": older_than},
        "importance": {"threshold": below_importance},
        "tags": {"tags": _commas(tags)},
        "session": {"session_id": session},
        "date": {"start": since, "end": until},
        "all": {"confirm": (user or own_user(settings)) if everything else None},
    }
    given = [name for name, own in selectors.items() if any(v is not None for v in own.values())]
    if len(given) != 1:
        raise AfterwordError(
            "Say what to forget in one way: ids, --pattern, --older-than, --below-importance, "
            "--tag, --session, --since and --until, or --all."
        )
    client, path = connect(settings, here), f"/forget/{given[0]}"
    body = selectors[given[0]] | {
        "user_id": user,
        "project": None if ids else local_project(project),
    }
    reply = asyncio.run(client.post(path, **body, dry_run=dry_run or not yes))
    if here and not (ids or project):
        reply["hint"] = _ONLY_HERE
    if not (dry_run or yes) and (reply["ids"] or reply.get("skills")):
        for line in render.skills_lost(reply):
            typer.echo(printable(line), err=True)
        _confirm(client, user, reply["ids"], settings.zone)
        reply = asyncio.run(_forget_exactly(client, user, reply))
    report(reply, as_json, render.forgotten)
    if missing := [skip["id"] for skip in reply.get("skipped", [])]:
        raise NotFound(f"There is no memory {', '.join(missing)}. `afterword list` shows the ids.")


def _confirm(client: Client, user: str | None, ids: list[str], zone: tzinfo) -> None:
    if not ids:
        confirm("Forget these skills for good?", "Nothing was forgotten.")
        return
    some = asyncio.run(client.post("/api/fetch", ids=ids[:10], use=False, user_id=user))["results"]
    preview = render.listed({"results": some, "cursor": None}, zone)
    typer.echo(printable(preview), err=True)
    confirm(f"Forget {count(len(ids))} for good?", "Nothing was forgotten.")


async def _forget_exactly(
    client: Client, user: str | None, preview: dict[str, Any]
) -> dict[str, Any]:
    """Forgets what the user agreed to, and nothing that has come to match since."""
    gone = []
    for name in preview.get("skills", []):
        await client.delete(f"/api/skills/{segment(name)}", user_id=user)
    for some in batches_of(preview["ids"], limits.IDS):
        gone += (await client.post("/forget/ids", ids=some, user_id=user))["ids"]
    return preview | {"forgotten": len(gone), "ids": gone, "dry_run": False}
