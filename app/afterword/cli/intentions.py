"""Commands for open loops and scripts."""

import asyncio
import os
import re
from datetime import tzinfo
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from afterword.cli import options
from afterword.cli.options import Reply, client_here, local_project, report
from afterword.cli.output import when
from afterword.client.connect import connect
from afterword.client.rest import intention_path
from afterword.config.settings import Settings, load_settings
from afterword.core.errors import AfterwordError, NotFound
from afterword_hooks.repository import checkout_of, outermost_checkout_of

intent = typer.Typer(help="Open loops: work that comes back on a cue.", no_args_is_help=True)
script = typer.Typer(help="Routines with steps, which a cue raises.", no_args_is_help=True)

_FROM_HERE = re.compile(r"(?i)^\s*(?:event:)?file.open:\s*(\.\.?/.*)")

Id = Annotated[str, Argument(help="Such as loop-a1b2c3d4.")]
Cues = Annotated[
    list[str] | None,
    Option(
        "--cue",
        help="time:<ISO or +2h>, cron:<5 fields>, event:file_open:<path from the project's root>, "
        "event:branch_switch:<branch> or event:error_pattern:<regex>. Repeat it.",
    ),
]
Files = Annotated[list[str] | None, Option("--file", help="A cue on this file, from here.")]
Directory = Annotated[str | None, Option("--directory", "--dir", help="It comes up only there.")]
Expires = Annotated[str | None, Option(help="A date, a time, or a delay such as 14d.")]


@intent.command("add")
def add_loop(
    text: Annotated[list[str], Argument(help="What is left to do.")],
    cues: Cues = None,
    files: Files = None,
    directory: Directory = None,
    expires: Expires = None,
    project: options.Project = None,
    user: options.User = None,
    as_json: options.Json = False,
    env_file: options.EnvFile = None,
) -> None:
    """Open a loop. The same text adds the cues to the one that is open."""
    fields = _location_fields(cues, files, directory, project)
    fields |= {"expires": expires, "user_id": user}
    _arm(load_settings(env_file), as_json, text=" ".join(text), **fields)


@intent.command("list")
def list_loops(
    status: Annotated[str, Option(help="open, armed, fired, closed, expired or all.")] = "open",
    everything: Annotated[bool, Option("--all", help="The same as --status all.")] = False,
    project: options.Project = None,
    user: options.User = None,
    as_json: options.Json = False,
    env_file: options.EnvFile = None,
) -> None:
    """List the loops, the due ones first."""
    settings = load_settings(env_file)
    reply = _listed(settings, "loop", project, user, "all" if everything else status)
    report(reply, as_json, lambda _: _blocks(reply["results"], settings.zone) or "No loops.")


@intent.command()
def close(
    id: Id,
    commit: Annotated[str | None, Option(help="The SHA of the commit that finished it.")] = None,
    user: options.User = None,
    as_json: options.Json = False,
    env_file: options.EnvFile = None,
) -> None:
    """Close a loop, and cancel its cues."""
    client = connect(load_settings(env_file))
    reply = asyncio.run(client.post(intention_path(id, "close"), commit=commit, user_id=user))
    report(reply, as_json, lambda _: f"Closed {reply['id']}: {_on_one_line(reply)}")


@intent.command()
def fire(
    id: Id,
    user: options.User = None,
    as_json: options.Json = False,
    env_file: options.EnvFile = None,
) -> None:
    """Make a loop or a script due, so that the next session or prompt gets it."""
    client = connect(load_settings(env_file))
    reply = asyncio.run(client.post(intention_path(id, "fire"), user_id=user))
    report(reply, as_json, lambda _: f"{reply['id']} is due until a session has received it.")


@intent.command()
def resolve(
    session: options.Session = None,
    project: options.Project = None,
    user: options.User = None,
    as_json: options.Json = False,
    env_file: options.EnvFile = None,
) -> None:
    """End what has expired, and fire what is due. Without --session, that stays due."""
    settings = load_settings(env_file)
    call = client_here(settings).post(
        "/api/cues/resolve", session_id=session, project=local_project(project), user_id=user
    )

    def for_people(reply: Reply) -> str:
        expired = [f"Expired: {', '.join(reply['expired'])}"] if reply["expired"] else []
        return "\n".join([_blocks(reply["fired"], settings.zone) or "Nothing is due.", *expired])

    report(asyncio.run(call), as_json, for_people)


@script.command("add")
def add_script(
    name: Annotated[str, Argument(help="The same name replaces that script.")],
    given: Annotated[list[str] | None, Argument(metavar="[steps]...", help="In order.")] = None,
    steps: Annotated[list[str] | None, Option("--step", help="The same, as an option.")] = None,
    text: Annotated[str | None, Option("--text", "--description", help="What it is for.")] = None,
    cues: Cues = None,
    files: Files = None,
    directory: Directory = None,
    expires: Expires = None,
    project: options.Project = None,
    user: options.User = None,
    as_json: options.Json = False,
    env_file: options.EnvFile = None,
) -> None:
    """Save a routine."""
    if given and steps:
        raise AfterwordError("Give the steps as arguments or with --step, not in both ways.")
    fields = _location_fields(cues, files, directory, project)
    fields |= {"expires": expires, "user_id": user}
    _arm(load_settings(env_file), as_json, name=name, steps=given or steps, text=text, **fields)


