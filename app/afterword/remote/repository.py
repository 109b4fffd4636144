"""What a client sees of the project that it runs in."""

import subprocess
from pathlib import Path


def project_names(folder: Path) -> list[str]:
    """The repository's remote, root commit and root folder, as far as it has them.

    Outside a repository there are none.
    """
    common = _git(folder, "rev-parse", "--path-format=absolute", "--git-common-dir")
    if not common:
        return []
    # A worktree shares its repository's `.git`, so both get the same root.
    git_folder = Path(common[0])
    root = git_folder.parent if git_folder.name == ".git" else git_folder
    remotes = sorted(_git(folder, "remote"), key=lambda name: name != "origin")
    urls = _git(folder, "remote", "get-url", "--", remotes[0]) if remotes else []
    # A clone of a folder has that folder for its remote, and the root commit joins the two.
    names = [url for url in urls if ":" in url[2:] and not url.startswith("file:")]
    first = _git(folder, "rev-list", "--max-parents=0", "--first-parent", "HEAD", "--")
    return [*names, *(f"commit:{commit[:12]}" for commit in first[:1]), str(root)]


def _git(folder: Path, *arguments: str) -> list[str]:
    try:
        done = subprocess.run(
            ["git", "-C", str(folder), *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=5,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return []
    return done.stdout.decode(errors="replace").splitlines()
