"""Asks git which project a folder belongs to, even a folder that has since been deleted."""

from __future__ import annotations

import hashlib
import os
import re
import subprocess
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from afterword_hooks import clues, ssh_config
from afterword_hooks.address import without_credentials

_URL = re.compile(r"[a-z][a-z0-9+.-]*://(?:.*@)?([^/:]+)(?::\d*)?/*(.*)", re.DOTALL)
_SCP = re.compile(r"(?:[^/]*@([^/:]+)|([^/:@]+\.[^/:@]+)):/*(.+)", re.DOTALL)
_SSH = re.compile(
    r"(?:git\+)?ssh(?:\+git)?://(?:([^/]*)@)?([^/:]+)(?::\d*)?(/.+)"
    r"|(?:([^/:]*)@)?([^/:@]+):(?!//)(.+)"
)
# No top-level domain has a suffix like that of `github.com-work`, so only an alias can.
_ACCOUNT_SUFFIX = re.compile(r"^([^/]+\.(?:com|org|net|io))[-_][^/.]*(?=/)")
_SIDE_ENTRANCE = re.compile(r"^(?:ssh|altssh|www)\.(?=(?:github\.com|gitlab\.com|bitbucket\.org)/)")
_AZURE_SSH = re.compile(r"^ssh\.dev\.azure\.com/v3/([^/]+/[^/]+)/")
_FETCH_URL = re.compile(r"([^\t]+)\t(.+) \(fetch\)")
# The names travel in one header, and a maintainer may have a remote for each contributor.
_MOST_REMOTES = 20
# Most repositories have these, so they say nothing of which one a folder was.
_COMMON_BRANCHES = re.compile(
    r"HEAD|main|master|trunk|dev(elop(ment)?)?|staging|production|release|next|test|wip|gh-pages"
)


def project_names(folder: Path) -> list[str]:
    """Lists the repository's remote, root commit, clues and root folder, as far as it has them.

    Outside a repository there are none.
    """
    if not (repository := _Repository.at(folder)):
        return []
    *strong, root = repository.names(repository.usual_remote)
    tops = superprojects(str(repository.top))
    *middles, main = [repository, *filter(None, (_Repository.at(Path(top)) for top in tops))]
    for middle in middles[1:]:
        found = middle.names(middle.usual_remote)
        spellings = [*clues.without_clues(found)[:1], *clues.of_kind(clues.REMOTE, found)]
        strong += [clues.BETWEEN + name for name in spellings]
    if middles or main.main_remote != main.usual_remote:
        # The superproject may be a worktree, in which the paths of cues start.
        names = dict.fromkeys([*main.names(main.main_remote), *tops[-1:]])
        strong += [clues.WITHIN + name for name in names]
    return [*strong, root]


def superprojects(top: str) -> list[str]:
    """Lists the checkouts that hold this one as a submodule, the outermost last.

    It reads `.gitmodules`, which is cheaper than to have git search the index of each.
    """
    outer = checkout_of(os.path.dirname(top))
    if not outer or outer == top or not os.path.isfile(os.path.join(outer, ".gitmodules")):
        return []
    arguments = ["--file", ".gitmodules", "--null", "--get-regexp", r"^submodule\..+\.path$"]
    entries = "\n".join(git(Path(outer), "config", *arguments)).split("\0")
    paths = {Path(outer, entry.partition("\n")[2]) for entry in entries}
    return [outer, *superprojects(outer)] if Path(top) in paths else []


def outermost_checkout_of(path: str) -> str | None:
    """Finds the top of the checkout that holds a path, or of its outermost superproject."""
    return (top := checkout_of(path)) and [top, *superprojects(top)][-1]


def main_names(names: list[str]) -> list[str]:
    """Returns the names of the project that takes a repository's work, the best one first."""
    names = clues.of_kind(clues.WITHIN, names) or names
    return [*clues.of_kind(clues.REMOTE, names), *clues.without_clues(names)]


def remote_names(url: str, configured: str = "") -> list[str]:
    """Lists a remote, and as clues its other spellings. `configured` is it before `insteadOf`."""
    # A rewrite either expands a shorthand, which names nothing, or sends a real URL to a mirror.
    is_whole = is_remote(configured) and "." in re.split("[/:]", plain_name(configured))[0]
    urls = [url] if is_remote(url) else []
    spellings = [real_remote(behind_alias(found)) for found in [configured] * is_whole + urls]
    if urls and set(spellings) == {plain_name(url)}:
        spellings = []
    return [
        *map(without_credentials, urls),
        *(clues.REMOTE + spelling for spelling in dict.fromkeys(spellings)),
    ]


