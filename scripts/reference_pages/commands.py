"""Builds the reference page of the commands from their Typer definitions."""

from collections.abc import Iterator
from typing import Any

import typer

from afterword.cli.main import app
from reference_pages.markdown import code, prose, table

_SHARED = ("--json", "--env-file", "--user", "--yes")


def page() -> Iterator[str]:
    commands = dict(_leaves(typer.main.get_command(app), "afterword"))
    every = [param for command in commands.values() for param in command.params if _is_shown(param)]
    yield "# Commands"
    yield (
        "Each takes `--help`. A failure is one line on standard error, and a non-zero exit. These "
        "options mean the same wherever a command has them:"
    )
    shared = (next(param for param in every if name in param.opts) for name in _SHARED)
    yield table(["Option", "Meaning"], ([_names(param), param.help] for param in shared))
    for name, command in commands.items():
        shown = list(filter(_is_shown, command.params))
        arguments = [param for param in shown if param.param_type_name == "argument"]
        common = [name for name in _SHARED if any(name in param.opts for param in shown)]
        yield f"## `{name}`"
        yield prose(command.help)
        usage = [
            name,
            *(_names(param).strip("`") for param in arguments),
            *map("[{}]".format, common),
        ]
        yield f"    {' '.join(usage)}"
        if rows := [_row(param) for param in shown if set(param.opts).isdisjoint(_SHARED)]:
            yield table(["Argument or option", "Default", "Meaning"], rows)


def _leaves(command: Any, name: str) -> Iterator[tuple[str, Any]]:
    if not hasattr(command, "commands"):
        yield name, command
    for word, subcommand in getattr(command, "commands", {}).items():
        yield from () if subcommand.hidden else _leaves(subcommand, f"{name} {word}")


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
