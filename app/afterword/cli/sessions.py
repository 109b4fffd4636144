"""Commands that list sessions, and that print the board."""

import asyncio
from datetime import tzinfo
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from afterword.cli import options
from afterword.cli.options import Reply, client_here, count, local_project, report
from afterword.cli.output import when
from afterword.client.connect import connect
from afterword.client.rest import Client
from afterword.config.settings import load_settings
from afterword.core.errors import AfterwordError
from afterword_hooks.repository import branch_of

commands = typer.Typer()

_FILES = 20
_MOST_TURNS = 1_000


@commands.command()
def sessions(
    id: Annotated[str | None, Argument(help="A session to outline, turn by turn.")] = None,
    since: Annotated[str | None, Option(help="A date, or words such as 'last week'.")] = None,
    until: Annotated[str | None, Option(help="The same. It is included.")] = None,
    branch: Annotated[str | None, Option(help="A branch's name, or a part of it.")] = None,
    files: Annotated[list[str] | None, Option("--file", help="Sessions that touched it.")] = None,
    limit: options.Limit = 20,
    cursor: options.Cursor = None,
    project: options.Project = None,
    user: options.User = None,
    as_json: options.Json = False,
    env_file: options.EnvFile = None,
) -> None:
    """List sessions, the latest first, with what each was asked and how it ended."""
    settings = load_settings(env_file)
    filters = {"since": since, "until": until, "branch": branch, "files": files, "cursor": cursor}
    if id is None:
        call = client_here(settings).get(
            "/api/sessions", limit=limit, project=local_project(project), user_id=user, **filters
        )
        report(asyncio.run(call), as_json, partial(_listed, zone=settings.zone))
    elif any(filters.values()):
        raise AfterwordError("Give a session's id, or options that select sessions, but not both.")
    else:
        reply = asyncio.run(_whole_outline(connect(settings), id, user))
        report(reply, as_json, partial(_outlined, zone=settings.zone))


@commands.command()
def board(
    branch: Annotated[str | None, Option(help="Default: the one that is checked out.")] = None,
    as_of: Annotated[str | None, Option(help="As it would have been then.")] = None,
    compacted: Annotated[
        str | None, Option(metavar="SESSION", help="As this session gets it after a compaction.")
    ] = None,
    max_tokens: Annotated[int | None, Option(help="The board's budget.")] = None,
    project: options.Project = None,
    user: options.User = None,
    as_json: options.Json = False,
    env_file: options.EnvFile = None,
) -> None:
    """Print what an agent is told when a session starts here."""
    settings = load_settings(env_file)
    # This folder's branch says nothing of another project.
    here = None if project else Path.cwd()
    query = {
        "project": local_project(project),
        "user_id": user,
        "branch": branch or (here and branch_of(here)),
        "directory": here and str(here),
        "as_of": as_of,
        "exclude_session": compacted,
        "compacted": bool(compacted) or None,
        "max_tokens": max_tokens,
    }
    # The hook sends this machine's settings too, in case the server is another's.
    for name, setting in (("max_items", "board_items"), ("max_tokens", "board_tokens")):
        if query.get(name) is None and setting in settings.model_fields_set:
            query[name] = getattr(settings, setting)
    if compacted:
        # The server would take an unknown session for one without turns, and hand over another.
        outline = {"session_id": compacted, "user_id": user, "limit": 1}
        asyncio.run(connect(settings).get("/api/sessions/outline", **outline))
    text = asyncio.run(client_here(settings).text("/context", **query))
    report({"board": text}, as_json, lambda _: text.rstrip() or "The board is empty.")


async def _whole_outline(client: Client, session_id: str, user: str | None) -> Reply:
    page = partial(
        client.get, "/api/sessions/outline", session_id=session_id, user_id=user, limit=_MOST_TURNS
    )
    reply = await page()
    while reply["next_offset"]:
        more = await page(offset=reply["next_offset"])
        reply = more | {"results": reply["results"] + more["results"]}
    return reply


def _listed(reply: Reply, zone: tzinfo) -> str:
    blocks = [
        _lines(_heading(session, zone), Asked=session["title"], Ended=session["outcome"])
        for session in reply["results"]
    ]
    if reply["cursor"]:
        blocks.append(
            f"{count(reply['total'], 'session')} in all. More: --cursor {reply['cursor']}"
        )
    return "\n\n".join(blocks) or "No sessions."


def _outlined(reply: Reply, zone: tzinfo) -> str:
    files = reply["changed_files"]
    more = f" and {len(files) - _FILES} more, which --json has" if files[_FILES:] else ""
    left = {"Todos": "; ".join(reply["open_todos"]), "Changed": ", ".join(files[:_FILES]) + more}
    turns = (
        _lines(
            f"{turn['id']}  {when(turn['at'], zone)}{'  (undone)' if turn.get('undone') else ''}",
            Asked=turn["asked"],
            Agent=turn["answered"],
        )
        for turn in reply["results"]
    )
    return "\n\n".join([_lines(_heading(reply["session"], zone), **left), *turns])


def _heading(session: Reply, zone: tzinfo) -> str:
    start, end = when(session["started_at"], zone), when(session["ended_at"], zone)
    span = start if start == end else f"{start} to {end.removeprefix(start.split()[0]).strip()}"
    fields = (span, session["branch"], count(session["turns"], "turn"), session["session_id"])
    return "  ".join(filter(None, fields))


def _lines(heading: str, **texts: str) -> str:
    return "\n".join([heading, *(f"  {label}: {text}" for label, text in texts.items() if text)])
