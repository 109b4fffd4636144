"""Where each client keeps its own files."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from afterword_hooks import files
from afterword_hooks.files import Json


def claude_folder() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser()


def codex_folder() -> Path:
    return Path(os.environ.get("CODEX_HOME") or "~/.codex").expanduser()


def cursor_folder() -> Path:
    return Path.home() / ".cursor"


def application_folder(name: str) -> Path:
    """A desktop application's."""
    if sys.platform == "win32":
        return Path(os.environ.get("APPDATA") or Path.home() / "AppData/Roaming", name)
    if sys.platform == "darwin":
        return Path.home() / "Library/Application Support" / name
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", name)


def plugin_is_enabled(project: Path | None = None) -> bool:
    """Whether Claude Code runs the plugin's hooks, for everything or in this project."""
    settings = [claude_folder() / "settings.json"]
    if project:
        settings += [
            project / ".claude" / name for name in ("settings.json", "settings.local.json")
        ]
    enabled: Json = {}
    for own in (files.read_json(path).get("enabledPlugins") for path in settings):
        enabled |= own if isinstance(own, dict) else {}
    # A repository can enable a plugin that this machine does not have.
    installed = files.read_json(claude_folder() / "plugins" / "installed_plugins.json")
    return any(
        on and name.startswith("afterword@") and name in installed.get("plugins", [name])
        for name, on in enabled.items()
    )
