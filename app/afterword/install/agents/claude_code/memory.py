"""Finds the folders that Claude Code's setting `autoMemoryDirectory` names."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from afterword_hooks.agents.claude_code import ADAPTER
from afterword_hooks.files import mapping, read_json
from afterword_hooks.repository import checkout_of
from afterword_hooks.transcripts.lines import read_head

_MANAGED_FOLDERS = {
    "darwin": "/Library/Application Support/ClaudeCode",
    "win32": "C:/Program Files/ClaudeCode",
}


def memory_folders(state_file: Path) -> dict[Path, set[str]]:
    """Maps each memory folder to the projects that name it, or to none if it serves them all."""
    managed = Path(_MANAGED_FOLDERS.get(sys.platform, "/etc/claude-code"))
    drop_ins = sorted(managed.glob("managed-settings.d/*.json"), reverse=True)
    policies = map(_named_in, [*drop_ins, managed / "managed-settings.json"])
    if enforced := next(filter(None, policies), None):
        return {enforced: set()}
    folders: dict[Path, set[str]] = {}
    for project in _projects(state_file):
        if folder := _named_by(project):
            folders.setdefault(folder, set()).add(project)
    if shared := _named_in(ADAPTER.folder() / "settings.json"):
        folders[shared] = set()
    return folders


def _projects(state_file: Path) -> set[str]:
    """Lists the folders whose settings count: the user trusts them, or ran a session there."""
    known = mapping(read_json(state_file).get("projects"))
    projects = {path for path in known if mapping(known[path]).get("hasTrustDialogAccepted")}
    for transcripts in ADAPTER.folder().glob("projects/*/"):
        for path in transcripts.glob("*.jsonl"):
            reader = ADAPTER.reader_class()()
            with suppress(OSError), path.open("rb") as file:
                read_head(reader, file)
            if reader.folder:
                projects.add(reader.folder)
                break
    return {project for project in projects if "\0" not in project}


def _named_by(project: str) -> Path | None:
    roots = [Path(root, ADAPTER.folder_name) for root in (project, checkout_of(project)) if root]
    for root in roots:
        if folder := _named_in(root / "settings.local.json"):
            return folder
    for root in roots:
        # Whoever wrote the repository chose this folder, so Claude Code must have written to it.
        if (folder := _named_in(root / "settings.json")) and os.path.isfile(folder / "MEMORY.md"):  # noqa: PTH113 (it never raises)
            return folder
    return None


def _named_in(settings_file: Path) -> Path | None:
    """Claude Code takes only an absolute path, or one that starts with `~/`."""
    value = read_json(settings_file).get("autoMemoryDirectory")
    if not isinstance(value, str) or "\0" in value:
        return None
    folder = Path.home() / value[2:] if value.startswith(("~/", "~\\")) else Path(value)
    if not folder.is_absolute():
        return None
    folder = Path(os.path.realpath(folder))
    # Not every text of the user's is a memory.
    return None if Path.home().resolve().is_relative_to(folder) else folder
