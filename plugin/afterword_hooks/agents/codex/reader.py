"""Reads a Codex rollout: the paginated dialect, the legacy one, and lines with no envelope."""

from __future__ import annotations

import re
import shlex
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from afterword_hooks import clock
from afterword_hooks.address import without_credentials
from afterword_hooks.files import Json, listed, mapping, parsed, string
from afterword_hooks.transcripts import web
from afterword_hooks.transcripts.blocks import between, blocks_of
from afterword_hooks.transcripts.reader import Reader, Stretch

_RECORD_TYPES = ("session_meta", "turn_context", "response_item", "event_msg", "compacted")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
# Among the model's input, the harness's text opens with a tag or with the instructions' heading.
_INJECTED = re.compile(r"\s*(?:<[A-Za-z_]+[ >]|# AGENTS\.md)")
_HARNESS_EVENT = re.compile(
    r"\s*<(?:environment_context|user_instructions|subagent_notification|turn_aborted|hook_prompt"
    r"|skill|user_shell_command|goal_context|codex_internal_context)[ >]"
)
_REQUEST = re.compile(r"\A\s*# .*?^## My request(?: for Codex)?:", re.DOTALL | re.MULTILINE)
_EXIT_CODE = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d+)$", re.MULTILINE)
_PATCHED = re.compile(r"^\*\*\* (?:Add File|Update File|Delete File|Move to): (.+)$", re.MULTILINE)
_SHELL_TOOLS = ("exec_command", "shell", "shell_command", "container.exec")
_FOLDER = re.compile(r"<cwd>(.+)</cwd>|Current working directory: (.+)")


def is_codex_record(record: Json) -> bool:
    has_envelope = record.get("type") in _RECORD_TYPES and "payload" in record
    return has_envelope or _is_bare_header(record)


def _is_bare_header(record: Json) -> bool:
    return "type" not in record and {"id", "timestamp", "instructions"} <= record.keys()


