"""The commands, from their definitions."""

from collections.abc import Iterator
from typing import Any

import typer

from afterword.cli.main import app
from documenting.markdown import code, prose, table

_SHARED = ("--json", "--env-file", "--user", "--yes")


def page() -> Iterator[str]:
    commands = dict(_leaves(typer.main.get_command(app), "afterword"))
    every = [own for command in commands.values() for own in command.params if _is_shown(own)]
    yield "# Commands"
    yield (
        "Each takes `--help`. A failure is one line on standard error, and a non-zero exit. These "
        "options mean the same wherever a command has them:"
    )
    shared = (next(own for own in every if name in own.opts) for name in _SHARED)
    yield table(["Option", "Meaning"], ([_names(own), own.help] for own in shared))
    for name, command in commands.items():
        shown = list(filter(_is_shown, command.params))
        arguments = [own for own in shown if own.param_type_name == "argument"]
        common = [name for name in _SHARED if any(name in own.opts for own in shown)]
        yield f"## `{name}`"
        yield prose(command.help)
        usage = [name, *(_names(own).strip("`") for own in arguments), *map("[{}]".format, common)]
        yield f"    {' '.join(usage)}"
        if rows := [_row(own) for own in shown if set(own.opts).isdisjoint(_SHARED)]:
            yield table(["Argument or option", "Default", "Meaning"], rows)


def _leaves(command: Any, name: str) -> Iterator[tuple[str, Any]]:
    if not hasattr(command, "commands"):
        yield name, command
    for word, own in getattr(command, "commands", {}).items():
        yield from () if own.hidden else _leaves(own, f"{name} {word}")


def _is_shown(parameter: Any) -> bool:
    return not getattr(parameter, "hidden", False)


def _names(parameter: Any) -> str:
    if parameter.param_type_name == "option":
        return code([*parameter.opts, *parameter.secondary_opts])
    name = parameter.name.upper() + ("…" if parameter.nargs == -1 else "")
    return code([name if parameter.required else f"[{name}]"])


def _row(parameter: Any) -> list[str]:
    has_default = parameter.default not in (None, False, "", [], ())
    default = code([parameter.default]) if has_default else ""
    is_required = parameter.required and parameter.param_type_name == "option"
    return [_names(parameter), "required" if is_required else default, parameter.help or ""]
