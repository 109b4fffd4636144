"""Claude Code, wired through its settings, and Claude Desktop."""

import os
from pathlib import Path

from afterword.core.package_data import packaged
from afterword.install.edits import Edits, is_replaceable, read_json
from afterword.install.wiring import (
    Client,
    InstallOptions,
    Registration,
    grouped,
    set_hooks,
    set_server,
)
from afterword_hooks import files
from afterword_hooks.admission import FROM_SETTINGS
from afterword_hooks.places import application_folder, claude_folder, plugin_is_enabled

# Each event with its timeout in seconds, which is past the hook's own deadline.
EVENTS = {"SessionStart": 20, "UserPromptSubmit": 30, "Stop": 10, "PreCompact": 10, "SessionEnd": 3}
EVENTS |= {"PostToolUse": 10, "PostToolUseFailure": 10}
MATCHERS = {
    "PostToolUse": "Read|Edit|MultiEdit|Write|NotebookEdit|Bash",
    "PostToolUseFailure": "Bash|PowerShell",
}

_COMMANDS = packaged("install/commands", "plugin/commands")
# Every text of a command that a release has written. A file with any other text is the user's.
SHIPPED_COMMANDS = {
    "03cf9cede2d52b7ebc7bd037",  # forget-session.md
    "94384df5aa66e4717112de4c",  # import.md
    "352c3fe4b38a200c6f822605",  # pause.md
    "479dab4c63dce9f07177b681",  # recall.md
    "83ee4a170e2ec86d68d60b56",  # remember.md
    "c5fd1771f63522317c6c9b8e",  # resume.md
    "30cae58b986b3a2cb4a47ab2",  # status.md
}


class ClaudeCode(Client):
    name = "claude-code"

    def install(self, edits: Edits, wanted: InstallOptions) -> list[str]:
        if plugin_is_enabled():
            self._wire(edits, None)
            return ["The afterword plugin is enabled and does the wiring, so none was added."]
        self._wire(edits, wanted)
        return ["Start a new Claude Code session."]

    def uninstall(self, edits: Edits, wanted: InstallOptions) -> list[str]:
        self._wire(edits, None)
        if plugin_is_enabled():
            return ["The plugin is still enabled: `claude plugin uninstall afterword`."]
        return []

    def registration(self, folder: Path) -> Registration:
        settings, found = read_json(claude_folder() / "settings.json"), Registration()
        if plugin_is_enabled(folder):
            found.parts["plugin"], found.programs = True, ["python3"]
        else:
            found.note_hooks(settings.get("hooks"), EVENTS)
            found.note_server(read_json(_state_file()).get("mcpServers"))
        if settings.get("disableAllHooks"):
            found.fault = "No hook runs. Remove `disableAllHooks` from its settings."
        return found

    def is_present(self) -> bool:
        return claude_folder().exists()

    def _wire(self, edits: Edits, wanted: InstallOptions | None) -> None:
        with edits.json(claude_folder() / "settings.json") as settings:
            command = wanted and wanted.hook(self.name, **{FROM_SETTINGS: "1"})
            set_hooks(settings, grouped(command, EVENTS, MATCHERS) if command else {})
        set_server(edits, _state_file(), {"type": "stdio"} | wanted.mcp() if wanted else None)
        for path in sorted(_COMMANDS.glob("*.md")):
            text = path.read_text(encoding="utf-8") if wanted else None
            target = claude_folder() / "commands" / "afterword" / path.name
            if is_replaceable(target, lambda old: files.digest(old) in SHIPPED_COMMANDS):
                edits.put(target, text)
            else:
                cure = " To get afterword's, move it and run this again." if wanted else ""
                edits.remarks.append(f"{target} is yours, and stays as it is.{cure}")


def _state_file() -> Path:
    """It holds the user's MCP servers."""
    folder = claude_folder() if os.environ.get("CLAUDE_CONFIG_DIR") else Path.home()
    return folder / ".claude.json"


class ClaudeDesktop(Client):
    name = "claude-desktop"
    sends_turns = False
    takes_capture = True

    def install(self, edits: Edits, wanted: InstallOptions) -> list[str]:
        set_server(edits, self._file, wanted.mcp())
        restart = "Quit Claude Desktop and start it again."
        saved = "It has no hooks, so it saves only notes; `--capture` has it save the chat."
        return [restart] if wanted.capture else [restart, saved]

    def uninstall(self, edits: Edits, wanted: InstallOptions) -> list[str]:
        set_server(edits, self._file, None)
        return []

    def registration(self, folder: Path) -> Registration:
        found = Registration()
        found.note_server(read_json(self._file).get("mcpServers"))
        return found

    def is_present(self) -> bool:
        return self._file.parent.exists()

    @property
    def _file(self) -> Path:
        return application_folder("Claude") / "claude_desktop_config.json"
