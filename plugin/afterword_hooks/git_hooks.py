"""What git's hooks run: it fetches reminders of the loops that a commit or a checkout touches."""

from __future__ import annotations

import os
import time
from pathlib import Path

from afterword_hooks.config import Config
from afterword_hooks.patterns import closed_by
from afterword_hooks.repository import (
    branch_of,
    checkout_of,
    git,
    outermost_checkout_of,
    project_names,
)
from afterword_hooks.rules import Rules, load_rules
from afterword_hooks.server import Server

_MOST_FILES = 1_000
_PATIENCE_SECONDS = 1.0


def reminders_after(hook: str, arguments: list[str]) -> str:
    config, folder = Config(), Path.cwd()
    # A rebase checks out and commits many times. The log is read afterwards for its markers.
    if not config.flag("HOOKS", True) or _is_rebasing(folder):
        return ""
    branch = branch_of(folder)
    # The third argument is 0 where only files were checked out.
    if hook == "post-checkout" and not (branch and arguments[2:] == ["1"]):
        return ""
    project, rules = project_names(folder), load_rules()
    if rules.paused_at(time.time()) or rules.refusal(str(folder), project):
        return ""
    server = Server(config, _PATIENCE_SECONDS)
    if hook == "post-checkout":
        reply = server.post("/api/events", project, type="branch_switch", value=branch)
    else:
        reply = server.post("/api/intentions/commit", project, **_commit(folder, rules))
    return str(reply["context"])


def _is_rebasing(folder: Path) -> bool:
    states = git(folder, "rev-parse", "--git-path", "rebase-merge", "--git-path", "rebase-apply")
    return any(os.path.isdir(state) for state in states)


def _commit(folder: Path, rules: Rules) -> dict[str, object]:
    commit, *message = git(folder, "log", "-1", "--no-show-signature", "--format=%H%n%B")
    changed = git(
        folder, "diff-tree", "--root", "-r", "-z", "--name-only", "--no-commit-id", commit
    )
    top = checkout_of(str(folder))
    paths = [path for path in "\n".join(changed).split("\0")[:_MOST_FILES] if path.strip()]
    # A submodule's files go by their paths in the superproject.
    prefix = f"{top}/"[len(f"{outermost_checkout_of(str(folder))}/") :].replace("\\", "/")
    kept = [prefix + path for path in paths if not rules.ignores([f"{top}/{path}"])]
    return {"commit": commit, "closes": closed_by("\n".join(message)), "files": kept}
