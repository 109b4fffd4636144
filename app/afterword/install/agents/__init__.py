"""Finds the half of each client's adapter that installs it and reads what needs a library.

The other half, and the list of clients, are in `afterword_hooks.agents`.
"""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from afterword_hooks import agents

if TYPE_CHECKING:
    from afterword.install.agents.client import Client

NAMES = (*agents.NAMES, "claude-desktop")
"""The clients that can be connected. One that has no hooks has only this half of an adapter."""


@cache
def clients() -> dict[str, "Client"]:
    """Loads the clients on first use, so that the command line starts quickly."""
    return {name: import_module(f"{__name__}.{name.replace('-', '_')}").CLIENT for name in NAMES}
