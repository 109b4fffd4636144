"""The `project` commands, which list and merge projects and keep them out of capture."""

import asyncio
from datetime import tzinfo
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from afterword.cli import options, output
from afterword.cli.options import Reply, confirm, count, local_project, report
from afterword.client.connect import connect
from afterword.config.settings import load_settings
from afterword.core.errors import AfterwordError, NotFound
from afterword_hooks.repository import is_remote, plain_name, project_names
from afterword_hooks.rules import Rules, changing_rules, is_path, load_rules

commands = typer.Typer(help="List, merge and ignore projects.", no_args_is_help=True)

Entries = Annotated[
    list[str] | None, Argument(help="Folders, remotes, names or globs. Default: this repository.")
]
Remove = Annotated[bool, Option("--remove", "--undo", help="Take them off the list.")]


@commands.command("list")
def list_projects(
    user: options.User = None, as_json: options.Json = False, env_file: options.EnvFile = None
) -> None:
    """List the projects, and what is kept out."""
    settings, rules = load_settings(env_file), load_rules()
    reply = asyncio.run(connect(settings).get_all("/api/projects", user_id=user))
    for project in reply["results"]:
        project["kept_out"] = rules.refusal(None, [project["name"], *project["aliases"]])
    report(reply | _lists(rules), as_json, partial(_table, zone=settings.zone))


@commands.command()
def merge(
    project: Annotated[str, Argument(help="The project that ends.")],
    into: Annotated[str, Argument(help="The one that takes its memories and its names.")],
    yes: options.Yes = False,
    user: options.User = None,
    as_json: options.Json = False,
    env_file: options.EnvFile = None,
) -> None:
    """Make one project of two. It cannot be undone."""
    names = {"project": local_project(project), "into": local_project(into)}
    client = connect(load_settings(env_file))
    post = partial(client.post, "/api/projects/merge", user_id=user, **names)

    def describe(reply: Reply) -> str:
        return f"{count(reply['moved'])} from {reply['project']} to {reply['into']}"

    if not yes:
        confirm(f"Move {describe(asyncio.run(post(dry_run=True)))}?", "Nothing was merged.")
    report(asyncio.run(post()), as_json, lambda reply: f"Moved {describe(reply)}.")


@commands.command()
def ignore(
    entries: Entries = None,
    remove: Remove = False,
    as_json: options.Json = False,
    env_file: options.EnvFile = None,
) -> None:
    """Keep projects or folders out of capture, import and the board."""
    with changing_rules() as rules:
        rules.ignore = _changed(rules.ignore, entries, remove=remove)
    hint = None if remove else "What is stored stays. `afterword forget --all -p NAME` removes it."
    report(_lists(rules) | {"hint": hint}, as_json, _rules)


@commands.command()
def allow(
    entries: Entries = None,
    remove: Remove = False,
    as_json: options.Json = False,
    env_file: options.EnvFile = None,
) -> None:
    """Let projects or folders in, for the opt-in mode."""
    with changing_rules() as rules:
        rules.allow = _changed(rules.allow, entries, remove=remove)
    hint = None if rules.opt_in else "This counts only after `afterword project opt-in`."
    report(_lists(rules) | {"hint": hint}, as_json, _rules)


@commands.command("opt-in")
def opt_in(
    off: Annotated[bool, Option("--off", help="Capture all that is not ignored.")] = False,
    as_json: options.Json = False,
    env_file: options.EnvFile = None,
) -> None:
    """Capture only what `project allow` names."""
    with changing_rules() as rules:
        rules.opt_in = not off
    report(_lists(rules), as_json, _rules)


def _changed(old: list[str], given: list[str] | None, *, remove: bool) -> list[str]:
    named = given or project_names(Path.cwd())[-1:] or ["."]
    entries = [name for entry in named for name in _entries(entry)]
    if not remove:
        return list(dict.fromkeys(old + entries))
    new = [entry for entry in old if entry not in (*entries, *(given or []))]
    if new == old:
        raise NotFound(f"That is not on the list, which has: {', '.join(old) or 'nothing'}.")
    return new


def _entries(given: str) -> list[str]:
    """Return the rule entries for a name.

    A repository's root adds its remote, to cover its other clones.
    """
    if not given.strip():
        raise AfterwordError("An empty name matches nothing; name a folder or a project.")
    path = Path(given).expanduser()
    if not (is_path(given) or path.exists() or given.startswith(("./", "../"))):
        return [plain_name(given) if is_remote(given) else given]
    folder = str(path.resolve())
    names = project_names(path)
    is_root = names and is_remote(names[0]) and names[-1] == folder
    return [plain_name(names[0]), folder] if is_root else [folder]


def _lists(rules: Rules) -> Reply:
    return {"ignore": rules.ignore, "opt_in": rules.opt_in, "allow": rules.allow}


def _rules(reply: Reply) -> str:
    lines = [f"Ignored: {', '.join(reply['ignore']) or 'nothing'}"]
    if reply["opt_in"] or reply["allow"]:
        mode = "Opt-in mode" if reply["opt_in"] else "Opt-in mode is off"
        lines.append(f"{mode}. Allowed: {', '.join(reply['allow']) or 'nothing'}")
    return "\n".join(lines)


def _table(reply: Reply, zone: tzinfo) -> str:
    lines = [f"{'Memories':>8}  {'Latest':<16}  Project" if reply["results"] else "No projects."]
    for project in reply["results"]:
        latest = output.when(project["last_at"], zone) if project["last_at"] else ""
        state = f"  ({project['kept_out']})" if project["kept_out"] else ""
        lines.append(f"{project['memories']:>8}  {latest:<16}  {project['name']}{state}")
    return "\n".join([*lines, _rules(reply)])
