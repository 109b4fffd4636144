"""The `dream` command, which drafts skills, and the `skills` commands."""

import asyncio
import difflib
import textwrap
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from afterword.cli import options
from afterword.cli.options import Reply, confirm, count, local_project, report
from afterword.client.connect import connect, own_user
from afterword.config.settings import Settings, load_settings
from afterword.core.errors import AfterwordError, Conflict, blaming

if TYPE_CHECKING:
    from afterword.install.skill_sync import SyncOptions

dream_command = typer.Typer()
commands = typer.Typer(help="Read, accept and install drafted skills.", no_args_is_help=True)

Name = Annotated[str, Argument(help="As `afterword skills list` shows it.")]
Project = Annotated[str | None, Option("--project", "-p", help="Only this one. Default: all.")]
_ACTIONS = {
    "installed": "installed{ at}",
    "updated": "updated from the server{; your text is kept in}",
    "uploaded": "uploaded{; the server's earlier text is kept in}",
    "removed": "no longer accepted, and removed{ to}",
    "rejected": "deleted here, and so rejected; `afterword skills accept` takes it back",
    "released": "no longer accepted, but edited here; the file stays, and is not synced",
    "conflict": "differs on the two sides, and neither was touched{; the server's text is in}",
    "skipped": "skipped{:}",
}


class Side(StrEnum):
    local = "local"
    server = "server"


@dream_command.command()
def dream(
    project: Project = None,
    user: options.User = None,
    as_json: options.Json = False,
    env_file: options.EnvFile = None,
) -> None:
    """Draft skills from what recurs across sessions. It installs nothing."""
    client = connect(load_settings(env_file))
    call = client.post("/api/dream", project=local_project(project), user_id=user)
    report(asyncio.run(call), as_json, _dreamed)


@commands.command("list")
def list_skills(
    status: Annotated[str | None, Option(help="draft, accepted or rejected.")] = None,
    project: Project = None,
    user: options.User = None,
    as_json: options.Json = False,
    env_file: options.EnvFile = None,
) -> None:
    """List the skills and the drafts."""
    call = connect(load_settings(env_file)).get_all(
        "/api/skills", status=status, project=local_project(project), limit=1000, user_id=user
    )
    report(asyncio.run(call), as_json, _listed)


@commands.command()
def show(
    name: Name,
    user: options.User = None,
    as_json: options.Json = False,
    env_file: options.EnvFile = None,
) -> None:
    """Print a skill's SKILL.md, and what a waiting revision would change."""
    call = connect(load_settings(env_file)).get(_path(name), user_id=user)
    report(asyncio.run(call), as_json, _shown)


@commands.command()
def accept(
    name: Name,
    install: Annotated[bool, Option("--install", help="Sync this one skill too.")] = False,
    new_name: Annotated[str | None, Option("--as", help="Give it this name.")] = None,
    replace_edits: Annotated[
        bool, Option("--replace-edits", help="Let a revision replace a text that you edited.")
    ] = False,
    user: options.User = None,
    as_json: options.Json = False,
    env_file: options.EnvFile = None,
) -> None:
    """Accept a draft or a revision, or take a rejected skill back."""
    from afterword.install.skill_sync import SyncOptions

    settings = load_settings(env_file)
    call = connect(settings).post(
        f"{_path(name)}/accept", name=new_name, replace_edits=replace_edits, user_id=user
    )
    reply = asyncio.run(call)
    if install:
        choices = SyncOptions(only=[new_name or name], former=name, reinstall=True)
        reply["sync"] = _sync(settings, user, choices)
    report(reply, as_json, _accepted)
    _require_all(reply.get("sync", {"results": []}))


@commands.command()
def reject(
    name: Name,
    whole: Annotated[bool, Option("--whole", help="The skill, and not its revision.")] = False,
    user: options.User = None,
    as_json: options.Json = False,
    env_file: options.EnvFile = None,
) -> None:
    """Reject a skill, or the revision that waits. It does not come back."""
    call = connect(load_settings(env_file)).post(f"{_path(name)}/reject", whole=whole, user_id=user)
    report(asyncio.run(call), as_json, _rejected)


@commands.command()
def delete(
    name: Name,
    yes: options.Yes = False,
    user: options.User = None,
    as_json: options.Json = False,
    env_file: options.EnvFile = None,
) -> None:
    """Delete a skill's texts for good. It is not drafted again."""
    client, path = connect(load_settings(env_file)), _path(name)
    if not yes:
        asyncio.run(client.get(path, user_id=user))
        confirm(f"Delete {name} for good?", "Nothing was deleted.")
    report(asyncio.run(client.delete(path, user_id=user)), as_json, lambda _: f"Deleted {name}.")


