"""The `history` command, which tells which sessions changed a file and why."""

import asyncio
import os
from datetime import tzinfo
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from afterword.cli import options, output
from afterword.cli.options import Reply, client_here, count, local_project, report
from afterword.config.settings import load_settings
from afterword_hooks.repository import checkout_of

commands = typer.Typer()


@commands.command()
def history(
    file: Annotated[str, typer.Argument(help="A path, or the end of one. It may be gone by now.")],
    limit: options.Limit = 20,
    project: options.Project = None,
    user: options.User = None,
    as_json: options.Json = False,
    env_file: options.EnvFile = None,
) -> None:
    """List the sessions that changed a file and why, in any clone or worktree."""
    settings = load_settings(env_file)
    call = client_here(settings).get(
        "/api/files/history",
        path=_from_root(file),
        limit=limit,
        project=local_project(project),
        user_id=user,
    )
    report(asyncio.run(call), as_json, partial(_lines, zone=settings.zone))


def _from_root(file: str) -> str:
    """Returns the path from the top of its checkout, which is the same in every clone."""
    path = Path(os.path.normpath(Path.cwd() / file))
    is_placed = file.startswith(("./", "../")) or (
        Path(file).is_absolute() and path.parent.is_dir()
    )
    if not (path.exists() or is_placed):
        return file
    top = checkout_of(str(path.parent))
    return os.path.relpath(path, top) if top else str(path)


def _lines(reply: Reply, zone: tzinfo) -> str:
    lines = [] if reply["total"] else [f"No session changed {reply['path']}."]
    for change in reply["results"]:
        fields = (
            output.when(change["at"], zone),
            change["turn_ids"][0],
            change["branch"],
            change["path"] != reply["path"] and change["path"],
            " → ".join(filter(None, (change["asked"], change["said"]))),
        )
        lines.append("  ".join(filter(None, fields)))
    if left := reply["total"] - len(reply["results"]):
        lines.append(f"{count(left, 'earlier session')} more: pass --limit {reply['total']}.")
    if reply["notes"]:
        lines += ["", "Decisions and traps:"]
        lines += [f"{note['id']}  {' '.join(note['text'].split())}" for note in reply["notes"]]
    return "\n".join(lines)
