"""Reads the `AFTERWORD_*` settings for the hooks, from the same places as the server does."""

from __future__ import annotations

import os
import re
import sys

from afterword_hooks import HookError

# A tool's hook reads the settings, and has no time to load `pathlib` or `typing`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from pathlib import Path

PREFIX = "AFTERWORD_"
_LINE = r"""(?m)^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*=[ \t]*(?:'([^']*)'|"((?:\\.|[^"\\])*)"|(.*))"""
_VARIABLE = r"\$\{(\w+)(?::-([^}]*))?\}"
_YES, _NO = ("1", "true", "t", "yes", "y", "on"), ("0", "false", "f", "no", "n", "off")


def config_folder() -> Path:
    return _as_path(config_folder_name())


def config_folder_name() -> str:
    return _folder("XDG_CONFIG_HOME", ".config")


def is_no(value: str) -> bool:
    return value.strip().lower() in _NO


def _as_path(name: str) -> Path:
    from pathlib import Path

    return Path(name)


def _folder(variable: str, default: str) -> str:
    """Returns the folder that platformdirs would give the server."""
    home = os.path.expanduser("~")
    if sys.platform == "win32":
        return os.path.join(os.environ.get("LOCALAPPDATA") or home, "afterword", "afterword")
    usual = "Library/Application Support" if sys.platform == "darwin" else default
    named = os.environ.get(variable, "").strip()
    return os.path.join(named if os.path.isabs(named) else os.path.join(home, usual), "afterword")


class Config:
    def __init__(self, env_file: Path | None = None) -> None:
        named = env_file or os.environ.get(f"{PREFIX}ENV_FILE")
        path = str(named or os.path.join(config_folder_name(), ".env"))
        environment = {name.upper(): value for name, value in os.environ.items() if value}
        self._values = _read_env_file(path, required=bool(named)) | environment
        self.home_name = self._located("HOME") or _folder("XDG_DATA_HOME", ".local/share")

    @property
    def home(self) -> Path:
        return _as_path(self.home_name)

    @property
    def state(self) -> Path:
        return self.home / "hooks"

    def make_home(self) -> None:
        """Makes the data folder, readable by its owner alone, before any file is written in it."""
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)

    def text(self, name: str, default: str = "") -> str:
        return self._values.get(PREFIX + name, "").strip() or default

    def path(self, name: str) -> Path | None:
        return _as_path(located) if (located := self._located(name)) else None

    def _located(self, name: str) -> str:
        return self.text(name) and os.path.realpath(os.path.expanduser(self.text(name)))

    def flag(self, name: str, default: bool) -> bool:
        value = self.text(name, str(default)).lower()
        if value not in _YES + _NO:
            raise HookError(f"{PREFIX}{name} must be true or false.")
        return value in _YES

    def number(self, name: str, default: float) -> float:
        try:
            return float(self.text(name, str(default)))
        except ValueError:
            raise HookError(f"{PREFIX}{name} must be a number.") from None


def _read_env_file(path: str, *, required: bool) -> dict[str, str]:
    try:
        with open(path, encoding="utf-8") as file:
            text = file.read().removeprefix("\ufeff")
    except (OSError, UnicodeDecodeError) as error:
        if isinstance(error, FileNotFoundError) and not required:
            return {}
        raise HookError(f"The settings file {path} cannot be read as UTF-8.") from None
    values: dict[str, str] = {}

    def expand(match: re.Match[str]) -> str:
        return values.get(match[1].upper()) or os.environ.get(match[1]) or match[2] or ""

    for name, single, double, bare in re.findall(_LINE, text):
        value = single or re.sub(r'\\([\\"])', r"\1", double) or re.sub(r"\s+#.*", "", bare)
        values[name.upper()] = re.sub(_VARIABLE, expand, value)
    return values
