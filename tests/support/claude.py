"""The real Claude Code, from Anthropic's npm package. It is fetched once, into the cache."""

import shutil
import subprocess

import pytest
from filelock import FileLock

from afterword.config.settings import load_settings

VERSION = "2.1.358"


def claude_program():
    folder = load_settings().cache / "tests" / f"claude-code-{VERSION}"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (folder / "fetched").exists():
            if not shutil.which("npm"):
                pytest.skip("the real Claude Code is fetched with npm")
            options = ["--prefix", folder, "--ignore-scripts", "--no-audit", "--no-fund"]
            package = f"@anthropic-ai/claude-code@{VERSION}"
            subprocess.run(["npm", "install", "--loglevel=error", *options, package], check=True)
            (folder / "fetched").touch()
    # The program is in a package for this platform, which the main one depends on.
    return min(folder.glob("node_modules/@anthropic-ai/claude-code-*/claude"))


if __name__ == "__main__":
    claude_program()
