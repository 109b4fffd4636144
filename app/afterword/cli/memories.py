"""Commands that save, find and show memories."""

import asyncio
import sys
from functools import partial
from typing import Annotated

import typer
from typer import Argument, Option

from afterword.cli import options, output
from afterword.cli.forget import forget
from afterword.cli.options import client_here, commas, filter_of, local_project, report
from afterword.client.connect import connect
from afterword.client.rest import memory_path
from afterword.config.settings import load_settings
from afterword.core.errors import Malformed
from afterword.core.json_text import decode

commands = typer.Typer()


@commands.command()
def remember(
    text: Annotated[list[str], Argument(help="The note, or - to read it from standard input.")],
    hook: Annotated[str | None, Option(help="One line. Reusing one updates its note.")] = None,
    type: Annotated[str | None, Option(help="user, feedback, project or reference.")] = None,
    memory_type: Annotated[str | None, Option(help="Such as Decision or Learning.")] = None,
    supersedes: Annotated[str | None, Option(help="The note or fact that it replaces.")] = None,
    at: Annotated[str | None, Option(help="Backdate it.")] = None,
    tags: options.Tags = None,
    project: options.Project = None,
    user: options.User = None,
    as_json: options.Json = False,
    env_file: options.EnvFile = None,
) -> None:
    """Save a note."""
    call = client_here(load_settings(env_file)).post(
        "/api/remember",
        content=_standard_input() if text == ["-"] else " ".join(text),
        hook=hook,
        type=type,
        memory_type=memory_type,
        supersedes=supersedes,
        at=at,
        tags=commas(tags),
        project=local_project(project),
        user_id=user,
    )
    report(asyncio.run(call), as_json, lambda reply: f"{reply['id']} {reply['outcome']}")


@commands.command()
def recall(
    query: Annotated[list[str], Argument(help="A question, or an exact name, path or code.")],
    limit: options.Limit = 10,
    effort: Annotated[str | None, Option(help="fast, or deep to rerank.")] = None,
    max_tokens: Annotated[int | None, Option(help="The budget for all the texts.")] = None,
    files: Annotated[list[str] | None, Option("--file", help="Turns that touched it.")] = None,
    as_of: Annotated[str | None, Option(help="Hide what happened later.")] = None,
    start_level: Annotated[str | None, Option(help="L1 to L3, for weak matches.")] = None,
    group: options.Group = None,
    max_level: options.MaxLevel = None,
    min_salience: options.MinSalience = None,
    min_recalls: options.MinRecalls = None,
    kinds: options.Kinds = None,
    tags: options.Tags = None,
    session: options.Session = None,
    branch: options.Branch = None,
    since: options.Since = None,
    until: options.Until = None,
    project: options.Project = None,
    user: options.User = None,
    as_json: options.Json = False,
    env_file: options.EnvFile = None,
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
        branch=branch,
        as_of=as_of,
        group_id=group,
        start_level=start_level,
        max_level=max_level,
        min_salience=min_salience,
        min_recalls=min_recalls,
        **filter_of(user, project, kinds, tags, session, since, until),
    )
    report(asyncio.run(call), as_json, partial(output.recalled, zone=settings.zone))


@commands.command("list")
def list_memories(
    limit: options.Limit = 20,
    cursor: options.Cursor = None,
    max_level: options.MaxLevel = None,
    min_salience: options.MinSalience = None,
    min_recalls: options.MinRecalls = None,
    kinds: options.Kinds = None,
    tags: options.Tags = None,
    session: options.Session = None,
    branch: options.Branch = None,
    since: options.Since = None,
    until: options.Until = None,
    project: options.Project = None,
    user: options.User = None,
    as_json: options.Json = False,
    env_file: options.EnvFile = None,
) -> None:
    """List memories, newest first."""
    filters = filter_of(user, project, kinds, tags, session, since, until) | {"branch": branch}
    filters |= {"max_level": max_level, "min_salience": min_salience, "min_recalls": min_recalls}
    settings = load_settings(env_file)
    call = client_here(settings).post("/api/search/advanced", limit=limit, cursor=cursor, **filters)
    report(asyncio.run(call), as_json, partial(output.listed, zone=settings.zone))


@commands.command()
def show(
    id: Annotated[str, Argument(help="Such as e:12 or n:7.")],
    user: options.User = None,
    as_json: options.Json = False,
    env_file: options.EnvFile = None,
) -> None:
    """Show one memory in full."""
    settings = load_settings(env_file)
    call = connect(settings).get(memory_path(id), user_id=user)
    report(asyncio.run(call), as_json, partial(output.memory, zone=settings.zone))


commands.command()(forget)


def _standard_input() -> str:
    try:
        return decode(sys.stdin.buffer.read(), "surrogatepass")
    except UnicodeDecodeError as error:
        raise Malformed(f"the text is not UTF-8: byte {error.start} is invalid") from None
