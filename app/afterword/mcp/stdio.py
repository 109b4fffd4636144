"""Serves the tools on standard input and output, for the repository that it was started in."""

import asyncio
from pathlib import Path

from afterword.core.settings import Settings
from afterword.mcp.tools import create_mcp
from afterword.remote.client import Client, NoServer
from afterword.remote.connect import connect
from afterword.remote.launch import ensure_running
from afterword.remote.repository import project_names


async def serve_stdio(settings: Settings, project: str | None) -> None:
    names = [project] if project else project_names(Path.cwd())

    async def client() -> Client:
        """The local server starts with the first call, so the handshake never waits for it."""
        if settings.url is None:
            try:
                await connect(settings).get("/health/live")
            except NoServer:
                await asyncio.to_thread(ensure_running, settings)
        return connect(settings, names)

    await create_mcp(client).run_stdio_async(show_banner=False)
