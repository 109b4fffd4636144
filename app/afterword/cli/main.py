"""The entry point of the `afterword` command: it registers the commands and prints errors."""

import atexit
import gc
import io
import os
import sys
from typing import Annotated, NoReturn

import typer

from afterword import __version__
from afterword.cli import (
    archive,
    auth,
    brief,
    distil,
    facts,
    history,
    imports,
    install,
    intentions,
    memories,
    projects,
    service,
    sessions,
    skills,
    status,
    strength,
)
from afterword.cli.options import EnvFile, printable
from afterword.core.errors import AfterwordError
from afterword_hooks import HookError

app = typer.Typer(
    help="Long-term memory for coding agents.",
    no_args_is_help=True,
    add_completion=False,
    # Typer's tracebacks can show local variables, and those can hold keys.
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(service.commands)
app.add_typer(status.commands)
app.add_typer(auth.commands)
app.add_typer(auth.token, name="token")
app.add_typer(install.commands)
app.add_typer(imports.commands)
app.add_typer(distil.commands)
app.add_typer(archive.commands)
app.add_typer(memories.commands)
app.add_typer(sessions.commands)
app.add_typer(strength.commands)
app.add_typer(facts.commands)
app.add_typer(brief.commands)
app.add_typer(history.commands)
app.add_typer(intentions.intent, name="intent")
app.add_typer(intentions.script, name="script")
app.add_typer(projects.commands, name="project")
app.add_typer(skills.dream_command)
app.add_typer(skills.commands, name="skills")


@app.callback(invoke_without_command=True)
def options(
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
    env_file: EnvFile = None,
) -> None:
    if version:
        print(f"afterword {__version__}")
        raise typer.Exit
    if env_file:
        os.environ["AFTERWORD_ENV_FILE"] = str(env_file)


def main() -> None:
    # Python would otherwise walk every object as it exits, for a seventh of a command's time.
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sys.exit(app(prog_name="afterword", standalone_mode=False) or 0)
    except (AfterwordError, HookError, OSError) as error:
        _fail(str(error))
    except typer.Abort:
        _fail("Stopped.")
    except typer.TyperException as error:
        _fail_in_usage(error)


def _fail_in_usage(error: typer.TyperException) -> NoReturn:
    cause = error.format_message()
    # Typer raises a group's help text as an error when no command is given.
    if cause.startswith("Usage: "):
        typer.echo(cause, err=True)
        sys.exit(error.exit_code)
    context = getattr(error, "ctx", None)
    command = context.command_path if context else "afterword"
    cause = cause.replace("Value error, ", "", 1).removesuffix(".")
    _fail(f"{cause}{'' if cause.endswith('?') else '.'} See `{command} --help`.", error.exit_code)


def _fail(cause: str, code: int = 1) -> NoReturn:
    typer.echo(f"afterword: {printable(' '.join(cause.split()))}", err=True)
    sys.exit(code)
