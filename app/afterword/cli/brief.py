"""The `brief` command, which prints the briefing or writes it into the repository."""

import asyncio
import os
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from afterword.cli import options
from afterword.cli.options import Reply, client_here, count, local_project, printable, report
from afterword.client.connect import connect
from afterword.config.settings import Settings, load_settings
from afterword.core.errors import AfterwordError
from afterword_hooks.repository import outermost_checkout_of, project_names

commands = typer.Typer()

_EMPTY = "The briefing is empty. `afterword distil` reads it from your sessions."


@commands.command()
def brief(
    write: Annotated[
        bool, Option("--write", help="Put the project's own items into AGENTS.md or CLAUDE.md.")
    ] = False,
    file: Annotated[Path | None, Option(help="With --write, this file in place of those.")] = None,
    project: options.Project = None,
    user: options.User = None,
    as_json: options.Json = False,
    env_file: options.EnvFile = None,
) -> None:
    """Print the project's rules, decisions, traps and facts."""
    settings = load_settings(env_file)
    scope = {"project": local_project(project), "user_id": user}
    if write:
        report(_write(settings, file, scope), as_json, _written)
    elif file:
        raise AfterwordError("--file says where --write writes. Pass both, or neither.")
    elif not as_json and (text := asyncio.run(client_here(settings).text("/api/brief", **scope))):
        print(printable(text), end="")
    else:
        # An empty list comes with a hint if the project is unknown.
        call = client_here(settings).get_all("/api/brief/items", limit=1000, **scope)
        report(asyncio.run(call), as_json, lambda _: _EMPTY)


def _write(settings: Settings, file: Path | None, scope: Reply) -> Reply:
    from afterword.install import brief_block

    # A submodule's work counts as its superproject's, whose items must stay out of the submodule.
    root = Path(outermost_checkout_of(str(Path.cwd())) or Path.cwd())
    if not ((names := project_names(root)) or scope["project"]):
        raise AfterwordError("This is no repository. Run --write in one, or name a --project.")
    paths = [Path(os.path.realpath(file))] if file else brief_block.targets_in(root)
    for path in paths:
        brief_block.check(path)
    call = connect(settings, names).post("/api/brief/files", paths=list(map(str, paths)), **scope)
    reply = asyncio.run(call)
    changed = {str(path): brief_block.write(path, reply["text"]) for path in paths}
    return reply | {"changed": changed}


def _written(reply: Reply) -> str:
    changed = [path for path, is_changed in reply["changed"].items() if is_changed]
    if not reply["ids"]:
        emptied = [f"Emptied the block in {path}." for path in changed]
        return "\n".join(["The project has no items of its own to write.", *emptied])
    items = count(len(reply["ids"]), "item")
    return "\n".join(
        f"Wrote {items} to {path}. Read them before you commit."
        if path in changed
        else f"{path} has the {items} already."
        for path in reply["changed"]
    )
