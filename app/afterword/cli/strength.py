"""Commands for how strongly memories are held: feedback, pins, merges, fading and summaries."""

import asyncio
from functools import partial
from typing import Annotated

import typer
from typer import Argument, Option

from afterword.cli import options, output
from afterword.cli.options import Reply, client_here, local_project, report
from afterword.client.connect import connect, own_user
from afterword.client.rest import Client, memory_path, segment
from afterword.config.settings import load_settings
from afterword.core.errors import AfterwordError, NotFound

commands = typer.Typer()

Id = Annotated[str, Argument(help="Such as e:12 or n:7.")]
DryRun = Annotated[bool, Option("--dry-run", help="Only say what would change.")]


@commands.command()
def similar(
    id: Id,
    threshold: Annotated[float | None, Option(help="From 0 to 1. Default: 0.65.")] = None,
    limit: Annotated[int | None, Option("--limit", "-n", help="At most this many.")] = None,
    user: options.User = None,
    as_json: options.Json = False,
    env_file: options.EnvFile = None,
) -> None:
    """List the memories that are nearest to one in meaning."""
    call = connect(load_settings(env_file)).post(
        memory_path(id, "similar"), threshold=threshold, limit=limit, user_id=user
    )
    report(asyncio.run(call), as_json, output.similar)


@commands.command()
def merge(
    id: Id,
    target: Annotated[str | None, Argument(metavar="into", help="The one that stays.")] = None,
    into: Annotated[str | None, Option(help="The same, as an option.")] = None,
    llm: Annotated[
        bool, Option("--llm", help="Have the LLM rewrite the note to say both.")
    ] = False,
    undo: Annotated[bool, Option("--undo", help="Take a merged memory out again.")] = False,
    user: options.User = None,
    as_json: options.Json = False,
    env_file: options.EnvFile = None,
) -> None:
    """Merge a memory into another, or undo that."""
    if sum(map(bool, (target, into, undo))) != 1 or (undo and llm):
        raise AfterwordError("Give `merge ID INTO`, with or without --llm, or `merge ID --undo`.")
    post = partial(connect(load_settings(env_file)).post, user_id=user)
    if undo:
        report(asyncio.run(post(memory_path(id, "unmerge"))), as_json, output.unmerged)
    else:
        call = post(memory_path(id, "merge"), into=target or into, llm=llm)
        report(asyncio.run(call), as_json, output.merged)


@commands.command()
def pin(
    ids: Annotated[list[str], Argument(help="Such as e:12 or n:7.")],
    off: Annotated[bool, Option("--off", help="Let them fade again.")] = False,
    user: options.User = None,
    as_json: options.Json = False,
    env_file: options.EnvFile = None,
) -> None:
    """Keep memories from fading, and from a forget by age or importance."""
    reply = asyncio.run(_pin(connect(load_settings(env_file)), user, ids, pinned=not off))
    report(reply, as_json, partial(output.pinned, off=off))
    _require_all(reply)


async def _pin(client: Client, user: str | None, ids: list[str], *, pinned: bool) -> Reply:
    """Pin or unpin the memories that exist, and report the unknown ids as skipped."""
    found = await client.post("/api/fetch", ids=ids, use=False, user_id=user)
    paths = [memory_path(memory["id"], "pin") for memory in found["results"]]
    return found | {"results": [await client.post(p, pinned=pinned, user_id=user) for p in paths]}


@commands.command()
def feedback(
    outcome: Annotated[str, Option(help="helpful, misleading or neutral.")],
    ids: Annotated[list[str] | None, Argument(help="Such as e:12 or n:7.")] = None,
    tracking_id: Annotated[str | None, Option(help="A recall's, from its --json.")] = None,
    user: options.User = None,
    as_json: options.Json = False,
    env_file: options.EnvFile = None,
) -> None:
    """Say whether memories helped."""
    if not (ids or tracking_id):
        raise AfterwordError("Say which memories: their ids, or a recall's --tracking-id.")
    call = connect(load_settings(env_file)).post(
        "/api/reinforce", ids=ids or None, tracking_id=tracking_id, outcome=outcome, user_id=user
    )
    reply = asyncio.run(call)
    report(reply, as_json, partial(output.reinforced, outcome=outcome.strip().lower()))
    _require_all(reply)


def _require_all(reply: Reply) -> None:
    if skipped := [f"{skip['id']}: {skip['reason']}" for skip in reply["skipped"]]:
        raise NotFound(f"Skipped {'; '.join(skipped)}. `afterword list` shows the ids.")


@commands.command()
def decay(
    dry_run: DryRun = False,
    user: options.User = None,
    as_json: options.Json = False,
    env_file: options.EnvFile = None,
) -> None:
    """Drop faded links, and queue old sessions for a summary. It deletes no memory."""
    call = connect(load_settings(env_file)).post("/api/decay", dry_run=dry_run, user_id=user)
    report(asyncio.run(call), as_json, output.decayed)


@commands.command()
def consolidate(
    days: Annotated[float | None, Option(help="Turns older than this. Default: 7.")] = None,
    session: options.Session = None,
    dry_run: DryRun = False,
    project: options.Project = None,
    user: options.User = None,
    as_json: options.Json = False,
    env_file: options.EnvFile = None,
) -> None:
    """Summarise old sessions. Their turns stay."""
    call = client_here(load_settings(env_file)).post(
        "/api/consolidate",
        days=days,
        session_id=session,
        dry_run=dry_run,
        project=local_project(project),
        user_id=user,
    )
    report(asyncio.run(call), as_json, output.consolidated)


@commands.command()
def stats(
    project: options.Project = None,
    user: options.User = None,
    as_json: options.Json = False,
    env_file: options.EnvFile = None,
) -> None:
    """Count the memories by kind, type, tier and level, and their links."""
    settings = load_settings(env_file)
    get = partial(client_here(settings).get, project=local_project(project))
    user = user or own_user(settings)
    reply = asyncio.run(get(f"/api/users/{segment(user)}/stats"))
    reply["graph"] = asyncio.run(get(f"/api/graph/{segment(user)}/stats"))
    report(reply, as_json, partial(output.stats, zone=settings.zone))
