"""The base class of an agent that is run as a language model: its process and its failures."""

import asyncio
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from afterword.core.completions import Completion, Question
from afterword.core.errors import AfterwordError
from afterword.core.processes import child

# Every agent inherits what a program needs to start and to reach a host.
_SYSTEM = re.compile(
    r"LANG|LC_\w+|TZ|(HTTPS?|ALL|NO)_PROXY|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS"
    r"|SYSTEMROOT|COMSPEC|PATHEXT",
    re.IGNORECASE,
)
_LOOPBACK = "localhost,127.0.0.1,::1"
# A subscription's limit is by the hour or the week, so there is no point in asking sooner.
_LIMIT_SECONDS = 900


class AgentFailure(AfterwordError):
    """The agent would answer no request now. The message holds no secret and no user's text."""

    def __init__(self, cause: str, *, seconds: float | None = None, began: bool = False) -> None:
        super().__init__(cause)
        self.seconds = seconds
        """The number of seconds after which another try makes sense."""
        self.began = began
        """Whether the agent's API may have worked on the request, and charged for it."""


class RequestRefused(AgentFailure):
    """The agent's API refused this one request, and may take another."""


@dataclass
class Agent(ABC):
    name: ClassVar[str]
    """The client's name in commands and settings."""
    label: ClassVar[str]
    """The client's name in messages."""
    program: ClassVar[str]
    maker: ClassVar[str]
    key_variable: ClassVar[str]
    """The variable that has the agent bill an API key, and not its signed-in account."""
    route_variables: ClassVar[re.Pattern[str]]
    """The variables that choose the host and the account that the agent calls."""
    host_variables: ClassVar[re.Pattern[str]]
    """The variables that are meant for that host alone, such as its credentials."""
    sign_in: ClassVar[str]
    """What a user who is not signed in should do."""

    seconds: float
    model: str | None = None
    """The default is the model that the user has chosen in the agent."""
    key: str | None = field(default=None, repr=False)
    url: str | None = None
    folder: str | None = None
    """A folder that is searched for the program after the `PATH`."""

    @abstractmethod
    async def complete(self, question: Question) -> Completion:
        """Runs the agent once, or raises `AgentFailure`."""

    @property
    def path(self) -> str | None:
        return shutil.which(self.program, path=self._search_path)

    @property
    def problem(self) -> str | None:
        """Says what is known to be wrong without running the agent."""
        return None if self.path else f"`{self.program}` is not on the PATH."

    @property
    def _search_path(self) -> str:
        """A relative folder is left out, since a repository could put a program there."""
        folders = [*os.get_exec_path(), self.folder or ""]
        return os.pathsep.join(folder for folder in folders if Path(folder).is_absolute())

    async def _run(
        self, arguments: Sequence[str], scratch: Path, env: Mapping[str, str], stdin: str = ""
    ) -> str:
        """Returns the standard output. The prompt goes by stdin, since `ps` shows arguments."""
        if problem := self.problem:
            raise AgentFailure(problem)
        own_no_proxy = os.getenv("NO_PROXY") or os.getenv("no_proxy")
        no_proxy = ",".join(filter(None, (_LOOPBACK, own_no_proxy)))
        common = {"PATH": self._search_path, "NO_PROXY": no_proxy, "no_proxy": no_proxy}
        # This turns off afterword's hooks where an administrator installed them for the machine.
        common |= {"AFTERWORD_HOOKS": "false", "TMPDIR": str(scratch)}
        common |= {self.key_variable: self.key} if self.key else {}
        try:
            async with child(
                [self.path or self.program, *arguments],
                cwd=scratch / "work",
                env=inherited(_SYSTEM) | dict(env) | common,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            ) as process:
                try:
                    async with asyncio.timeout(self.seconds):
                        output, _ = await process.communicate(stdin.encode(errors="replace"))
                finally:
                    # An agent may run as a launcher and a program under it.
                    if sys.platform != "win32":
                        with suppress(ProcessLookupError, PermissionError):
                            os.killpg(process.pid, signal.SIGKILL)
        except TimeoutError:
            cause = f"{self.label} gave no answer within {self.seconds:g} s."
            raise AgentFailure(cause, began=True) from None
        except OSError as error:
            raise AgentFailure(f"{self.label} cannot be run ({error.strerror}).") from None
        return output.decode(errors="replace")

    def _failure(self, status: int | None) -> AgentFailure:
        """Turns the status of the agent's API into an error. Its message may quote the request."""
        if status in (400, 413, 422):
            return RequestRefused(f"{self.label} was refused this request ({status}).")
        if status in (401, 403):
            return AgentFailure(f"{self.label} is not signed in. {self.sign_in}")
        if status == 404:
            model = f"the model {self.model}" if self.model else "its default model"
            return AgentFailure(f"{self.label} cannot use {model}. Choose another.")
        if status in (402, 429):
            cause = f"{self.label} has reached its usage limit."
            return AgentFailure(cause, seconds=_LIMIT_SECONDS)
        said = f" ({status})" if status else ""
        return AgentFailure(f"{self.label} got no answer from its API{said}.")


def inherited(names: re.Pattern[str]) -> dict[str, str]:
    return {name: os.environ[name] for name in os.environ if names.fullmatch(name)}


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Makes a temporary folder for a run's files, with an empty one in it to run in."""
    with tempfile.TemporaryDirectory(prefix="afterword-llm-", ignore_cleanup_errors=True) as name:
        (Path(name) / "work").mkdir()
        yield Path(name)
