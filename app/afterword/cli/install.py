"""Commands that connect a client, and say what is kept out."""

import asyncio
import os
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from afterword.cli.options import EnvFile, Json, Reply, count, report, require_unix
from afterword.client.connect import connect
from afterword.client.rest import NoServer
from afterword.config.settings import Settings, load_settings
from afterword.core.errors import AfterwordError
from afterword_hooks import commands as hook_commands
from afterword_hooks import files
from afterword_hooks.admission import connected_file
from afterword_hooks.config import Config, config_folder
from afterword_hooks.repository import project_names

if TYPE_CHECKING:
    from afterword.install.wiring import InstallOptions

commands = typer.Typer()


class Target(StrEnum):
    CLAUDE_CODE = "claude-code"
    CODEX = "codex"
    CURSOR = "cursor"
    CLAUDE_DESKTOP = "claude-desktop"
    GIT = "git"
    SERVICE = "service"


Which = Annotated[
    Target, Argument(case_sensitive=False, help="A client, git, or the service itself.")
]


@commands.command()
def install(
    target: Which,
    capture: Annotated[
        bool, Option("--capture", help="codex, claude-desktop: the agent saves turns, not hooks.")
    ] = False,
    start: Annotated[bool, Option(help="service: start it now too.")] = True,
    backfill: Annotated[int, Option(min=0, help="git: how many past commits to add.")] = 1000,
    as_json: Json = False,
    env_file: EnvFile = None,
) -> None:
    """Connect a client or this repository's git, or have the service start at login."""
    from afterword.install.clients import CLIENTS
    from afterword.install.edits import Edits

    wanted, client = _wanted(env_file, capture=capture, start=start), CLIENTS.get(target)
    if capture and not (client and client.takes_capture):
        raise AfterwordError("--capture is for codex and claude-desktop.")
    if client:
        edits = Edits()
        steps = client.install(edits, wanted) + edits.remarks
        changed = edits.apply()
        if client.sends_turns and not (marker := connected_file(Config(), client.name)).exists():
            wanted.settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            files.write(marker, b"")
        if client.sends_turns:
            steps.append("`afterword import` brings in your earlier sessions.")
    elif target == Target.GIT:
        changed, steps = _install_git(wanted, backfill)
    else:
        changed, steps = _install_service(wanted)
    if secrets := wanted.secrets_in_shell():
        steps.append(
            f"No secret is copied from this shell. Put {' and '.join(secrets)} in "
            f"{config_folder() / '.env'}."
        )
    reply = _reply(target, changed, steps) | _retrieval(wanted.settings)
    report(reply, as_json, lambda reply: _summary(reply, "Installed", "was installed already"))


@commands.command()
def uninstall(
    target: Which,
    stop: Annotated[bool, Option(help="service: stop it now too.")] = True,
    as_json: Json = False,
    env_file: EnvFile = None,
) -> None:
    """Undo `install`. The memories stay."""
    from afterword.install import git_hooks, login_service
    from afterword.install.clients import CLIENTS
    from afterword.install.edits import Edits

    wanted = _wanted(env_file)
    if client := CLIENTS.get(target):
        edits = Edits()
        steps = client.uninstall(edits, wanted) + edits.remarks
        changed = edits.apply()
        connected_file(Config(), client.name).unlink(missing_ok=True)
    elif target == Target.GIT:
        changed, steps = git_hooks.uninstall(wanted)
    elif login_service.is_users(wanted):
        changed, steps = [], [f"{login_service.definition()} is yours, and stays as it is."]
    else:
        if stop and login_service.definition().exists():
            login_service.stop()
        changed, steps = login_service.remove(), []
    reply = _reply(target, changed, steps)
    report(reply, as_json, lambda reply: _summary(reply, "Uninstalled", "was not installed"))


@commands.command()
def pause(
    duration: Annotated[str, Argument(help="Such as 30m, 2h or 1d. Default: until resumed.")] = "",
    as_json: Json = False,
    env_file: EnvFile = None,
) -> None:
    """Stop capturing. What is said meanwhile is never captured or imported."""
    said = hook_commands.pause(duration)
    report({"paused": True, "detail": said}, as_json, lambda _: said)


@commands.command()
def resume(as_json: Json = False, env_file: EnvFile = None) -> None:
    """Capture again after a pause."""
    said = hook_commands.resume()
    report({"paused": False, "detail": said}, as_json, lambda _: said)


def _wanted(env_file: Path | None, **options: bool) -> "InstallOptions":
    from afterword.install.wiring import InstallOptions

    if env_file:
        os.environ["AFTERWORD_ENV_FILE"] = str(env_file)
    return InstallOptions(load_settings(), Path.cwd(), **options)


def _install_git(wanted: "InstallOptions", backfill: int) -> tuple[list[Path], list[str]]:
    from afterword.client.launch import ensure_answering
    from afterword.importing import commits
    from afterword.install import git_hooks

    if refusal := commits.refusal(wanted.folder):
        raise AfterwordError(f"This repository is {refusal}; see `afterword project --help`.")
    changed, steps = git_hooks.install(wanted)
    try:
        if backfill and wanted.settings.autostart:
            asyncio.run(ensure_answering(wanted.settings))
        client = connect(wanted.settings, project_names(wanted.folder))
        new = asyncio.run(commits.send(client, wanted.folder, backfill, again=True))
    except AfterwordError as error:
        return changed, [*steps, f"The log was not sent, and goes with the next commit. {error}"]
    return changed, [*steps, f"Added {count(new, 'commit')} to `afterword timeline`."]


def _install_service(wanted: "InstallOptions") -> tuple[list[Path], list[str]]:
    from afterword.install import login_service

    require_unix()
    if not wanted.start:
        return login_service.write(wanted), ["It starts at your next login."]
    from afterword.service.processes import stop

    login_service.check_manager()
    changed = login_service.write(wanted)
    # One that a hook started would hold the data folder.
    stop(wanted.settings)
    login_service.start()
    return changed, ["It is starting, and starts at each login."]


def _retrieval(settings: Settings) -> Reply:
    try:
        status = asyncio.run(connect(settings).get("/api/status"))
    except AfterwordError as error:
        if not isinstance(error, NoServer) or settings.url:
            return {"retrieval_mode": None, "retrieval": f"not known. {error}"}
        from afterword.inference.catalogue import chosen
        from afterword.inference.models import missing

        if not settings.models:
            return {"retrieval_mode": "lexical", "retrieval": "lexical, as the models are off"}
        if missing(settings.cache, chosen(settings)):
            detail = "lexical, and hybrid once the service has started and fetched its models"
            return {"retrieval_mode": "lexical", "retrieval": detail}
        return {"retrieval_mode": "hybrid", "retrieval": "hybrid. The service starts when needed."}
    return {"retrieval_mode": status["retrieval_mode"], "retrieval": status["retrieval_mode"]}


def _reply(target: Target, changed: list[Path], steps: list[str]) -> Reply:
    return {"target": target.value, "changed": list(map(str, changed)), "next": steps}


def _summary(reply: Reply, done: str, as_it_was: str) -> str:
    name = reply["target"]
    lines = [
        f"{done} {name}. Changed:" if reply["changed"] else f"Nothing changed: {name} {as_it_was}."
    ]
    lines += [f"  {path}" for path in reply["changed"]]
    lines += [f"Recall: {reply['retrieval']}"] if "retrieval" in reply else []
    return "\n".join(lines + [f"- {step}" for step in reply["next"]])
