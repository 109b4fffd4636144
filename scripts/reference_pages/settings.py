"""Builds the settings page and `.env.example` from the docstrings in `SettingFields`."""

import inspect
import re
import textwrap
from collections.abc import Iterator
from typing import Literal, NamedTuple, get_args, get_origin

from afterword.config.fields import PREFIX, SettingFields
from reference_pages.markdown import code, table

_WHERE = (
    "Set them in the environment, or in `.env` in the config folder (`~/.config/afterword` on "
    "Linux, `~/Library/Application Support/afterword` on macOS), or in a file that `--env-file` "
    "names. A `.env` in the working directory is never read."
)
_FIELD = re.compile(r'^(?:    # (.*)\n)?    (\w+): .*\n    """([^"]*)"""', re.MULTILINE)


class _Setting(NamedTuple):
    variable: str
    default: str
    about: str


def page() -> Iterator[str]:
    yield "# Settings"
    yield f"{_WHERE} [`.env.example`](../../.env.example) is a file to start from."
    for title, settings in _groups().items():
        yield f"## {title}"
        rows = (
            [code([name]), default and code([default]), about] for name, default, about in settings
        )
        yield table(["Setting", "Default", "Meaning"], rows)


def example() -> Iterator[str]:
    yield from _comment(f"afterword's settings, with their defaults. {_WHERE}")
    yield "# scripts/reference.py writes this file."
    for title, settings in _groups().items():
        yield f"\n## {title}\n"
        for setting in settings:
            yield from _comment(setting.about)
            yield f"# {setting.variable}={setting.default}"


def _groups() -> dict[str, list[_Setting]]:
    groups: dict[str, list[_Setting]] = {}
    found = _FIELD.findall(inspect.getsource(SettingFields))
    if bare := SettingFields.model_fields.keys() - {name for _, name, _ in found}:
        raise SystemExit(f"The setting {min(bare)} needs a docstring.")
    for title, name, about in found:
        field = SettingFields.model_fields[name]
        if get_origin(field.annotation) is Literal:
            about = f"One of {code(get_args(field.annotation))}. {about}"
        is_plain = isinstance(field.default, str | int | float)
        default = str(field.default).lower() if is_plain else ""
        group = groups.setdefault(title or list(groups)[-1], [])
        group.append(_Setting(PREFIX + name.upper(), default, " ".join(about.split())))
    return groups


def _comment(text: str) -> list[str]:
    return [f"# {line}" for line in textwrap.wrap(text, 98, break_on_hyphens=False)]
