"""Says what distilling sends, to whom and at what cost, and asks once whether to turn it on."""

import asyncio
import sys

import typer

from afterword.cli.options import Reply, count, has_terminal, printable
from afterword.client.connect import connect
from afterword.client.distil_run import agent_of, find_reader
from afterword.config.settings import Settings
from afterword.core.errors import AfterwordError
from afterword.core.limits import distil_estimate
from afterword_hooks.distilling import Reader, set_background_reader, was_asked

_SAMPLE_TURNS = 100


def what_is_sent(reader: Reader) -> str:
    agent = agent_of(reader)
    account = f"the key in {agent.key_variable}" if agent.key else "its own sign-in"
    return (
        "Your prompts, the agent's proposals and final replies, errors with their commands and "
        f"what is already known are sent, with secrets removed, to {agent.maker} or the host that "
        f"your {agent.label} is set to. `{agent.program}` makes the calls, with {account} and "
        f"{f'the model {agent.model}' if agent.model else 'its default model'}."
    )


def cost(estimate: Reply) -> str:
    return (
        f"{count(estimate['turns'], 'unread turn')}: about {count(estimate['calls'], 'call')} and "
        f"{estimate['input_tokens']:,} input tokens."
    )


def background_terms(reader: Reader, estimate: Reply | None, settings: Settings) -> str:
    _, tokens = distil_estimate(_SAMPLE_TURNS, settings.llm_batch_chars)
    backlog = f" It starts with {cost(estimate)}" if estimate and estimate["turns"] else ""
    return (
        f"{what_is_sent(reader)}\nThat takes about {tokens:,} input tokens for {_SAMPLE_TURNS} "
        f"turns, in every project, within the daily cap on calls.{backlog}"
    )


async def estimate_of(settings: Settings, selection: Reply) -> Reply:
    reply = await connect(settings).post(
        "/api/distil/next", **selection, max_chars=settings.llm_batch_chars, dry_run=True
    )
    return dict(reply["estimate"])


def consents(question: str) -> bool:
    """Asks before money is spent. What was typed ahead, during a wait, is no answer to that."""
    if sys.platform != "win32":
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)
    return typer.confirm(printable(question), err=True)


def offer(settings: Settings, client: str | None = None) -> None:
    """Asks a user at a terminal, unless they have answered before or the server has an LLM."""
    if was_asked() or not has_terminal():
        return
    try:
        reader = find_reader(preferred=client)
    except AfterwordError:
        return
    try:
        has_llm = bool(asyncio.run(connect(settings).get("/api/status"))["llm"])
        estimate = asyncio.run(estimate_of(settings, {"project": "*"}))
    except AfterwordError:
        has_llm, estimate = settings.llm_provider != "none", None
    if has_llm:
        return
    purpose = (
        f"\nAfter each session, your own {agent_of(reader).label} can read the new turns for the "
        "project's rules, decisions and traps. Each new session then opens with them."
    )
    typer.echo(printable(f"{purpose}\n{background_terms(reader, estimate, settings)}"), err=True)
    try:
        agreed = consents("Turn that on?")
    except typer.Abort:
        typer.echo(err=True)
        return
    set_background_reader(reader if agreed else None)
    on = "It is on. `afterword distil` reads now, and `afterword distil --off` ends it."
    typer.echo(on if agreed else "It stays off. `afterword distil --on` changes that.", err=True)
