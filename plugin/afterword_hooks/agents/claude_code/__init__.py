"""The adapter for Claude Code: its events, its plugin, and where its transcripts lie."""

from __future__ import annotations

import os

from afterword_hooks.agents.adapter import (
    FLUSH,
    PROMPT,
    SESSION_START,
    TOOL_CALL,
    TURN_END,
    Adapter,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pathlib import Path

    from afterword_hooks.events import Event
    from afterword_hooks.files import Json
    from afterword_hooks.transcripts.reader import Reader

FROM_SETTINGS = "AFTERWORD_FROM_SETTINGS"
"""This variable is set for the hooks that `afterword install` wrote, and not for the plugin's."""
# The plugin offers this URL. It stands for this machine's own service, wherever that listens.
_DEFAULT_URL = "http://127.0.0.1:8765"


class ClaudeCode(Adapter):
    name = "claude-code"
    label = "Claude Code"
    events = {
        "SessionStart": SESSION_START,
        "UserPromptSubmit": PROMPT,
        "PostToolUse": TOOL_CALL,
        "PostToolUseFailure": TOOL_CALL,
        "Stop": TURN_END,
        "PreCompact": FLUSH,
        "SessionEnd": FLUSH,
    }
    end_event = "SessionEnd"
    folder_name = ".claude"
    folder_variable = "CLAUDE_CONFIG_DIR"
    project_variable = "CLAUDE_PROJECT_DIR"
    history = ("projects/*/*.jsonl", "projects/*/memory/**/*.md")
    # A subagent's file bears its parent's session id.
    side_files = ("agent-*.jsonl",)
    side_folders = ("subagents", "tool-results")

    def prepare(self, payload: Json) -> Json | None:
        # Cursor also runs the hooks in Claude Code's settings.
        return None if "cursor_version" in payload else payload

    def options(self) -> dict[str, str]:
        options = {}
        for name in ("URL", "TOKEN"):
            value = os.environ.get(f"CLAUDE_PLUGIN_OPTION_{name}", "").strip()
            if value.rstrip("/") not in ("", _DEFAULT_URL) and not value.startswith("${"):
                options[f"AFTERWORD_{name}"] = value
        return options

    def is_duplicate(self, event: Event) -> bool:
        """Claude Code runs both the plugin's hooks and those in its settings."""
        from pathlib import Path

        project = Path(os.environ.get(self.project_variable) or event.folder)
        return FROM_SETTINGS in os.environ and self.plugin_is_enabled(project)

    def is_headless(self, event: Event) -> bool:
        from afterword_hooks.agents.claude_code.messages import is_headless

        return is_headless(os.environ.get("CLAUDE_CODE_ENTRYPOINT"))

    def is_headless_in_disguise(self, event: Event) -> bool:
        """A `claude -p` that an editor's agent runs inherits the editor's entry point.

        Only its arguments give it away, since an editor streams its prompts in.
        """
        from afterword_hooks.processes import ancestors

        pid = os.environ.get("CLAUDE_PID")
        if not pid or os.environ.get("CLAUDE_CODE_ENTRYPOINT", "cli") == "cli":
            return False
        words = next((process.words for process in ancestors() if str(process.pid) == pid), [])
        is_streamed = any(word.startswith("--input-format") for word in words)
        return not is_streamed and ("-p" in words or "--print" in words)

    def typed_text(self, prompt: str) -> str:
        from afterword_hooks.agents.claude_code import messages

        text = messages.text_of(prompt)
        return text if messages.is_human(text) else ""

    def command_error(self, payload: Json) -> str:
        has_failed = payload.get("hook_event_name") == "PostToolUseFailure"
        is_command = payload.get("tool_name") in ("Bash", "PowerShell")
        if has_failed and is_command and not payload.get("is_interrupt"):
            return str(payload.get("error") or "")
        return ""

    def reader_class(self) -> type[Reader]:
        from afterword_hooks.agents.claude_code.reader import ClaudeCodeReader

        return ClaudeCodeReader

    def recognises(self, record: Json) -> bool:
        return "sessionId" in record or ("message" in record and "type" in record)

    def moved_transcripts(self, path: Path) -> list[Path]:
        """`/cd` moves a transcript to another project's folder."""
        return [folder / path.name for folder in path.parent.parent.glob("*/")]

    def plugin_is_enabled(self, project: Path | None = None) -> bool:
        """Whether Claude Code runs the plugin's hooks, everywhere or in this project."""
        from afterword_hooks.files import mapping, read_json

        paths = [self.folder() / "settings.json"]
        if project:
            names = ("settings.json", "settings.local.json")
            paths += [project / self.folder_name / name for name in names]
        enabled: Json = {}
        for path in paths:
            enabled |= mapping(read_json(path).get("enabledPlugins"))
        # A repository can enable a plugin that this machine does not have.
        installed = read_json(self.folder() / "plugins" / "installed_plugins.json")
        return any(
            is_on and name.startswith("afterword@") and name in installed.get("plugins", [name])
            for name, is_on in enabled.items()
        )


ADAPTER = ClaudeCode()
