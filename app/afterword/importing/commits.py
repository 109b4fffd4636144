"""Sends a repository's commits to the timeline. What fails to go is sent with the next commit."""

import re
import subprocess
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from afterword.client.rest import Client
from afterword.core import limits
from afterword.core.batches import batches_of
from afterword.core.errors import AfterwordError
from afterword_hooks import files
from afterword_hooks.patterns import closed_by
from afterword_hooks.repository import git, git_environment, project_names
from afterword_hooks.rules import Rules, load_rules

_CATCH_UP = 1_000
_AT_ONCE = 100
_MESSAGE_CHARS = 2_000
# Git keeps NUL out of messages and paths.
_FORMAT = "%x00%x01%H%x00%aI%x00%an%x00%B"
_RECORD = re.compile(r"\0\x01(?=[0-9a-f]{40,64}\0)")
_TRAILERS = re.compile(r"(?im)^(?:signed-off-by|co-authored-by|reviewed-by|change-id):.*\n?")


def refusal(folder: Path) -> str | None:
    """Says why the user's rules keep this repository out, if they do."""
    return load_rules().refusal(str(folder), project_names(folder))


async def send(client: Client, folder: Path, most: int = _CATCH_UP, *, again: bool = False) -> int:
    """Sends the latest commits that were not sent, or `again` those too. Says how many were new."""
    [marker] = git(folder, "rev-parse", "--path-format=absolute", "--git-path", "config")
    sent, new = Path(marker).with_name("afterword-sent"), 0
    with files.locked(sent.with_suffix(".lock")):
        tips = git(folder, "rev-parse", "--branches") + git(folder, "rev-parse", "--verify", "HEAD")
        known = sent.read_text().split() if sent.exists() and not again else []
        entries = list(_entries(folder, _log(folder, tips, known, most), load_rules()))
        for batch in batches_of(entries, _AT_ONCE):
            reply = await client.post("/api/timeline", entries=batch)
            new += sum(result["outcome"] == "created" for result in reply["results"])
        for commit, loops in _markers(folder, tips, known):
            await client.post("/api/intentions/commit", commit=commit, closes=loops)
        files.write(sent, "\n".join(dict.fromkeys(tips)).encode())
    return new


def _markers(
    folder: Path, tips: Sequence[str], known: Sequence[str]
) -> list[tuple[str, list[str]]]:
    """Pairs commits with the loops that they close. Merges and long messages count too."""
    options = ["-z", "--format=%H %B", "--regexp-ignore-case", "--grep=loop-[0-9a-f]"]
    records = _git_log(folder, tips, known, _CATCH_UP, options).split("\0")
    found = ((record.partition(" ")[0], closed_by(record.partition(" ")[2])) for record in records)
    return [(commit, loops[: limits.IDS]) for commit, loops in found if loops]


def _log(folder: Path, tips: Sequence[str], known: Sequence[str], most: int) -> str:
    options = ["-z", "--name-only", "--no-merges", "--no-renames", f"--format={_FORMAT}"]
    return _git_log(folder, tips, known, most, options)


def _git_log(
    folder: Path, tips: Sequence[str], known: Sequence[str], most: int, options: list[str]
) -> str:
    if not (tips and most):
        return ""
    options += ["--no-show-signature", "--encoding=UTF-8", f"--max-count={most}", "--reverse"]
    done = subprocess.run(
        ["git", "-C", str(folder), "log", "--ignore-missing", *options, "--stdin", "--"],
        input="\n".join([*tips, *(f"^{tip}" for tip in known), ""]).encode(),
        capture_output=True,
        check=False,
        env=git_environment(),
    )
    if done.returncode:
        raise AfterwordError(f"git log failed: {done.stderr.decode(errors='replace')}")
    return done.stdout.decode(errors="replace")


def _entries(folder: Path, log: str, rules: Rules) -> Iterator[dict[str, Any]]:
    top = next(iter(git(folder, "rev-parse", "--show-toplevel")), str(folder))
    for record in _RECORD.split(log)[1:]:
        commit, at, author, message, *rest = record.split("\0")
        paths = [field.removeprefix("\n") for field in rest if field.strip()]
        if rules.paused_at(datetime.fromisoformat(at).timestamp()):
            continue
        if rules.ignores(f"{top}/{path}" for path in paths):
            continue
        yield {
            "text": _TRAILERS.sub("", message).strip()[:_MESSAGE_CHARS] or "(no message)",
            "at": at,
            "commit": commit,
            "author": author.strip()[: limits.NAME_CHARS] or None,
            "files": [path[-limits.PATH_CHARS :] for path in paths[: limits.LIST_ITEMS]],
        }
