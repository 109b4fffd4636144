"""Reads this account's processes: from /proc where there is one, and otherwise with `ps`."""

from __future__ import annotations

import os
import re
import sys
import time

# The `typing` module takes longer to load than a tool's hook may.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_HAS_PROC = os.path.exists("/proc/self/stat")
# These are places in /proc/PID/stat, counted from the field after the program's name.
_PARENT_FIELD, _START_FIELD = 1, 19


class Process:
    """A running process. Its methods read from the system each time, and may raise OSError."""

    def __init__(self, pid: int, words: list[str]) -> None:
        self.pid = pid
        self.words = words

    @property
    def program(self) -> str:
        return os.path.basename(self.words[0]) if self.words else ""

    def variables(self) -> dict[str, str]:
        """Reads the environment that the process was started with."""
        if _HAS_PROC:
            pairs = _read(self.pid, "environ").split("\0")
        else:
            line = _output("ps", "-Eww", "-o", "command=", "-p", str(self.pid))
            pairs = re.split(r" (?=\w+=)", line.strip())[1:]
        return {name: value for name, _, value in (pair.partition("=") for pair in pairs)}

    def folder(self) -> str:
        if _HAS_PROC:
            return os.readlink(f"/proc/{self.pid}/cwd")
        listed = _output("lsof", "-a", "-d", "cwd", "-Fn", "-p", str(self.pid))
        return listed.partition("\nn")[2].strip()

    def started(self) -> float:
        """Reads when the process started, in Unix seconds."""
        if _HAS_PROC:
            with open("/proc/uptime") as uptime:
                booted = time.time() - float(uptime.read().split()[0])
            return booted + _status(self.pid, _START_FIELD) / os.sysconf("SC_CLK_TCK")
        printed = _output("ps", "-o", "lstart=", "-p", str(self.pid))
        return time.mktime(time.strptime(printed.strip()))


def ancestors() -> Iterator[Process]:
    """Yields this process's ancestors, nearest first, as far as they can be read."""
    pid = os.getppid()
    try:
        while pid > 1 and sys.platform != "win32":
            if _HAS_PROC:
                parent, words = _status(pid, _PARENT_FIELD), _words(pid)
            else:
                first, *words = _output("ps", "-ww", "-o", "ppid=,args=", "-p", str(pid)).split()
                parent = int(first)
            yield Process(pid, words)
            pid = parent
    except OSError:
        return


def running() -> Iterator[Process]:
    if not _HAS_PROC:
        for line in _output("ps", "-xww", "-o", "pid=,args=").splitlines():
            yield Process(int(line.split()[0]), line.split()[1:])
        return
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        try:
            if os.stat(f"/proc/{pid}").st_uid == os.getuid():
                yield Process(pid, _words(pid))
        except OSError:
            continue


def _read(pid: int, name: str) -> str:
    with open(f"/proc/{pid}/{name}", "rb") as file:
        return os.fsdecode(file.read())


def _words(pid: int) -> list[str]:
    return _read(pid, "cmdline").split("\0")[:-1]


def _status(pid: int, field: int) -> int:
    return int(_read(pid, "stat").rpartition(")")[2].split()[field])


def _output(*command: str) -> str:
    import subprocess

    done = subprocess.run(command, capture_output=True, env=os.environ | {"LC_ALL": "C"})
    if done.returncode:
        raise ProcessLookupError(f"{command[0]} found no such process.")
    return os.fsdecode(done.stdout)
