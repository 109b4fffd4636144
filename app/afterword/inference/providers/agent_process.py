"""Runs a coding agent's command line in an empty home, to use it as a plain language model."""

import asyncio
import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from afterword.core.processes import child
from afterword.db.jobs import PermanentError
from afterword.inference.circuit_breaker import Outage

# The agent inherits only what it needs to reach its API, and no other provider's key.
_INHERITED = re.compile(
    r"PATH|PYTHONPATH|LANG|LC_\w+|TZ|(HTTPS?|ALL|NO)_PROXY|SSL_CERT_(FILE|DIR)"
    r"|NODE_EXTRA_CA_CERTS|CODEX_CA_CERTIFICATE",
    re.IGNORECASE,
)
_LOOPBACK = "localhost,127.0.0.1,::1"
# A subscription's limit is by the hour or the week, so there is no point in asking sooner.
_LIMIT_SECONDS = 900


@contextmanager
def empty_home() -> Iterator[Path]:
    """Makes a temporary home with none of the user's hooks, MCP servers, skills or instructions."""
    with tempfile.TemporaryDirectory(prefix="afterword-llm-", ignore_cleanup_errors=True) as name:
        (Path(name) / "work").mkdir()
        yield Path(name)


async def run_agent(
    name: str,
    command: Sequence[str],
    home: Path,
    env: Mapping[str, str],
    stdin: str,
    seconds: float,
) -> str:
    """Returns the agent's standard output. The prompt goes by stdin, since `ps` shows arguments."""
    inherited = {key: value for key, value in os.environ.items() if _INHERITED.fullmatch(key)}
    no_proxy = ",".join(filter(None, (_LOOPBACK, os.getenv("NO_PROXY") or os.getenv("no_proxy"))))
    isolated = {"HOME": str(home), "TMPDIR": str(home), "NO_PROXY": no_proxy, "no_proxy": no_proxy}
    # This turns off hooks that an administrator installed for the whole machine.
    isolated["AFTERWORD_HOOKS"] = "false"
    try:
        async with child(
            list(command),
            cwd=home / "work",
            env=inherited | isolated | dict(env),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        ) as process:
            try:
                async with asyncio.timeout(seconds):
                    output, _ = await process.communicate(stdin.encode())
            finally:
                # Both agents run as a launcher and a program under it.
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
    except TimeoutError:
        raise Outage(f"{name} gave no answer within {seconds:g} s.", began=True) from None
    except OSError as error:
        raise Outage(f"{name} cannot be run ({error.strerror}). Is it on the PATH?") from None
    return output.decode(errors="replace")


def failure(
    name: str, status: int | None, sign_in: str, seconds: float | None = None
) -> Outage | PermanentError:
    """Turns the status of an agent's API into an error. The API's message may quote the request."""
    if status in (400, 413, 422):
        return PermanentError(f"{name} was refused this request ({status}).")
    if status in (401, 403):
        return Outage(f"{name} is not signed in. {sign_in}")
    if status == 404:
        return Outage(f"{name} does not know the model. Check AFTERWORD_LLM_MODEL.")
    if status in (402, 429):
        return Outage(f"{name} has reached its usage limit.", seconds=seconds or _LIMIT_SECONDS)
    return Outage(f"{name} got no answer from its API{f' ({status})' if status else ''}.")