@commands.command()
def sync(
    names: Annotated[list[str] | None, Argument(help="Only these. Default: all.")] = None,
    upload: Annotated[
        list[str] | None, Option(help="A skill of your own to send, and to sync from now on.")
    ] = None,
    prefer: Annotated[Side | None, Option(help="The side that wins a conflict.")] = None,
    allow_code: Annotated[
        bool, Option("--allow-code", help="Also install skills with hooks, tools or inline shell.")
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would change.")] = False,
    user: options.User = None,
    as_json: options.Json = False,
    env_file: options.EnvFile = None,
) -> None:
    """Install the accepted skills in Claude Code, and send your edits of them back.

    Your other skills stay on this machine, unless you name one with --upload.
    """
    from afterword.install.skill_sync import SyncOptions

    choices = SyncOptions(
        names or (), upload or (), prefer.value if prefer else None, allow_code, dry_run
    )
    reply = _sync(load_settings(env_file), user, choices)
    report(reply, as_json, _synced)
    _require_all(reply)


def _sync(settings: Settings, user: str | None, choices: "SyncOptions") -> Reply:
    # This module is imported late, since YAML and the secret rules would slow every command.
    from afterword.install.skill_sync import Sync

    user = user or own_user(settings)
    run = Sync(connect(settings), settings.url or str(settings.home), user, choices)
    results = [result._asdict() for result in asyncio.run(run.run())]
    return {"results": results, "folder": str(run.folder.root), "dry_run": choices.dry_run}


def _require_all(reply: Reply) -> None:
    if conflicts := _names(reply, "conflict"):
        raise Conflict(
            f"Conflicts: {conflicts}. Merge by hand, or not, and then run "
            "`afterword skills sync NAME --prefer local` or `--prefer server`."
        )
    if skipped := _names(reply, "skipped"):
        raise AfterwordError(f"Not synced: {skipped}.")


def _names(reply: Reply, action: str) -> str:
    return ", ".join(result["name"] for result in reply["results"] if result["action"] == action)


def _path(name: str) -> str:
    """Return a skill's API path. The name is checked, since a bad one could name another route."""
    from afterword.text.skill_files import checked_name

    with blaming("name"):
        return f"/api/skills/{checked_name(name)}"


def _dreamed(reply: Reply) -> str:
    lines = [f"Drafted {name}" for name in reply["drafted"]]
    lines += [f"Revised {name}" for name in reply["revised"]]
    lines.append(f"Read {count(reply['turns_read'], 'turn')}{'' if lines else ': nothing new'}.")
    if reply["waiting"]:
        lines.append(f"{count(reply['waiting'], 'draft')} to read: `afterword skills list`.")
    return "\n".join(lines)


def _listed(reply: Reply) -> str:
    lines = []
    for skill in reply["results"]:
        waits = ", with a revision" if skill["status"] == "accepted" and skill["draft"] else ""
        lines.append(f"{skill['name']}  ({skill['status']}{waits}; {skill['project'] or 'global'})")
        lines.append(f"    {textwrap.shorten(skill['description'], 150, placeholder='…')}")
    return "\n".join(lines) or "No skills. `afterword dream` looks for some."


def _shown(reply: Reply) -> str:
    texts = [str(version["text"]) for version in (reply["accepted"], reply["draft"]) if version]
    if len(texts) == 1:
        return texts[0].rstrip()
    old, new = (text.splitlines() for text in texts)
    changes = difflib.unified_diff(old, new, "accepted", "revision", lineterm="")
    return "\n".join([texts[0], "A revision waits:", *changes])


def _accepted(reply: Reply) -> str:
    if "sync" in reply:
        return f"Accepted {reply['name']}.\n{_synced(reply['sync'])}"
    return f"Accepted {reply['name']}. `afterword skills sync` installs it."


def _rejected(reply: Reply) -> str:
    if reply["status"] == "accepted":
        return f"Rejected the revision of {reply['name']}."
    installed = " `afterword skills sync` removes it from Claude Code." if reply["accepted"] else ""
    return f"Rejected {reply['name']}.{installed}"


def _synced(reply: Reply) -> str:
    lines = []
    for result in reply["results"]:
        if result["action"] in _ACTIONS:
            outcome, _, lead = _ACTIONS[result["action"]].rstrip("}").partition("{")
            detail = f"{lead} {result['detail']}" if result["detail"] else ""
            lines.append(f"{result['name']}: {outcome}{detail}")
    lines = lines or [f"{reply['folder']} is up to date."]
    if others := _names(reply, "local_only"):
        lines.append(f"Only on this machine: {others}. --upload NAME syncs one of them.")
    return "\n".join(["A dry run, which changed nothing:", *lines] if reply["dry_run"] else lines)
