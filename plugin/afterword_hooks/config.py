"""The `AFTERWORD_*` settings that a client needs, from the same places as the server reads them."""

from __future__ import annotations

import os
import re
import sys
from pathlib import Path

from afterword_hooks import HookError

PREFIX = "AFTERWORD_"
_LINE = re.compile(
    r"""^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*=[ \t]*(?:'([^']*)'|"((?:\\.|[^"\\])*)"|(.*))""",
    re.MULTILINE,
)
_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")
_YES, _NO = ("1", "true", "t", "yes", "y", "on"), ("0", "false", "f", "no", "n", "off")


def config_folder() -> Path:
    return _folder("XDG_CONFIG_HOME", ".config")


def _folder(variable: str, default: str) -> Path:
    """As platformdirs has it."""
    if sys.platform == "win32":
        return Path(os.environ.get("LOCALAPPDATA") or Path.home(), "afterword", "afterword")
    usual = "Library/Application Support" if sys.platform == "darwin" else default
    named = os.environ.get(variable, "").strip()
    return (Path(named) if Path(named).is_absolute() else Path.home() / usual) / "afterword"


class Config:
    def __init__(self, env_file: Path | None = None) -> None:
        named = env_file or os.environ.get(f"{PREFIX}ENV_FILE")
        path = Path(named) if named else config_folder() / ".env"
        own = {name.upper(): value for name, value in os.environ.items() if value}
        self._values = _read_env_file(path, required=bool(named)) | own
        self.home = self.path("HOME") or _folder("XDG_DATA_HOME", ".local/share")
        self.state = self.home / "hooks"

    def text(self, name: str, default: str = "") -> str:
        return self._values.get(PREFIX + name, "").strip() or default

    def path(self, name: str) -> Path | None:
        return Path(self.text(name)).expanduser().resolve() if self.text(name) else None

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


def _read_env_file(path: Path, *, required: bool) -> dict[str, str]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        if isinstance(error, FileNotFoundError) and not required:
            return {}
        raise HookError(f"The settings file {path} cannot be read as UTF-8.") from None
    values: dict[str, str] = {}

    def expand(match: re.Match[str]) -> str:
        return values.get(match[1].upper()) or os.environ.get(match[1]) or match[2] or ""

    for name, single, double, bare in _LINE.findall(text):
        value = single or re.sub(r'\\([\\"])', r"\1", double) or re.sub(r"\s+#.*", "", bare)
        values[name.upper()] = _VARIABLE.sub(expand, value)
    return values
