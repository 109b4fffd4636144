"""Asks git which project a folder belongs to, even a folder that has since been deleted."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from afterword_hooks.address import without_credentials

_URL = re.compile(r"[a-z][a-z0-9+.-]*://(?:.*@)?([^/:]+)(?::\d*)?/*(.*)", re.DOTALL)
_SCP = re.compile(r"(?:[^/]*@([^/:]+)|([^/:@]+\.[^/:@]+)):/*(.+)", re.DOTALL)
# Most repositories have these, so they say nothing of which one a folder was.
_COMMON_BRANCHES = re.compile(
    r"HEAD|main|master|trunk|dev(elop(ment)?)?|staging|production|release|next|test|wip|gh-pages"
)


def project_names(folder: Path) -> list[str]:
    """Lists the repository's remote, root commit and root folder, as far as it has them.

    Outside a repository there are none.
    """
    common = git(folder, "rev-parse", "--path-format=absolute", "--git-common-dir")
    if not common:
        return []
    # A worktree shares its repository's `.git`, so both get the same root.
    git_folder = Path(common[0])
    root = git_folder.parent if git_folder.name == ".git" else git_folder
    remotes = sorted(git(folder, "remote"), key=lambda name: name != "origin")
    urls = git(folder, "remote", "get-url", "--", remotes[0]) if remotes else []
    # A clone of a folder has that folder for its remote, and the root commit joins the two.
    names = [without_credentials(url) for url in urls if is_remote(url)]
    first = git(folder, "rev-list", "--max-parents=0", "--first-parent", "HEAD", "--")
    return [*names, *(f"commit:{commit[:12]}" for commit in first[:1]), str(root)]


@lru_cache(maxsize=4096)
def checkout_of(path: str) -> str | None:
    """Finds the top of the checkout that holds a path, without running git."""
    while os.path.isabs(path) and not os.path.exists(os.path.join(path, ".git")):
        path = os.path.dirname(path) if os.path.dirname(path) != path else ""
    return path if os.path.isabs(path) else None


def in_main_checkout(path: str) -> str:
    """Maps a path in a worktree to the main checkout. Any other path stays as it is."""
    if not (top := checkout_of(path)):
        return path
    try:
        link = os.fsdecode(Path(top, ".git").read_bytes()).partition("gitdir:")[2].strip()
    except OSError:
        return path
    main, is_worktree, _ = os.path.join(top, link).replace("\\", "/").partition("/.git/worktrees/")
    return os.path.normpath(main) + path[len(top) :] if is_worktree else path


def is_remote(url: str) -> bool:
    return ":" in url[2:] and not url.startswith("file:")


def host_and_path(name: str) -> str:
    """Strips a remote of its scheme, user and port. Any other name stays as it is."""
    if url := _URL.fullmatch(name.lower()):
        return f"{url[1]}/{url[2].partition('?')[0]}"
    if scp := _SCP.fullmatch(name.lower()):
        return f"{scp[1] or scp[2]}/{scp[3]}"
    return name


def plain_name(name: str) -> str:
    return host_and_path(name).lower().rstrip("/").removesuffix(".git")


def branch_of(folder: Path) -> str | None:
    # With `--short`, a branch that has a tag's name would be `heads/…`.
    names = git(folder, "symbolic-ref", "-q", "HEAD")
    return names[0].removeprefix("refs/heads/") if names else None


def git_environment() -> dict[str, str]:
    """Inside a git hook, two variables would name that repository whatever the folder."""
    return {
        name: value
        for name, value in os.environ.items()
        if name not in ("GIT_DIR", "GIT_WORK_TREE")
    }


def git(folder: Path, *arguments: str) -> list[str]:
    try:
        done = subprocess.run(
            ["git", "-C", str(folder), *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=5,
            check=True,
            env=git_environment(),
        )
    except (OSError, ValueError, subprocess.SubprocessError):
        return []
    return done.stdout.decode(errors="replace").splitlines()


class Projects:
    """Names the projects of many folders, also of folders that are gone."""

    def __init__(self, remembered: dict[str, list[str]] | None = None) -> None:
        self._remembered = remembered or {}
        self._found: dict[str, list[str]] = {}
        self._named: dict[tuple[str, str | None], list[str]] = {}

    def learn(self, folders: Iterable[str]) -> None:
        """Offers these folders' repositories as the owners of deleted worktrees."""
        for folder in folders:
            if folder not in self._found and _is_folder(folder):
                self._found[folder] = project_names(Path(folder))

    def names(self, folder: str, branch: str | None = None) -> list[str]:
        if (folder, branch) not in self._named:
            self.learn([folder])
            names = self._found.get(folder) or self._remembered.get(folder, [])
            is_gone = folder not in self._found and os.path.isabs(folder)
            self._named[folder, branch] = (
                self._owner(Path(folder), branch) if is_gone and not names else names
            )
        return self._named[folder, branch]

    def _owner(self, gone: Path, branch: str | None) -> list[str]:
        """Finds the repository that had the folder as a worktree, held it, or has its branch."""
        above = next((parent for parent in gone.parents if _is_folder(str(parent))), gone)
        try:
            self.learn([str(above), *(str(found.parent) for found in above.glob("*/.git"))])
        except OSError:
            self.learn([str(above)])
        repositories = {names[-1]: names for names in self._found.values() if names}
        for root, names in repositories.items():
            if {gone, *gone.parents} & _worktrees(Path(root)):
                return names
        if names := self._found.get(str(above), []):
            return names
        if not branch or _COMMON_BRANCHES.fullmatch(branch):
            return []
        owners = {
            names[0]: names
            for root, names in repositories.items()
            if git(Path(root), "show-ref", "--verify", f"refs/heads/{branch}")
        }
        return next(iter(owners.values())) if len(owners) == 1 else []


def _is_folder(folder: str) -> bool:
    return os.path.isabs(folder) and os.path.isdir(folder)


def _worktrees(root: Path) -> set[Path]:
    """Git lists a deleted worktree until it is pruned."""
    try:
        links = [found.read_bytes() for found in root.glob(".git/worktrees/*/gitdir")]
    except OSError:
        return set()
    return {Path(os.fsdecode(link).strip()).parent for link in links}
