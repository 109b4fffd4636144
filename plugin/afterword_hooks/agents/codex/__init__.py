"""The adapter for Codex: its events, and where its transcripts, called rollouts, lie."""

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
    from afterword_hooks.spool import Spool
    from afterword_hooks.transcripts.reader import Reader


class Codex(Adapter):
    name = "codex"
    label = "Codex"
    events = {
        "SessionStart": SESSION_START,
        "UserPromptSubmit": PROMPT,
        "PostToolUse": TOOL_CALL,
        "Stop": TURN_END,
        "PreCompact": FLUSH,
        "SessionEnd": FLUSH,
    }
    end_event = "SessionEnd"
    folder_name = ".codex"
    folder_variable = "CODEX_HOME"
    history = ("sessions/**/rollout-*", "archived_sessions/**/rollout-*")
    forks_copy_turns = True
    records_branch = False
    has_bare_commands = True
    commands_end_prompt = True

    def prepare(self, payload: Json) -> Json | None:
        from afterword_hooks.agents.codex.daemon import adopt_settings

        return payload if adopt_settings(payload) else None

    def prepare_shell(self) -> bool:
        """An agent's shell has the daemon's environment too."""
        thread = os.environ.get("CODEX_THREAD_ID")
        return not thread or bool(self.prepare({"session_id": thread, "cwd": os.getcwd()}))

    def is_headless(self, event: Event) -> bool:
        from afterword_hooks.agents.codex.reader import CodexReader
        from afterword_hooks.transcripts.lines import read_head

        if not event.transcript:
            # Only `codex exec --ephemeral` keeps no transcript.
            return True
        reader = CodexReader()
        if event.transcript.is_file():
            with event.transcript.open("rb") as file:
                read_head(reader, file)
        return reader.headless or reader.is_subagent

    def typed_text(self, prompt: str) -> str:
        """Codex's hooks follow Claude Code's, so the same additions are taken out."""
        from afterword_hooks.agents import claude_code

        return claude_code.ADAPTER.typed_text(prompt)

    def command_error(self, payload: Json) -> str:
        from afterword_hooks.cue_filter import error_in

        is_patch = payload.get("tool_name") == "apply_patch"
        return "" if is_patch else error_in(payload)

    def on_session_start(self, spool: Spool) -> str:
        from afterword_hooks.agents.codex.daemon import IN_DOUBT

        if not (names := os.environ.get(IN_DOUBT)):
            return ""
        return (
            f"afterword is capturing this session without {names}, because Codex does not say "
            "which of your terminals it is in. Send `afterword:forget-session` to keep it out."
        )

    def is_caller_kept_out(self, meta: Json, folder: Path) -> bool:
        from afterword_hooks.agents.codex.terminals import is_kept_out
        from afterword_hooks.files import string

        thread = string(meta, "threadId")
        return thread is not None and is_kept_out(thread, folder)

    def reader_class(self) -> type[Reader]:
        from afterword_hooks.agents.codex.reader import CodexReader

        return CodexReader

    def recognises(self, record: Json) -> bool:
        from afterword_hooks.agents.codex.reader import is_codex_record

        return is_codex_record(record)

    def replaced_transcripts(self, path: Path, session: str) -> list[Path]:
        from afterword_hooks.agents.codex.rollouts import rollouts_of

        rollouts = rollouts_of(session, path)
        return [other for other in rollouts if other.suffix == ".jsonl" and other.name != path.name]

    def moved_transcripts(self, path: Path) -> list[Path]:
        return [folder / "archived_sessions" / path.name for folder in path.parents]


ADAPTER = Codex()
