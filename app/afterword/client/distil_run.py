"""Has the user's own agent read a server's unread turns, one batch after another."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from afterword.client.rest import Client
from afterword.core.completions import Question, Unreadable, first_object
from afterword.core.errors import AfterwordError
from afterword.headless import AGENTS
from afterword.headless.agent import Agent, AgentFailure, RequestRefused, inherited
from afterword_hooks import files
from afterword_hooks.distilling import Reader

Reply = dict[str, Any]

# The agent must answer well within the 15 minutes of a batch's lease.
_AGENT_SECONDS = 600
_REPLY_TOKENS = 32_000
_LEAST_CHARS = 2_000
# Each try is a paid call, with a batch of half the size of the one before.
_TRIES = 3


def find_reader(name: str | None = None, *, preferred: str | None = None) -> Reader:
    """Returns the named agent, or else the first that can be run, or raises with the reason."""
    names = [name] if name else sorted(AGENTS, key=lambda other: other != preferred)
    problems = []
    for candidate in names:
        kind = AGENTS[candidate]
        uses_key, route = bool(os.getenv(kind.key_variable)), inherited(kind.route_variables)
        reader = Reader(candidate, uses_key=uses_key, route=route)
        agent = agent_of(reader)
        if agent.path and not agent.problem:
            return reader._replace(folder=str(Path(agent.path).parent))
        problems.append(agent.problem or "")
    raise AgentFailure(f"No agent can read the turns. {' '.join(problems)}")


def agent_of(reader: Reader) -> Agent:
    if not (kind := AGENTS.get(reader.agent)):
        raise AgentFailure("The chosen agent is unknown. Run `afterword distil --on` again.")
    key = os.getenv(kind.key_variable) if reader.uses_key else None
    return kind(_AGENT_SECONDS, reader.model, key, folder=reader.folder)


def keep_to_route(reader: Reader) -> None:
    """Points this process's environment at the host that the user agreed to.

    A background run reads every project, but inherits the environment of one session, whose
    project may name another gateway or account.
    """
    agent = agent_of(reader)
    if (present := inherited(agent.route_variables)) != (agreed := reader.route or {}):
        for name in present | inherited(agent.host_variables):
            del os.environ[name]
        os.environ.update(agreed)


@contextmanager
def only_run(state: Path) -> Iterator[bool]:
    """Yields whether no other run is under way on this machine, and keeps others out if so."""
    state.mkdir(parents=True, exist_ok=True)
    with (state / "distil.lock").open("ab") as lock:
        yield files.try_lock(lock.fileno())


@dataclass
class Run:
    client: Client
    agent: Agent
    selection: Reply
    """The fields that say whose turns to read, and which."""
    max_chars: int
    totals: Counter[str] = field(default_factory=Counter)
    rejected: Counter[str] = field(default_factory=Counter)
    """How many items the server rejected, by cause."""
    remaining: int = 0
    hint: str | None = None

    async def read_all(self, go_on: Callable[[int], bool]) -> None:
        """Reads until nothing is left, or the day's calls are. `go_on` gets each batch's turns."""
        failures = 0
        while True:
            size = max(self.max_chars >> failures, _LEAST_CHARS)
            batch = await self.client.post(
                "/api/distil/next", **self.selection, max_chars=size, metered=True
            )
            self.remaining, self.hint = batch["remaining"], batch.get("hint")
            if not batch["batch_id"]:
                return
            try:
                await self._read(batch)
            except BaseException as error:
                await self._release(batch, error)
                failures += 1
                if not isinstance(error, RequestRefused) or failures == _TRIES:
                    raise
            else:
                failures = 0
                if not go_on(batch["turns"]):
                    return

    async def _read(self, batch: Reply) -> None:
        question = Question(batch["instructions"], batch["input"], batch["schema"], _REPLY_TOKENS)
        completion = await self.agent.complete(question)
        usage = {"input_tokens": completion.input_tokens, "output_tokens": completion.output_tokens}
        self.totals.update(usage, calls=1)
        try:
            items = first_object(completion.text).get("items")
            if not isinstance(items, list):
                raise Unreadable("had no list of items")
        except Unreadable as unreadable:
            fault = "was cut off" if completion.truncated else unreadable
            cause = f"{self.agent.label}'s reply {fault}. Try another model."
            raise RequestRefused(cause) from None
        answer = await self.client.post(
            "/api/distil",
            batch_id=batch["batch_id"],
            user_id=self.selection.get("user_id"),
            items=items,
            usage=usage,
        )
        self.totals.update({name: answer[name] for name in ("stored", "repeated", "replaced")})
        self.totals.update(turns=batch["turns"])
        self.rejected.update(item["cause"] for item in answer["rejected"])

    async def _release(self, batch: Reply, error: BaseException) -> None:
        """Gives the turns back at once. If that fails too, their lease runs out by itself."""
        self.remaining += batch["turns"]
        with suppress(AfterwordError):
            await self.client.post(
                "/api/distil/release",
                batch_id=batch["batch_id"],
                user_id=self.selection.get("user_id"),
                failure=str(error) if isinstance(error, AgentFailure) else None,
            )
