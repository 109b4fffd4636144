"""Commands for facts and the timeline."""

import asyncio
from datetime import datetime, tzinfo
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from afterword.cli import options
from afterword.cli.options import Reply, client_here, confirm, count, local_project, report
from afterword.config.settings import load_settings

commands = typer.Typer()

_DATES = {"time": "%Y-%m-%d %H:%M", "week": "%Y-%m-%d week", "month": "%Y-%m", "year": "%Y"}


@commands.command()
def facts(
    about: Annotated[list[str] | None, Argument(help="An entity, such as Postgres.")] = None,
    entity: Annotated[str | None, Option(help="The same, as an option.")] = None,
    as_of: Annotated[str | None, Option(help="What was true then.")] = None,
    known_at: Annotated[str | None, Option(help="What was believed then.")] = None,
    history: Annotated[bool, Option("--history", help="Closed facts too.")] = False,
    group: options.Group = None,
    limit: options.Limit = 50,
    cursor: options.Cursor = None,
    project: options.Project = None,
    user: options.User = None,
    as_json: options.Json = False,
    env_file: options.EnvFile = None,
) -> None:
    """List what is true now, or was."""
    settings = load_settings(env_file)
    call = client_here(settings).get(
        "/api/facts",
        entity=entity or " ".join(about or []) or None,
        as_of=as_of,
        known_at=known_at,
        history=history,
        group_id=group,
        limit=limit,
        cursor=cursor,
        project=local_project(project),
        user_id=user,
    )
    report(asyncio.run(call), as_json, partial(_facts, zone=settings.zone))


@commands.command()
def timeline(
    query: Annotated[list[str] | None, Argument(help="Omit it for the latest events.")] = None,
    since: options.Since = None,
    until: options.Until = None,
    group: options.Group = None,
    limit: options.Limit = 20,
    cursor: options.Cursor = None,
    project: options.Project = None,
    user: options.User = None,
    as_json: options.Json = False,
    env_file: options.EnvFile = None,
) -> None:
    """List what happened when."""
    settings = load_settings(env_file)
    call = client_here(settings).post(
        "/api/recall/timeline",
        query=" ".join(query or []) or None,
        since=since,
        until=until,
        group_id=group,
        limit=limit,
        cursor=cursor,
        project=local_project(project),
        user_id=user,
    )
    report(asyncio.run(call), as_json, partial(_timeline, zone=settings.zone))


@commands.command()
def extract(
    since: options.Since = None,
    until: options.Until = None,
    project: options.Project = None,
    user: options.User = None,
    yes: options.Yes = False,
    as_json: options.Json = False,
    env_file: options.EnvFile = None,
) -> None:
    """Have the LLM read turns from before it was configured. It shows the cost, and asks."""
    filters = {"since": since, "until": until, "project": local_project(project), "user_id": user}
    post = partial(client_here(load_settings(env_file)).post, "/api/extract", **filters)
    if not yes and (plan := asyncio.run(post(dry_run=True)))["turns"]:
        confirm(f"Read {_cost(plan)}?", "Nothing was queued.")
    report(asyncio.run(post()), as_json, lambda reply: f"Queued {_cost(reply)}.")


@commands.command("git-sync", hidden=True)
def git_sync(env_file: options.EnvFile = None) -> None:
    """Send this repository's new commits to the timeline. The git hooks run this."""
    from afterword.client.launch import ensure_answering
    from afterword.importing import commits

    settings = load_settings(env_file)
    if settings.hooks and not commits.refusal(Path.cwd()):
        if settings.autostart:
            asyncio.run(ensure_answering(settings))
        asyncio.run(commits.send(client_here(settings), Path.cwd()))


def _cost(plan: Reply) -> str:
    return f"{count(plan['turns'], 'turn')}, for about {count(plan['calls'], 'LLM call')}"


def _date(at: str, zone: tzinfo, precision: str = "day") -> str:
    return datetime.fromisoformat(at).astimezone(zone).strftime(_DATES.get(precision, "%Y-%m-%d"))


def _facts(reply: Reply, zone: tzinfo) -> str:
    lines = []
    for fact in reply["results"]:
        end = _date(fact["valid_to"], zone) if fact["valid_to"] else "now"
        held = f"{_date(fact['valid_from'], zone)} to {end}"
        lines.append(f"{fact['id']:<8} {held:<24}  {fact['text']}  ({fact['sources'][0]})")
    return _page(lines, reply, "More") or "No facts."


def _timeline(reply: Reply, zone: tzinfo) -> str:
    lines = [
        f"{entry['id']:<8} {_date(entry['at'], zone, entry['precision']):<16}  "
        + entry["text"].partition("\n")[0]
        + (f"  ({origin})" if origin else "")
        for entry in reply["results"]
        for origin in [entry.get("commit", "")[:8] or ", ".join(entry["sources"][:3])]
    ]
    if lines and not reply["confident"]:
        lines.insert(0, "Nothing matches well. The nearest:")
    if (more := reply.get("more")) and not reply["cursor"]:
        lines.append(f"{more:,} more match: raise --limit.")
    if unmatched := reply.get("unmatched"):
        lines.append(f"Left out for matching poorly: {unmatched:,}. Omit the query to list all.")
    return _page(lines, reply, f"{more:,} earlier" if more else "Earlier") or "No events."


def _page(lines: list[str], reply: Reply, more: str) -> str:
    return "\n".join([*lines, f"{more}: --cursor {reply['cursor']}"] if reply["cursor"] else lines)
