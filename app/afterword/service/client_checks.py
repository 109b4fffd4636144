"""The checks of `afterword doctor` on the clients: the capture rules, the wiring and the turns."""

import shutil
import time
from collections.abc import Mapping
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Literal, NamedTuple

from afterword.core.errors import AfterwordError
from afterword.core.times import to_the_minute
from afterword.importing.left_out import sessions_left_out
from afterword.install import git_hooks
from afterword.install.agents import clients
from afterword.install.agents.client import Client
from afterword_hooks import HookError, files
from afterword_hooks.backlog import fault_file
from afterword_hooks.config import Config
from afterword_hooks.repository import project_names
from afterword_hooks.rules import load_rules
from afterword_hooks.spool import Spool

_RECENT_DAYS = 30


class Check(NamedTuple):
    name: str
    state: Literal["ok", "warning", "failed"]
    detail: str


def capture_check(config: Config, folder: Path) -> Check:
    try:
        rules = load_rules()
    except HookError as error:
        return Check("capture", "failed", str(error))
    cures = {
        "ignored": "`afterword project ignore --remove` lets it in.",
        "not opted in": "`afterword project allow` lets it in.",
    }
    behind = sum(spool.is_behind() for spool in Spool.all(config))
    cause = files.read_json(fault_file(config)).get("cause")
    if not config.flag("HOOKS", True):
        return Check("capture", "warning", "The hooks are off. Unset AFTERWORD_HOOKS.")
    if rules.paused_at(time.time()):
        return Check("capture", "warning", "Paused. `afterword resume` ends that.")
    if behind and cause:
        detail = f"Sessions with unsent turns: {behind}. The last try ended so: {cause}"
        return Check("capture", "warning", f"{detail} `afterword doctor --fix` sends them.")
    if refusal := rules.refusal(str(folder), project_names(folder)):
        return Check("capture", "warning", f"This folder is {refusal}. {cures[refusal]}")
    return Check("capture", "ok", "on")


def left_out_checks(config: Config) -> list[Check]:
    """Says how many recent sessions were not captured, and why, if there are any."""
    try:
        reasons = sessions_left_out(config, time.time() - _RECENT_DAYS * 86_400)
    except HookError:
        # The capture check reports rules that cannot be read.
        return []
    if not reasons:
        return []
    counts = ", ".join(f"{number:,} {reason}" for reason, number in reasons.most_common())
    detail = f"Sessions of the last {_RECENT_DAYS} days: {counts}."
    if "headless" in reasons:
        detail += " `afterword import --include-headless` takes the headless ones."
    return [Check("left out", "ok", detail)]


def client_checks(folder: Path, captured: Mapping[str, str] | None, zone: tzinfo) -> list[Check]:
    """`captured` is when each client last sent a turn, or None if the server did not say."""
    checks = [_client_check(client, folder, captured, zone) for client in clients().values()]
    if git_hooks.is_outdated(folder):
        cure = "Run `afterword install git` again."
        checks.append(Check("git", "warning", f"Its hooks know nothing of loops. {cure}"))
    return checks


def _client_check(
    client: Client, folder: Path, captured: Mapping[str, str] | None, zone: tzinfo
) -> Check:
    name, cure = client.name, f"Run `afterword install {client.name}`."
    try:
        registration = client.registration(folder)
    except (AfterwordError, OSError) as error:
        return Check(name, "failed", str(error).removeprefix("Nothing was changed. "))
    if not any(registration.parts.values()):
        if client.is_present():
            return Check(name, "warning", f"Not connected. {cure}")
        return Check(name, "ok", "not on this machine")
    detail = " and ".join(part for part, is_there in registration.parts.items() if is_there)
    if client.sends_turns and captured is not None:
        last = captured.get(name)
        when = last and to_the_minute(datetime.fromisoformat(last), zone)
        detail += f"; last capture {when}" if when else "; nothing captured yet"
    if gone := [program for program in registration.programs if not shutil.which(program)]:
        cure = "Install Python 3.9 or later." if "plugin" in registration.parts else cure
        return Check(name, "failed", f"It runs {gone[0]}, which is not there. {cure}")
    if lacking := [part for part, is_there in registration.parts.items() if not is_there]:
        return Check(name, "warning", f"{detail}. Missing here: {lacking[0]}. {cure}")
    if registration.fault:
        return Check(name, "warning", f"{detail}. {registration.fault}")
    return Check(name, "ok", detail)