@script.command("list")
def list_scripts(
    project: options.Project = None,
    user: options.User = None,
    as_json: options.Json = False,
    env_file: options.EnvFile = None,
) -> None:
    """List the scripts, with their steps."""
    settings = load_settings(env_file)
    reply = _listed(settings, "script", project, user, "open")
    report(reply, as_json, lambda _: _blocks(reply["results"], settings.zone) or "No scripts.")


@script.command()
def remove(
    name: Annotated[str, Argument(help="Its name or id.")],
    project: options.Project = None,
    user: options.User = None,
    yes: options.Yes = False,
    as_json: options.Json = False,
    env_file: options.EnvFile = None,
) -> None:
    """Delete a script for good."""
    settings, wanted = load_settings(env_file), " ".join(name.lower().split())
    scripts = _listed(settings, "script", project, user, "all")["results"]
    found = [script for script in scripts if wanted in (script["id"], script["name"].lower())]
    if not found:
        raise NotFound(f"There is no script {name} here. `afterword script list` shows them.")
    if found[1:]:
        named = ", ".join(f"{script['id']} ({script['project'] or 'global'})" for script in found)
        raise AfterwordError(f"Several scripts have that name. Give the id: {named}.")
    reply = asyncio.run(connect(settings).post("/forget/ids", ids=[found[0]["id"]], user_id=user))
    report(reply, as_json, lambda _: f"Removed:\n{_blocks(found, settings.zone)}")


def _location_fields(
    cues: list[str] | None, files: list[str] | None, directory: str | None, project: str | None
) -> dict[str, Any]:
    """Return the cues, directory and project, resolving paths here since the server cannot."""
    given = [_FROM_HERE.sub(lambda match: _file_cue(match[1], project), cue) for cue in cues or []]
    given += [_file_cue(path, project) for path in files or []]
    folder = directory and _from_root(directory, project)
    if directory and folder == ".":
        folder = os.path.abspath(directory)  # noqa: PTH100
    return {"cues": given, "directory": folder, "project": local_project(project)}


def _file_cue(path: str, project: str | None) -> str:
    return f"event:file_open:{path.strip() and _from_root(path, project)}"


def _from_root(given: str, project: str | None) -> str:
    path = Path(os.path.normpath(Path(given).expanduser().absolute()))
    top_of = checkout_of if project else outermost_checkout_of
    top, here = top_of(str(path)), top_of(str(Path.cwd()))
    if top and not project and not (here and Path(top).samefile(here)):
        raise AfterwordError(f"{given} is in another repository. Run this in {top}.")
    return (path.relative_to(top) if top else path).as_posix()


def _arm(settings: Settings, as_json: bool, **fields: Any) -> None:
    reply = asyncio.run(client_here(settings).post("/api/intentions", **fields))
    report(reply, as_json, lambda _: _blocks([reply], settings.zone))


def _listed(
    settings: Settings, kind: str, project: str | None, user: str | None, status: str
) -> Reply:
    filters = {"kind": kind, "status": status, "project": local_project(project), "user_id": user}
    return asyncio.run(client_here(settings).get_all("/api/intentions", limit=1000, **filters))


def _on_one_line(intention: Reply) -> str:
    return " ".join(intention["text"].split())


def _blocks(intentions: list[Reply], zone: tzinfo) -> str:
    return "\n".join(line for intention in intentions for line in _lines(intention, zone))


def _lines(intention: Reply, zone: tzinfo) -> list[str]:
    title = _on_one_line(intention)
    title = title if intention.get("name", title) == title else f"{intention['name']}: {title}"
    details = [
        intention["project"] or "global",
        intention["directory"] and f"in {intention['directory']}",
        intention["expires"] and f"until {when(intention['expires'], zone)}",
        intention["commit"] and f"by commit {intention['commit'][:12]}",
    ]
    state = "due" if intention["due_since"] else intention["status"]
    return [
        f"{intention['id']}  {state:<7}  {title}",
        f"  {', '.join(filter(None, details))}",
        *(f"  {_cue(cue, zone)}" for cue in intention["cues"]),
        *(f"  {number}. {step}" for number, step in enumerate(intention.get("steps", []), 1)),
    ]


def _cue(cue: Reply, zone: tzinfo) -> str:
    if cue["kind"] == "time":
        return f"time:{when(cue['cue'].partition(':')[2], zone)}  ({cue['status']})"
    if cue["next_at"] and cue["status"] == "armed":
        return f"{cue['cue']}  (armed, next at {when(cue['next_at'], zone)})"
    return f"{cue['cue']}  ({cue['status']})"
