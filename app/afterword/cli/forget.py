"""The `forget` command, which shows a preview, asks, and deletes only what was previewed."""

import asyncio
from datetime import tzinfo
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from afterword.cli import options, output
from afterword.cli.options import Reply, commas, confirm, count, local_project, printable, report
from afterword.client.connect import connect, own_user
from afterword.client.rest import Client, without_nulls
from afterword.config.settings import load_settings
from afterword.core import limits
from afterword.core.batches import batches_of
from afterword.core.errors import AfterwordError, NotFound
from afterword_hooks.repository import project_names

_ONLY_HERE = "Only this repository was searched. --project '*' adds the others and global memories."


def forget(
    ids: Annotated[list[str] | None, Argument(help="Full ids, such as e:12.")] = None,
    pattern: Annotated[str | None, Option(help="An RE2 regular expression.")] = None,
    older_than: Annotated[float | None, Option("--older-than", "--days", help="In days.")] = None,
    below_importance: Annotated[float | None, Option(help="From 0 to 1.")] = None,
    everything: Annotated[bool, Option("--all", help="All of the project's memories.")] = False,
    tags: options.Tags = None,
    session: options.Session = None,
    since: options.Since = None,
    until: options.Until = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would go.")] = False,
    yes: options.Yes = False,
    project: options.Project = None,
    user: options.User = None,
    as_json: options.Json = False,
    env_file: options.EnvFile = None,
) -> None:
    """Delete memories for good, by id or by one selector."""
    settings, here = load_settings(env_file), project_names(Path.cwd())
    selectors: dict[str, Reply] = {
        "ids": {"ids": ids or None},
        "pattern": {"pattern": pattern},
        "age": {"days": older_than},
        "importance": {"threshold": below_importance},
        "tags": {"tags": commas(tags)},
        "session": {"session_id": session},
        "date": {"start": since, "end": until},
        "all": {"confirm": (user or own_user(settings)) if everything else None},
    }
    given = [name for name, fields in selectors.items() if without_nulls(fields)]
    if len(given) != 1:
        raise AfterwordError(
            "Say what to forget in one way: ids, --pattern, --older-than, --below-importance, "
            "--tag, --session, --since and --until, or --all."
        )
    client, path = connect(settings, here), f"/forget/{given[0]}"
    scope = {"user_id": user, "project": None if ids else local_project(project)}
    body = selectors[given[0]] | scope
    reply = asyncio.run(client.post(path, **body, dry_run=dry_run or not yes))
    if here and not (ids or project):
        reply["hint"] = " ".join(filter(None, (reply.get("hint"), _ONLY_HERE)))
    if not (dry_run or yes) and (reply["ids"] or reply.get("skills")):
        _confirm(client, user, reply, settings.zone)
        reply = asyncio.run(_forget_exactly(client, user, reply))
    report(reply, as_json, output.forgotten)
    if missing := [skip["id"] for skip in reply.get("skipped", [])]:
        raise NotFound(f"There is no memory {', '.join(missing)}. `afterword list` shows the ids.")


def _confirm(client: Client, user: str | None, preview: Reply, zone: tzinfo) -> None:
    lines = [*output.consequences(preview), preview.get("hint")]
    if ids := preview["ids"]:
        some = asyncio.run(client.post("/api/fetch", ids=ids[:10], use=False, user_id=user))
        lines.insert(0, output.listed({"results": some["results"], "cursor": None}, zone))
    typer.echo(printable("\n".join(filter(None, lines))), err=True)
    what = count(len(ids)) if ids else "these skills"
    confirm(f"Forget {what} for good?", "Nothing was forgotten.")


async def _forget_exactly(client: Client, user: str | None, preview: Reply) -> Reply:
    """Forgets what the user agreed to, and nothing that has come to match since."""
    replies = [
        await client.post("/forget/ids", **{field: some}, user_id=user)
        for field in ("skills", "ids")
        for some in batches_of(preview.get(field, []), limits.IDS)
    ]
    gone = [memory_id for reply in replies for memory_id in reply["ids"]]
    return preview | {
        "forgotten": len(gone),
        "ids": gone,
        "dry_run": False,
        "derived_memories": [{"id": m["id"]} for m in preview.get("derived_memories", [])],
        "hint": " ".join(filter(None, (reply.get("hint") for reply in replies))) or None,
    }
