"""Connects Claude Desktop, which has no hooks and gets only the MCP server."""

from pathlib import Path

from afterword.install.agents.client import Client
from afterword.install.edits import Edits, read_json
from afterword.install.wiring import InstallOptions, Registration, application_folder, set_server

_FOLDER = "Claude"


class ClaudeDesktop(Client):
    name = "claude-desktop"
    takes_capture = True

    def install(self, edits: Edits, options: InstallOptions) -> list[str]:
        set_server(edits, _config(), options.mcp())
        restart = "Quit Claude Desktop and start it again."
        saved = "It has no hooks, so it saves only notes; `--capture` has it save the chat."
        return [restart] if options.capture else [restart, saved]

    def uninstall(self, edits: Edits, options: InstallOptions) -> list[str]:
        set_server(edits, _config(), None)
        return []

    def registration(self, folder: Path) -> Registration:
        registration = Registration()
        registration.note_server(read_json(_config()).get("mcpServers"))
        return registration

    def is_present(self) -> bool:
        return _config().parent.exists()

    def removable_folders(self) -> tuple[str, ...]:
        return (_FOLDER,)


def _config() -> Path:
    return application_folder(_FOLDER) / "claude_desktop_config.json"


CLIENT = ClaudeDesktop()