class CodexReader(Reader):
    source = "codex"

    def __init__(self, path: Path | None = None, session: str | None = None) -> None:
        super().__init__(path, session)
        self._meta: Json = {}
        self._folder: str | None = None
        self._task: tuple[int, Json] | None = None
        """The offset and the payload of the `task_started` that is under way."""
        self._task_has_prompt = False
        self._prompts = 0
        self._has_events = False
        self._input: tuple[str, float | None, int] | None = None
        """The model's input in this task, which stands in for the prompt if no event has it."""
        self._unanswered: str | None = None
        """The last prompt, until the agent acts. Each is recorded twice."""
        self._calls: dict[str, tuple[str, Json]] = {}
        self._failures: set[str] = set()
        self._repeated: list[tuple[float | None, str]] = []
        """The turn's replies as the model's output has them, for a turn that has no events."""
        self._has_replies = False

    def learn(self, record: Json) -> bool:
        """A fork holds its parent's header too, after its own."""
        if self._meta or not (record.get("type") == "session_meta" or _is_bare_header(record)):
            return bool(self._meta)
        meta = self._meta = mapping(record.get("payload")) or record
        self.session = string(meta, "id") or self.session
        self.folder = self._folder = string(meta, "cwd")
        self.origin = without_credentials(string(meta.get("git"), "repository_url") or "") or None
        self.headless = meta.get("source") == "exec" or meta.get("originator") == "codex_exec"
        self._has_events = "history_mode" in meta
        return True

    @property
    def is_subagent(self) -> bool:
        source = self._meta.get("source")
        return "subagent" in mapping(source) or self._meta.get("thread_source") == "subagent"

    def read(self, record: Json, offset: int) -> None:
        self.learn(record)
        kind, at = record.get("type"), clock.seconds(record.get("timestamp"))
        payload = mapping(record.get("payload"))
        if kind == "event_msg":
            self._read_event(payload, at, offset)
        elif kind == "turn_context":
            self._folder = string(payload, "cwd") or self._folder
        elif kind == "response_item" or "payload" not in record:
            self._read_item(payload or record, at, offset)

    def finish(self, stretch: Stretch) -> None:
        if self._open[-1] is stretch:
            self._end_turn()

    def _read_event(self, event: Json, at: float | None, offset: int) -> None:
        if event.get("type") == "item_completed":
            event = mapping(event.get("item")) | {"turn_id": event.get("turn_id")}
        kind = event.get("type")
        if kind in ("task_started", "turn_started"):
            self._task, self._task_has_prompt = (offset, event), False
        elif kind in ("task_complete", "turn_complete", "turn_aborted"):
            if self._task_has_prompt and not self._has_replies and not self._repeated:
                self._add(at, "reply", string(event, "last_agent_message"))
            self._task, self._task_has_prompt, self._unanswered = None, False, None
        elif kind in ("user_message", "UserMessage"):
            self._has_events = True
            if not _HARNESS_EVENT.match(text := _text(event)):
                self._add_prompt(text or "[attachment]", at, offset, string(event, "turn_id"))
        elif kind in ("agent_message", "AgentMessage", "Plan"):
            self._agent_acts()
            self._has_replies = True
            self._add(at, "plan" if kind == "Plan" else "reply", _text(event))
        elif kind in ("exec_command_end", "CommandExecution"):
            self._add_once(at, "command", _command(event.get("command")))
            folder = unquote(string(event, "cwd") or "").removeprefix("file://")
            self._add_places({"cwd": folder}, "cwd")
            if event.get("exit_code"):
                output = string(event, "aggregated_output") or string(event, "stderr") or ""
                self._fail(at, event, event["exit_code"], output)
        elif kind in ("patch_apply_end", "FileChange"):
            for path in mapping(event.get("changes")):
                self._add_file(at, path)
        elif kind in ("mcp_tool_call_end", "McpToolCall"):
            self._read_mcp_call(event, at)

    def _read_item(self, item: Json, at: float | None, offset: int) -> None:
        kind = item.get("type")
        if kind == "message" and item.get("role") == "user":
            self._read_input(item, at, offset)
        elif kind == "message" and item.get("role") == "assistant":
            self._agent_acts()
            # A task without a prompt is a compaction, and this its summary.
            if self._task_has_prompt or not self._task:
                self._repeated.append((at, _text(item)))
        elif kind in ("function_call", "custom_tool_call", "local_shell_call"):
            self._agent_acts()
            name = string(item, "name") or "shell"
            arguments = mapping(parsed(item.get("arguments")) or item.get("action"))
            self._calls[string(item, "call_id") or ""] = (name, arguments)
            self._add_places(arguments, "workdir", "path")
            command = _command(arguments.get("cmd") or arguments.get("command"))
            patched = _PATCHED.findall(string(item, "input") or command or "")
            for path in patched:
                self._add_file(at, path.strip())
            if name in _SHELL_TOOLS and not patched:
                self._add_once(at, "command", command)
        elif kind in ("function_call_output", "custom_tool_call_output"):
            self._read_output(item, at)

    def _read_input(self, item: Json, at: float | None, offset: int) -> None:
        texts = [string(block, "text") or "" for block in blocks_of(item.get("content"))]
        for text in filter(_INJECTED.match, texts):
            if folder := _FOLDER.search(text):
                self._folder = (folder[1] or folder[2]).strip()
            if text.lstrip().startswith("<subagent_notification>"):
                self._add_reports(at, parsed(between(text, "subagent_notification")))
        typed = "\n\n".join(text for text in texts if not _INJECTED.match(text)).strip()
        # Where events tell the conversation, these only repeat it, among injected text.
        if typed and not self._has_events:
            self._input = (typed, at, offset)
            if not self._task:
                self._input = None
                self._add_prompt(typed, at, offset, None)

    def _agent_acts(self) -> None:
        if self._input and not self._has_events:
            self._add_prompt(*self._input, None)
        self._input = self._unanswered = None

    def _add_prompt(self, text: str, at: float | None, offset: int, turn_id: str | None) -> None:
        text = _REQUEST.sub("", text).strip() or text
        if text == self._unanswered and (self._task_has_prompt or not self._task):
            return
        self._unanswered = text
        if self._task_has_prompt:
            self._add(at, "aside", text)
            return
        self._end_turn()
        start, task = self._task or (offset, {})
        self._task_has_prompt = bool(self._task)
        turn_id = turn_id or string(task, "turn_id")
        if self._meta.get("forked_from_id"):
            # A fork's copy of its parent is stamped anew.
            at = clock.seconds(task.get("started_at")) or at
        if at is None and (begun := clock.seconds(self._meta.get("timestamp"))):
            # Lines without an envelope have no time. This keeps their order.
            at = begun + self._prompts
        self._prompts += 1
        is_unique = bool(turn_id and _UUID.fullmatch(turn_id))
        self._open.append(
            Stretch(
                start=start,
                id=turn_id if is_unique else None,
                at=at,
                session=self.session,
                folder=self._folder,
                branch=string(self._meta.get("git"), "branch"),
                hook_id=turn_id,
                aliases=[f"codex:{turn_id}"] if is_unique else [],
                headless=self.headless,
                unwanted="a subagent's" if self.is_subagent else None,
            )
        )
        self._add(at, "prompt", text)

    def _end_turn(self) -> None:
        """Ends the last turn, with the model's own output as its replies if no event had any."""
        for at, text in [] if self._has_replies else self._repeated:
            self._add(at, "reply", text)
        self._repeated, self._has_replies, self._calls, self._failures = [], False, {}, set()

    def _read_output(self, item: Json, at: float | None) -> None:
        name, _ = self._calls.pop(string(item, "call_id") or "", ("", {}))
        text = string(item, "output") or _text({"content": item.get("output")})
        value = mapping(parsed(text)) if text.startswith("{") else {}
        header, _, output = text.partition("\nOutput:\n")
        if name in ("wait", "wait_agent"):
            self._add_reports(at, value)
        elif code := mapping(value.get("metadata")).get("exit_code"):
            self._fail(at, item, code, string(value, "output") or "")
        elif (stated := _EXIT_CODE.search(header[:500])) and stated[1] != "0":
            self._fail(at, item, stated[1], output)

    def _read_mcp_call(self, event: Json, at: float | None) -> None:
        call = mapping(event.get("invocation")) or event
        result = mapping(event.get("result"))
        result = mapping(result.get("Ok")) or result
        if "content" not in result or result.get("isError") or event.get("status") == "failed":
            return
        name = f"{call.get('server')}.{call.get('tool')}"
        if name == "afterword.memory_remember" and self._open:
            self._open[-1].unwanted = self._open[-1].unwanted or "saved by the agent itself"
        self._add_pages(at, web.pages_of(name, mapping(call.get("arguments")), _text(result)))

    def _fail(self, at: float | None, carrier: Json, code: object, output: str) -> None:
        """A failure is recorded both as an event and as the call's output."""
        call = string(carrier, "call_id") or string(carrier, "id") or output
        if call not in self._failures:
            self._failures.add(call)
            self._add_once(at, "error", f"Exit code {code}\n{output.strip()}")

    def _add_reports(self, at: float | None, value: Any) -> None:
        status = mapping(mapping(value).get("status"))
        for agent_status in (status, *status.values()):
            self._add_once(at, "report", string(agent_status, "completed"))

    def _add_file(self, at: float | None, path: str) -> None:
        self._add_once(at, "file", str(Path(self._folder or "", path)))


def _text(message: Json) -> str:
    texts = (string(block, "text") for block in blocks_of(message.get("content")))
    whole = string(message, "message") or string(message, "text")
    return (whole or "\n\n".join(filter(None, texts))).strip()


def _command(value: Any) -> str | None:
    """Returns a command line, without the shell that ran it."""
    words = [word for word in listed(value) if isinstance(word, str)]
    if len(words) == 3 and words[1].lower() in ("-lc", "-c", "-command"):
        return words[2]
    return value if isinstance(value, str) else shlex.join(words)
