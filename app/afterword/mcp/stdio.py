"""Serves the MCP tools on standard input and output, for the repository at hand."""

from pathlib import Path

from afterword.client.connect import connect
from afterword.client.launch import ensure_answering
from afterword.client.rest import Client
from afterword.config.settings import Settings
from afterword.mcp.capture_tools import create_capture_mcp
from afterword.mcp.tools import create_mcp
from afterword_hooks.agents import project_folder
from afterword_hooks.repository import project_names


async def serve_stdio(
    settings: Settings, project: str | None, *, capture: bool = False, directory: Path | None = None
) -> None:
    # A client that has no folder open leaves its placeholder as it is.
    candidates = (directory, Path(project_folder()))
    folder = next(path for path in (*candidates, Path.cwd()) if path and path.is_dir()).resolve()
    names = [project] if project else project_names(folder)

    async def client() -> Client:
        """The local server starts with the first call, so the handshake never waits for it."""
        await ensure_answering(settings)
        return connect(settings, names)

    server = create_capture_mcp(client, folder, names) if capture else create_mcp(client)
    await server.run_stdio_async(show_banner=False)