class _Repository:
    """A repository as git describes it. Its worktrees share its `.git`, and so all of its names."""

    def __init__(self, folder: Path, git_folder: Path) -> None:
        self._git_folder = git_folder
        self.root = self.top = git_folder.parent if git_folder.name == ".git" else git_folder
        self._urls: dict[str, str] = {}
        for line in git(folder, "config", "--get-regexp", r"^(remote\..+\.url|core\.worktree)$"):
            key, _, value = line.partition(" ")
            if key == "core.worktree":
                self.top = Path(os.path.normpath(git_folder / value))
            else:
                self._urls.setdefault(key[len("remote.") : -len(".url")], value)
        fetched = map(_FETCH_URL.match, git(folder, "remote", "-v") if self._urls else [])
        self._rewritten = {line[1]: line[2] for line in fetched if line}
        first = git(folder, "rev-list", "--max-parents=0", "--first-parent", "HEAD", "--")
        self._commits = [f"commit:{commit[:12]}" for commit in first[:1]]

    @classmethod
    def at(cls, folder: Path) -> _Repository | None:
        common = git(folder, "rev-parse", "--path-format=absolute", "--git-common-dir")
        return cls(folder, Path(common[0])) if common else None

    @property
    def usual_remote(self) -> str | None:
        """The remote that the user's rules know the repository by."""
        return min(self._urls, key=lambda name: (name != "origin", name), default=None)

    @property
    def main_remote(self) -> str | None:
        """Without an origin the oldest remote counts, so that adding another changes nothing."""
        if "origin" in self._urls:
            return "origin"
        own = (name for name, url in self._urls.items() if name != "upstream" and is_remote(url))
        return next(own, self.usual_remote)

    def names(self, remote: str | None) -> list[str]:
        # A clone of a folder has that folder for its remote, and the root commit joins the two.
        remotes = self._remote_names(remote) if remote else []
        names = clues.without_clues(remotes)
        found = [*remotes[len(names) :], *self._checkout_clues(remote, remotes)] if remotes else []
        return [*names, *self._commits, *found, str(self.root)]

    def _remote_names(self, remote: str) -> list[str]:
        return remote_names(self._rewritten.get(remote, ""), self._urls[remote])

    def _checkout_clues(self, remote: str | None, remotes: list[str]) -> list[str]:
        """Tells a clone whose remote was changed from another clone in the same folder."""
        # Git writes these when it makes a repository, and seldom again. An inode alone is reused.
        witnesses = (self._git_folder / name for name in ("description", "objects/info", "refs"))
        try:
            made = next(filter(os.path.exists, witnesses), self._git_folder).stat()
        except OSError:
            return []
        fingerprint = f"{made.st_ino} {made.st_mtime_ns} {self._commits}".encode()
        found = [clues.CHECKOUT + hashlib.sha256(fingerprint).hexdigest()[:16]]
        if self._cloned_from() not in map(plain_name, clues.every_name(remotes)):
            found.append(f"{clues.SINCE}{made.st_mtime:.3f}")
        for name in list(self._urls)[:_MOST_REMOTES]:
            # GitLab's steps for moving a repository keep its former remote as `old-origin`.
            if name != remote and not re.search(r"(^|[-_])old($|[-_])", name):
                spellings = clues.every_name(self._remote_names(name))
                found += [clues.BESIDE + plain_name(spelling) for spelling in spellings]
        return found

    def _cloned_from(self) -> str:
        try:
            with open(self._git_folder / "logs" / "HEAD", errors="replace") as log:
                return plain_name(log.readline().partition("\tclone: from ")[2].strip())
        except OSError:
            return ""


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


def behind_alias(url: str) -> str:
    """Returns a remote's plain name, with the host that the user's SSH configuration gives it."""
    if not (ssh := _SSH.fullmatch(url)):
        return plain_name(url)
    user, alias, path = ssh.groups()[:3] if ssh[2] else ssh.groups()[3:]
    host, configured_user = ssh_config.host_and_user(alias.lower())
    # A tunnel's end says nothing of the host, and an address says less than a host's name.
    is_vague = host == "localhost" or host.startswith("127.") or ":" in host
    is_vague = is_vague or ("." in alias and host.replace(".", "").isdigit())
    # Two accounts of one host have different repositories at the same path in their homes.
    is_in_home = (user or configured_user or "git") != "git" and not re.match("/[^~]", path)
    if host == alias.lower() or is_vague or is_in_home:
        return plain_name(url)
    return plain_name(f"git@{host}:{path}")


def real_remote(name: str) -> str:
    """Gives a plain name its host's usual name, as far as the spelling alone shows it."""
    name = _SIDE_ENTRANCE.sub("", _ACCOUNT_SUFFIX.sub(r"\1", name))
    return _AZURE_SSH.sub(r"dev.azure.com/\1/_git/", name)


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
    """Runs git without a file monitor, and without fetching what a partial clone lacks."""
    try:
        done = subprocess.run(
            ["git", "-C", str(folder), "-c", "core.fsmonitor=", *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=5,
            check=True,
            env=git_environment() | {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1"},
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
