"""Cursor, for every workspace."""

from pathlib import Path

from afterword.install.edits import Edits, read_json
from afterword.install.wiring import Client, InstallOptions, Registration, set_hooks, set_server
from afterword_hooks.places import cursor_folder

EVENTS = {"sessionStart": 20} | dict.fromkeys(
    (
        *("beforeSubmitPrompt", "afterAgentResponse", "afterFileEdit", "afterShellExecution"),
        *("postToolUse", "postToolUseFailure", "preCompact", "stop", "sessionEnd"),
    ),
    10,
)


class Cursor(Client):
    name = "cursor"

    def install(self, edits: Edits, wanted: InstallOptions) -> list[str]:
        command = wanted.hook(self.name)
        with edits.json(cursor_folder() / "hooks.json") as hooks:
            hooks.setdefault("version", 1)
            entries = {e: {"command": command, "timeout": s} for e, s in EVENTS.items()}
            entries["postToolUse"]["matcher"] = "Read|Write|Shell"
            set_hooks(hooks, entries)
        set_server(
            edits, cursor_folder() / "mcp.json", wanted.mcp("--directory", "${workspaceFolder}")
        )
        return ["Restart Cursor, and allow the afterword server in its MCP settings if it asks."]

    def uninstall(self, edits: Edits, wanted: InstallOptions) -> list[str]:
        with edits.json(cursor_folder() / "hooks.json") as hooks:
            had_hooks = "hooks" in hooks
            set_hooks(hooks, {})
            if had_hooks and list(hooks) == ["version"]:
                hooks.clear()
        set_server(edits, cursor_folder() / "mcp.json", None)
        return []

    def registration(self, folder: Path) -> Registration:
        found = Registration()
        found.note_hooks(read_json(cursor_folder() / "hooks.json").get("hooks"), EVENTS)
        found.note_server(read_json(cursor_folder() / "mcp.json").get("mcpServers"))
        return found

    def is_present(self) -> bool:
        return cursor_folder().exists()
