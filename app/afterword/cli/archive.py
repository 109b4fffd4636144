"""The `export` and `restore` commands."""

import asyncio
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from afterword.cli import options, output
from afterword.cli.options import Reply, confirm, count, filter_of, local_project, report
from afterword.client import archives
from afterword.client.connect import connect
from afterword.client.launch import ensure_answering
from afterword.config.settings import load_settings
from afterword.core.errors import AfterwordError

commands = typer.Typer()


@commands.command()
def export(
    path: Annotated[
        Path | None,
        Argument(help="A .jsonl or .jsonl.gz file, or a folder for pages. Default: the output."),
    ] = None,
    markdown: Annotated[
        bool, Option("--markdown", help="A readable page a project. It cannot be restored.")
    ] = False,
    project: Annotated[
        str | None, Option(help="Only this one, without the global memories. Default: all.")
    ] = None,
    kinds: options.Kinds = None,
    tags: options.Tags = None,
    session: options.Session = None,
    since: options.Since = None,
    until: options.Until = None,
    yes: options.Yes = False,
    user: options.User = None,
    as_json: options.Json = False,
    env_file: options.EnvFile = None,
) -> None:
    """Write the memory to a file, with everything but its vectors."""
    settings, path = load_settings(env_file), None if path == Path("-") else path
    filters = filter_of(user, project, kinds, tags, session, since, until)
    if path and not markdown:
        _require_free(path, yes=yes)
    elif not (path or markdown) and sys.stdout.isatty():
        raise AfterwordError("Name a file, as in `afterword export memory.jsonl`, or pipe it.")
    asyncio.run(ensure_answering(settings, sys.stderr.write))
    if markdown:
        pages = asyncio.run(connect(settings).get("/api/export/pages", **filters))
        return _pages(pages, path, as_json, yes=yes)
    with _progress("Exporting") as advance:
        lines = asyncio.run(archives.download(connect(settings), path, advance, **filters))
    message = f"Wrote {count(lines, 'line')} to {path}."
    hint = None if lines else "Nothing matches. Check `--user` and the filters."
    reply = {"path": str(path), "lines": lines, "hint": hint}
    return report(reply, as_json, lambda _: message) if path else None


def _require_free(path: Path, *, yes: bool) -> None:
    if path.is_dir() or not path.parent.is_dir():
        cause = "is a folder" if path.is_dir() else "lies in no folder that exists"
        raise AfterwordError(f"{path} {cause}. Name a file, such as memory.jsonl.")
    if path.is_file() and not yes:
        confirm(f"Replace {path}?", "Nothing was written.")


def _pages(reply: Reply, folder: Path | None, as_json: bool, *, yes: bool) -> None:
    if not reply["results"]:
        reply["hint"] = "There are no notes, facts or timeline entries to put on a page."
    if folder is None:
        return report(reply, as_json, lambda _: "\n".join(p["markdown"] for p in reply["results"]))
    if folder.is_file():
        raise AfterwordError(f"{folder} is a file. Name a folder for the pages.")
    paths = archives.page_paths(folder, reply["results"])
    if (taken := [path.name for path in paths if path.exists()]) and not yes:
        confirm(f"Replace {', '.join(taken)} in {folder}?", "Nothing was written.")
    archives.save_pages(folder, reply["results"])
    message = f"Wrote {count(len(paths), 'page')} to {folder}."
    written = {"paths": list(map(str, paths)), "hint": reply["hint"]}
    return report(written, as_json, lambda _: message)


@commands.command()
def restore(
    path: Annotated[Path, Argument(help="An export file, plain or gzipped; - is the input.")],
    project: Annotated[str | None, Option(help="A new name for the file's one project.")] = None,
    rename: Annotated[
        list[str] | None, Option(metavar="OLD=NEW", help="For a file with several projects.")
    ] = None,
    forgotten: Annotated[
        bool, Option("--include-forgotten", help="Also what was forgotten here.")
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would come.")] = False,
    user: options.User = None,
    as_json: options.Json = False,
    env_file: options.EnvFile = None,
) -> None:
    """Add an export file's memories: all of them or none. It deletes nothing."""
    settings, is_piped = load_settings(env_file), path == Path("-")
    if not (is_piped or (path.exists() and not path.is_dir())):
        raise AfterwordError(f"{path} is not a file. Name one that `afterword export` wrote.")
    query: Reply = {"rename": rename, "include_forgotten": forgotten, "dry_run": dry_run}
    query |= {"user_id": user, "project": local_project(project)}
    asyncio.run(ensure_answering(settings, sys.stderr.write))
    with (
        nullcontext(sys.stdin.buffer) if is_piped else path.open("rb") as file,
        _progress("Restoring") as advance,
    ):
        reply = asyncio.run(archives.upload(connect(settings), file, advance, **query))
    reply["hint"] = reply.get("hint", "").replace("`include_forgotten`", "--include-forgotten")
    report(reply, as_json, _restored)


def _restored(reply: Reply) -> str:
    verb = "Would restore" if reply["dry_run"] else "Restored"
    lines = [f"{verb} {output.kinds(reply['restored']) if reply['restored'] else 'nothing new'}."]
    for name, words in (
        ("present", "Here already"),
        ("updated", "Of those, brought up to date"),
        ("forgotten", "Left out as forgotten"),
        ("redacted", "With a secret removed"),
    ):
        if reply[name]:
            lines.append(f"{words}: {reply[name]:,}.")
    if reply["restored"] and not reply["dry_run"]:
        lines.append("They are found by their words now, and by meaning once they are embedded.")
    return "\n".join(lines)


@contextmanager
def _progress(label: str) -> Iterator[archives.Progress]:
    from rich.console import Console
    from rich.progress import FileSizeColumn, Progress, SpinnerColumn, TimeElapsedColumn

    columns = (SpinnerColumn(), label, FileSizeColumn(), TimeElapsedColumn())
    console = Console(stderr=True)
    with Progress(
        *columns,
        console=console,
        transient=True,
        disable=not console.is_terminal,
        redirect_stdout=False,
    ) as bar:
        yield partial(bar.advance, bar.add_task(label, total=None))
