"""Decides quickly whether a tool call may match a cue, so that most calls need no request.

It runs after every tool call, so it imports little. The file cues are cached in a file, and one
request without a key or a text says whether that cache is current.
"""

from __future__ import annotations

import os
import re
import time

from afterword_hooks import address
from afterword_hooks.config import Config
from afterword_hooks.patterns import changes_its_file, ends_in, path_matches, without_place
from afterword_hooks.triggers import PATH_FIELDS, triggered

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from afterword_hooks.agents.adapter import Adapter
    from afterword_hooks.files import Json

STAMP_PATH = "/health/cues"
# A server on another machine is asked only this often.
_TRUSTED_SECONDS = 15
_ANSWER_SECONDS = 0.5
_MOST_WORDS = 500
_READ_CHARS = 20_000
_LOOPBACK = r"http://(?:(127\.\d+\.\d+\.\d+)|localhost|\[(::1)\]):(\d+)"
_WORDS = r"""(?m)^\*\*\* (?:\w+ File|Move to): (.+)$|"([^"\n]*)"|'([^'\n]*)'|([^\s;|&<>()='"]+)"""
# Where a client gives no exit code, these signs in the output stand for a failure.
_LOOKS_FAILED = (
    r"(?m)^(?:Traceback |(?i:error|fatal|panic)\b[^ ]*:|npm (?:ERR|error)|FAILED |make.*\*\*\* )"
    r"|^[\w.]*(?:Error|Exception)(?::| \[)|^E {3}|: (?:error|command not found|Permission denied)"
    r"|: No such file|^(?:Exit code:?|Process exited with code) [1-9]"
)
_ONLY_READS = r"\s*(?:cat|sed|head|tail|less|nl|rg|grep|git (?:diff|show|log|grep|blame))\b"


def cues_file(config: Config) -> str:
    return os.path.join(config.home_name, "hooks", "file-cues.json")


def may_match(adapter: Adapter, payload: Json) -> bool:
    """Whether the call may match a cue, or the cached cues must be fetched again."""
    paths, is_failure = paths_of(payload), bool(adapter.command_error(payload))
    config = Config()
    cache = address.read_object(cues_file(config))
    # Most commands name no file. For them, the copy from the last turn's end will do.
    is_triggered = bool(triggered(payload, cache.get("triggers")))
    if not (paths or is_failure or is_triggered):
        return False
    from afterword_hooks.destination import destination_of

    url = destination_of(config).url
    if cache.get("url") != url:
        return True
    is_recent = abs(time.time() - float(str(cache.get("at", 0)))) < _TRUSTED_SECONDS
    if is_recent and cache.get("unanswered"):
        return False
    try:
        stamp = current_stamp(url)
    except ConnectionError:
        return False
    except OSError:
        return True
    is_current = is_recent if stamp is None else stamp == cache.get("stamp")
    if is_failure or is_triggered or not is_current:
        return True
    return bool(cued(paths, cache.get("cues")) or edited(payload, paths, cache.get("edits")))


def edited(payload: Json, paths: list[str], endings: object) -> list[str]:
    """Returns the paths that the call has changed, and that a decision or a trap may concern."""
    if not (isinstance(endings, list) and changes_its_file(str(payload.get("tool_name")))):
        return []
    return [path for path in paths if ends_in(path, endings)]


def cued(paths: list[str], cues: object) -> list[str]:
    """Returns the paths that may match a cue. Only the server knows where a project starts."""
    patterns = cues if isinstance(cues, list) else []
    return [
        path for path in paths if any(path_matches(cue, path, anywhere=True) for cue in patterns)
    ]


def current_stamp(url: str) -> str | None:
    """Asks a server on this machine for its cues' stamp. Another machine's server gives None."""
    if not (local := re.fullmatch(_LOOPBACK, url)):
        return None
    # Python's HTTP client takes 30 ms to load.
    import _socket

    connection = _socket.socket(_socket.AF_INET6 if local[2] else _socket.AF_INET)
    try:
        connection.settimeout(_ANSWER_SECONDS)
        connection.connect(((local[1] or local[2] or "127.0.0.1").encode(), int(local[3])))
        connection.sendall(f"GET {STAMP_PATH} HTTP/1.0\r\nHost: localhost\r\n\r\n".encode())
        reply = b""
        while len(reply) < 10_000 and (more := connection.recv(4096)):
            reply += more
    finally:
        connection.close()
    stamp = re.search(rb'"stamp": ?"([\w-]*)"', reply)
    return stamp[1].decode() if stamp else None


def paths_of(payload: Json) -> list[str]:
    """Returns the files that a tool opened, or that its command names."""
    arguments = payload.get("tool_input")
    if not isinstance(arguments, dict):
        return []
    folder = str(arguments.get("workdir") or arguments.get("working_directory") or "")
    folder = os.path.join(str(payload.get("cwd") or ""), folder)
    named = [value for name in PATH_FIELDS if isinstance(value := arguments.get(name), str)]
    paths = [os.path.normpath(os.path.join(folder, name)) for name in named]
    if isinstance(command := arguments.get("command"), str):
        words = ["".join(groups) for groups in re.findall(_WORDS, command[:_READ_CHARS])]
        for before, word in zip(["", *words], words[:_MOST_WORDS]):
            name = os.path.expanduser(without_place(word))
            path = os.path.normpath(os.path.join(folder, name))
            # The client may name the folder that the command has already moved to.
            folder = path if before == "cd" and os.path.isdir(path) else folder
            if os.path.isfile(path):
                paths.append(path)
    return list(dict.fromkeys(paths))


def error_in(payload: Json, decode: Callable[[str], object] = str) -> str:
    """Returns a failed command's output, for a client whose event does not say that it failed.

    `decode` unpacks a result that the client has written as text.
    """
    arguments = payload.get("tool_input")
    command = arguments.get("command") if isinstance(arguments, dict) else None
    if not command:
        return ""
    result = payload.get("tool_response") or payload.get("tool_output") or ""
    result = decode(result) if isinstance(result, str) else result
    if isinstance(result, dict):
        texts = (str(result.get(name) or "") for name in ("output", "stdout", "stderr"))
        return "\n".join(texts).strip() if result.get("exitCode") or result.get("exit_code") else ""
    output = str(result)
    is_failure = re.search(_LOOKS_FAILED, output[-_READ_CHARS:])
    return output if is_failure and not re.match(_ONLY_READS, str(command)) else ""
