"""A git repository on a user's machine."""

import asyncio
import subprocess


class Repository:
    def __init__(self, machine, name="my shop", clone_of=None):
        self.machine, self.folder = machine, machine.home / name
        self.hooks = self.folder / ".git" / "hooks"
        self.folder.mkdir()
        if clone_of:
            self.git("clone", "--origin=first", clone_of.folder, ".")
            self.git("remote", "remove", "first")
        else:
            self.git("init", "-b", "main")
        self.git("remote", "add", "origin", "git@git.example:acme/shop.git")

    def git(self, *arguments, **env):
        named = ["-c", "user.name=Ada", "-c", "user.email=ada@example.com"]
        where = {"cwd": self.folder, "env": self.machine.env | env}
        return subprocess.run(["git", *named, *arguments], capture_output=True, check=True, **where)

    async def output(self, *arguments, **env):
        """Runs git and returns all that it printed. The server can answer its hooks meanwhile."""
        done = await asyncio.to_thread(self.git, *arguments, **env)
        return (done.stdout + done.stderr).decode()

    async def commit(self, message, name="a.txt", day=2, **env):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(message)
        self.git("add", name)
        return await self.output(
            "commit", "-m", message, f"--date=2026-03-{day:02}T09:00:00Z", **env
        )

    async def run(self, *arguments, **options):
        return await self.machine.run(*arguments, cwd=self.folder, **options)
