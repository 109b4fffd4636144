"""The base class of a client's adapter: its events and replies, its transcripts and its reader.

The hook after each tool call loads an adapter, and must start in milliseconds. So an adapter's
module imports almost nothing at its top, and each method imports what it needs.
"""

from __future__ import annotations

from afterword_hooks import BARE_COMMANDS, COMMAND_PREFIX

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pathlib import Path
    from typing import IO

    from afterword_hooks.config import Config
    from afterword_hooks.events import Event, Reply
    from afterword_hooks.files import Json
    from afterword_hooks.spool import Spool
    from afterword_hooks.transcripts.reader import Reader

# These are the kinds of event, by what the hook does on each.
SESSION_START = "session start"
"""The hook starts the service and gives the agent the board."""
PROMPT = "prompt"
"""The hook runs one of afterword's commands, or recalls for the prompt."""
TOOL_CALL = "tool call"
"""The hook checks the call's files and errors against the cues."""
TURN_END = "turn end"
"""The hook sends the turn in the background."""
FLUSH = "flush"
"""The hook sends what is left in the background, as before a compaction or at a session's end."""
CUSTOM = "custom"
"""The hook calls the adapter's `custom_hook`."""


class Adapter:
    """A client needs the attributes without a default, `reader_class` and `recognises`.

    A payload is the JSON object that a hook gets on standard input.
    """

    name: str
    """The client's name in commands, and the `source` of its turns."""
    label: str
    """The client's name in messages."""
    events: dict[str, str]
    """The kind of each of the client's events."""
    folder_name: str
    """The client's own folder, relative to the user's home."""
    history: tuple[str, ...]
    """Globs, within that folder, of the files that `afterword import` reads."""

    end_event = ""
    """The event that ends a session, after which its turns may be distilled."""
    folder_variable = ""
    """An environment variable that moves the client's folder."""
    project_variable = ""
    """An environment variable in which the client names the project's folder."""
    side_files: tuple[str, ...] = ()
    """Globs of the files beside a transcript that are no session of their own."""
    side_folders: tuple[str, ...] = ()
    """Names of the folders that an import passes over, since they repeat a transcript."""
    forks_copy_turns = False
    """Whether only a turn's id ties a fork's copy to its session, so ids must be kept out too."""
    says_headless_once = False
    """Whether only the first hook of a headless session can tell that it is one."""
    rewinds_erase_turns = False
    """Whether a rewind deletes turns from the transcript, so that only their absence shows it."""
    records_branch = True
    """Whether its transcripts name each turn's branch. If not, the hook at its end asks git."""
    may_skip_start = False
    """Whether a session may begin without its start's hook. Its first prompt then stands in."""
    has_bare_commands = False
    """Whether afterword's commands are typed without a slash."""
    commands_end_prompt = False
    """Whether a command's result goes straight to the user, and its prompt never to the agent."""

    # Events

    def prepare(self, payload: Json) -> Json | None:
        """Gives the payload the fields that `Event` reads. None means that the hook must not act.

        It runs before any setting is read, so it may correct the environment.
        """
        return payload

    def prepare_shell(self) -> bool:
        """Corrects the environment of a git hook that an agent set off. False stops the hook."""
        return True

    def options(self) -> dict[str, str]:
        """Returns the `AFTERWORD_*` settings that the user entered in the client itself."""
        return {}

    def kind_of(self, event_name: str) -> str | None:
        return self.events.get(event_name)

    def is_duplicate(self, event: Event) -> bool:
        """Whether another of afterword's hooks handles this same event."""
        return False

    def is_headless(self, event: Event) -> bool:
        """Whether a script runs the session, and no person."""
        return False

    def is_headless_in_disguise(self, event: Event) -> bool:
        """Whether a script runs the session, although its transcript will pass for a person's."""
        return False

    def typed_text(self, prompt: str) -> str:
        """Returns what the user typed of a prompt, without what the client added."""
        return prompt.strip()

    def command_in(self, text: str) -> str | None:
        """Returns the name and arguments of afterword's command, if the typed text is one."""
        if self.has_bare_commands and text in BARE_COMMANDS:
            return BARE_COMMANDS[text]
        return text.removeprefix(COMMAND_PREFIX) if text.startswith(COMMAND_PREFIX) else None

    def command_error(self, payload: Json) -> str:
        """Returns the output of a tool call that was a failed shell command, or else nothing."""
        return ""

    def on_session_start(self, spool: Spool) -> str:
        """Runs when a captured session starts. It may return a notice for the user."""
        return ""

    def custom_hook(self, config: Config, event: Event) -> Reply:
        raise NotImplementedError

    def is_caller_kept_out(self, meta: Json, folder: Path) -> bool:
        """Whether an MCP request's `_meta` names a session of this client that is kept out."""
        return False

    # Replies

    def output(self, reply: Reply, event_name: str) -> Json:
        """Returns what the hook prints. The default is the form that most clients share."""
        if reply.ends_prompt:
            return {"decision": "block", "reason": reply.notice}
        output: Json = {"systemMessage": reply.notice} if reply.notice else {}
        if text := reply.clipped_context():
            output["hookSpecificOutput"] = {"hookEventName": event_name, "additionalContext": text}
        return output

    # Transcripts

    def reader_class(self) -> type[Reader]:
        raise NotImplementedError

    def recognises(self, record: Json) -> bool:
        """Whether a record is from one of this client's transcripts."""
        raise NotImplementedError

    def folder(self) -> Path:
        import os
        from pathlib import Path

        return Path(os.environ.get(self.folder_variable) or f"~/{self.folder_name}").expanduser()

    def transcript(self, config: Config, event: Event) -> Path | None:
        """Returns the file from which the session's turns are sent."""
        return event.transcript

    def open_transcript(self, path: Path, session: str) -> IO[bytes]:
        """Opens the session's records as JSON lines. `path` may hold other sessions too."""
        from afterword_hooks.transcripts.lines import as_lines

        if lines := as_lines(file := path.open("rb")):
            file.close()
        return lines or file

    def stamp(self, path: Path, session: str) -> list[object] | None:
        """Returns values that change whenever the session's records do, or None if it has none."""
        if not path.is_file():
            return None
        status = path.stat()
        return [status.st_size, status.st_mtime_ns]

    def moved_transcripts(self, path: Path) -> list[Path]:
        """Lists the places to which the client may have moved a transcript."""
        return []

    def replaced_transcripts(self, path: Path, session: str) -> list[Path]:
        """Lists the session's earlier transcripts, if the client starts a new one to rewind."""
        return []

    def sibling_transcripts(self, path: Path) -> list[Path]:
        """Lists the transcripts near this one, among which are sessions that ran no hook."""
        siblings = path.parent.glob("*.jsonl")
        return [sibling for sibling in siblings if not any(map(sibling.match, self.side_files))]

    def was_used_since(self, path: Path, moment: float) -> bool:
        """Whether a transcript that was written to after a moment was also talked in since."""
        return True

    def tidy(self, config: Config, spool: Spool, *, is_expired: bool) -> None:
        """Deletes what the adapter keeps for a session whose turns have all been sent."""
