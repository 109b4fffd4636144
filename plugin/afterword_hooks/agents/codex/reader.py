"""Reads a Codex rollout: the paginated dialect, the legacy one, and lines with no envelope."""

from __future__ import annotations

import html
import re
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from afterword_hooks import clock
from afterword_hooks.address import without_credentials
from afterword_hooks.agents.codex.branches import branch_after
from afterword_hooks.agents.codex.rollouts import UUID, reverted_from, rollouts_of
from afterword_hooks.files import Json, listed, mapping, parsed, string
from afterword_hooks.transcripts import questions, web
from afterword_hooks.transcripts.blocks import between, blocks_of
from afterword_hooks.transcripts.endings import Run
from afterword_hooks.transcripts.lines import read_stretches
from afterword_hooks.transcripts.reader import (
    FILE_KINDS,
    PARSER_VERSION,
    TOOL_KINDS,
    Reader,
    Stretch,
)
from afterword_hooks.transcripts.steps import PATCHED
from afterword_hooks.transcripts.todos import todo_text

_RECORD_TYPES = ("session_meta", "turn_context", "response_item", "event_msg", "compacted")
# Among the model's input, the harness's text opens with a tag or with the instructions' heading.
_INJECTED = re.compile(r"\s*(?:<[A-Za-z_]+[ >]|# AGENTS\.md)")
_HARNESS_EVENT = re.compile(
    r"\s*<(?:environment_context|user_instructions|subagent_notification|turn_aborted|hook_prompt"
    r"|skill|user_shell_command|goal_context|codex_internal_context)[ >]"
)
_GOAL_CONTEXT = re.compile(r'\s*<(?:goal_context>|codex_internal_context source="goal")')
_OBJECTIVE = re.compile(r"^<((?:untrusted_)?objective)>(.*?)</\1>", re.DOTALL | re.MULTILINE)
_REQUEST = re.compile(r"\A\s*# .*?^## My request(?: for Codex)?:", re.DOTALL | re.MULTILINE)
_EXIT_CODE = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d+)$", re.MULTILINE)
_SHELL_TOOLS = ("exec_command", "shell", "shell_command", "container.exec")
_FAILED = ("failed", "declined")
_FOLDER = re.compile(r"<cwd>(.+)</cwd>|Current working directory: (.+)")


def is_codex_record(record: Json) -> bool:
    has_envelope = record.get("type") in _RECORD_TYPES and "payload" in record
    return has_envelope or _is_bare_header(record)


def _is_bare_header(record: Json) -> bool:
    return "type" not in record and {"id", "timestamp", "instructions"} <= record.keys()


class CodexReader(Reader):
    source = "codex"
    parser_version = PARSER_VERSION

    def __init__(self, path: Path | None = None, session: str | None = None) -> None:
        self._meta: Json = {}
        self._reverted_from: int | None = None
        """The offset from which a later rollout of the thread has undone this one."""
        super().__init__(path, session)

    def begin(self, offset: int) -> None:
        super().begin(offset)
        self._folder = string(self._meta, "cwd")
        self.branch = (offset and self.resumed_on) or string(self._meta.get("git"), "branch")
        self._task: tuple[int, Json] | None = None
        """The offset and the payload of the `task_started` that is under way."""
        self._task_has_prompt = False
        self._task_at: float | None = None
        self._task_is_work = False
        """The task has no prompt, and is no compaction: a goal or a notice set it off."""
        self._prompts = 0
        self._has_events = "history_mode" in self._meta
        self._input: tuple[str, float | None, int] | None = None
        """The model's input in this task, which stands in for the prompt if no event has it."""
        self._unanswered: str | None = None
        """The last prompt, until the agent acts. Each is recorded twice."""
        self._calls: dict[str, tuple[str, Json]] = {}
        self._failures: set[str] = set()
        self._repeated: list[tuple[float | None, str]] = []
        """The turn's replies as the model's output has them, for a turn that has no events."""
        self._is_repeat_last = False
        """Nothing has shown that the agent worked on after the last of those."""
        self._has_replies = False
        self._run = Run()
        self._closing: Json | None = None
        """The run's latest reply, which is final unless the agent works on."""
        self._last_result = ""
        self._patching: dict[str, list[str]] = {}
        """For each patch that awaits its result, the files that it names."""
        self._subagents: list[str] = []
        self._goal: str | None = None
        self._new_goal: tuple[str, int] | None = None
        """A goal that no task has taken up yet, with its offset."""
        self._former_id: str | None = None
        """The id of the latest turn that a prompt opened."""
        self._messages: list[int] = []
        """The offsets of the user's messages that still stand. A rollback counts these."""
        self._starts: list[tuple[int, int]] = []
        """For each turn that still stands, the offset of its opening record, and its start."""

    def learn(self, record: Json) -> bool:
        """A fork holds its parent's header too, after its own."""
        if self._meta or not (record.get("type") == "session_meta" or _is_bare_header(record)):
            return bool(self._meta)
        meta = self._meta = mapping(record.get("payload")) or record
        self.session = string(meta, "id") or self.session
        self.folder = self._folder = string(meta, "cwd")
        self.branch = string(meta.get("git"), "branch")
        self.origin = without_credentials(string(meta.get("git"), "repository_url") or "") or None
        self.headless = meta.get("source") == "exec" or meta.get("originator") == "codex_exec"
        self._has_events = "history_mode" in meta
        if meta.get("history_mode") == "paginated":
            self._reverted_from = reverted_from(self.path, self.session)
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

    def is_complete(self, stretch: Stretch, offset: int) -> bool:
        return offset - self._open[1].start >= self.lookahead

    def finish(self, stretch: Stretch) -> None:
        if self._open[-1] is stretch:
            self._end_turn()
        unspoken = (None, "todo", *TOOL_KINDS, *FILE_KINDS)
        if all(item.get("kind") in unspoken for _, item in stretch.items):
            stretch.items = []

    def _read_event(self, event: Json, at: float | None, offset: int) -> None:
        if event.get("type") == "item_completed":
            event = mapping(event.get("item")) | {"turn_id": event.get("turn_id")}
        kind = event.get("type")
        if kind in ("task_started", "turn_started"):
            self._end_run()
            self._task, self._task_at = (offset, event), at
            self._task_has_prompt = self._task_is_work = False
            self._run = Run(follows_notice=True)
        elif kind in ("task_complete", "turn_complete", "turn_aborted"):
            self._end_task(event, at)
        elif kind == "thread_goal_updated":
            self._read_goal(event, at, offset)
        elif kind == "thread_rolled_back":
            self._roll_back(event.get("num_turns"))
        elif kind in ("user_message", "UserMessage"):
            self._has_events = True
            if not _HARNESS_EVENT.match(text := _text(event)):
                self._add_prompt(text or "[attachment]", at, offset, string(event, "turn_id"))
                images = ({"path": path} for path in listed(event.get("local_images")))
                for attached in (*images, *blocks_of(event.get("content"))):
                    self._add_places(attached, "path")
        elif kind in ("agent_message", "AgentMessage", "Plan"):
            self._agent_acts()
            self._take_up_task(offset)
            self._has_replies = True
            if kind == "Plan":
                self._add(at, "plan", _text(event))
            else:
                self._add_reply(at, event)
        elif kind in ("exec_command_end", "CommandExecution"):
            self._add_once(at, "command", _command(event.get("command")))
            folder = unquote(string(event, "cwd") or "").removeprefix("file://")
            self._add_places({"cwd": folder}, "cwd")
            self._note_command(_command(event.get("command")), folder)
            output = string(event, "aggregated_output") or string(event, "stderr") or ""
            self._follow_branch(_command(event.get("command")), output, folder)
            if event.get("exit_code"):
                self._fail(at, event, event["exit_code"], output)
        elif kind in ("patch_apply_end", "FileChange"):
            has_failed = event.get("success") is False or event.get("status") in _FAILED
            self._patching.pop(string(event, "call_id") or string(event, "id") or "", None)
            for path, change in mapping(event.get("changes")).items():
                for named in filter(None, (path, string(change, "move_path"))):
                    self._add_file(at, named, is_changed=not has_failed)
        elif kind in ("mcp_tool_call_end", "McpToolCall"):
            self._read_mcp_call(event, at)

    def _read_item(self, item: Json, at: float | None, offset: int) -> None:
        kind = item.get("type")
        if kind == "message" and item.get("role") == "user":
            self._read_input(item, at, offset)
        elif kind == "message" and item.get("role") == "assistant":
            self._agent_acts()
            # A task without a prompt is a compaction, and this its summary.
            if self._task_has_prompt or self._task_is_work or not self._task:
                self._repeated.append((at, _text(item)))
                self._is_repeat_last = item.get("phase") != "commentary"
        elif kind in ("function_call", "custom_tool_call", "local_shell_call"):
            self._agent_acts()
            self._take_up_task(offset)
            self._read_call(item, at)
        elif kind in ("function_call_output", "custom_tool_call_output"):
            self._read_output(item, at)

    def _read_call(self, item: Json, at: float | None) -> None:
        name, call_id = string(item, "name") or "shell", string(item, "call_id") or ""
        arguments = mapping(parsed(item.get("arguments")) or item.get("action"))
        self._calls[call_id] = (name, arguments)
        self._closing, self._is_repeat_last, self._run.has_used_tools = None, False, True
        self._add_places(arguments, "workdir", "path")
        command = _command(arguments.get("cmd") or arguments.get("command"))
        patched = [path.strip() for path in PATCHED.findall(string(item, "input") or command or "")]
        for path in patched:
            self._add_file(at, path)
        if patched:
            self._patching[call_id] = patched
        elif name in _SHELL_TOOLS:
            self._add_once(at, "command", command)
            self._note_command(command, string(arguments, "workdir"))
        elif name == "update_plan" and isinstance(arguments.get("plan"), list):
            self._set_todo(at, todo_text(arguments["plan"]))
        elif name == "create_goal":
            # The agent worded this goal, so it is no prompt.
            self._goal = (string(arguments, "objective") or "").strip()

    def _read_input(self, item: Json, at: float | None, offset: int) -> None:
        texts = [string(block, "text") or "" for block in blocks_of(item.get("content"))]
        for text in filter(_INJECTED.match, texts):
            if folder := _FOLDER.search(text):
                self._folder = (folder[1] or folder[2]).strip()
            if text.lstrip().startswith("<subagent_notification>"):
                self._run.follows_task = True
                self._add_reports(at, parsed(between(text, "subagent_notification")))
            elif text.lstrip().startswith("<user_shell_command>"):
                self._note_users_command(between(text, "command"), self._folder)
            elif _GOAL_CONTEXT.match(text):
                self._continue_goal(text, at, offset)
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
        self._messages.append(offset)
        if self._task_has_prompt:
            self._add(at, "aside", text)
        else:
            self._former_id = self._open_turn(at, offset, turn_id).id
            self._task_has_prompt = bool(self._task)
            self._add(self._open[-1].at, "prompt", text)
            self._hand_on_users_commands(self._open[-1], text)
            self._prompts += 1
        self._run = Run(follows_notice=text.startswith("<heartbeat>"))
        if self._new_goal and self._new_goal[0] not in text:
            self._add(at, "aside", self._new_goal[0])
        self._new_goal = None

    def _open_turn(self, at: float | None, offset: int, turn_id: str | None = None) -> Stretch:
        self._end_turn()
        start, task = self._task or (offset, {})
        turn_id = turn_id or string(task, "turn_id")
        if self._meta.get("forked_from_id"):
            # A fork's copy of its parent is stamped anew.
            at = clock.seconds(task.get("started_at")) or at
        if at is None and (begun := clock.seconds(self._meta.get("timestamp"))):
            # Lines without an envelope have no time. This keeps their order.
            at = begun + self._prompts
        is_unique = bool(turn_id and UUID.fullmatch(turn_id))
        self._open.append(
            Stretch(
                start=start,
                id=turn_id if is_unique else None,
                at=at,
                session=self.session,
                folder=self._folder,
                branch=self.branch,
                hook_id=turn_id,
                aliases=[f"codex:{turn_id}"] if is_unique else [],
                headless=self.headless,
                unwanted="a subagent's" if self.is_subagent else None,
            )
        )
        self._starts.append((offset, start))
        if self._reverted_from is not None and offset >= self._reverted_from:
            self.undone.add(start)
        return self._open[-1]

    def _take_up_task(self, offset: int) -> None:
        """Finds the turn for a task that no prompt began: a new goal's, or else the latest."""
        if self._task_has_prompt or not self._task:
            return
        self._task_is_work = True
        if not self._new_goal and self._open:
            return
        self.lacks_context |= not self._new_goal
        turn = self._open_turn(self._task_at, offset)
        # A prompt later in this task opens a turn of its own, under the task's id.
        turn.id = turn.id and f"{turn.id}:unprompted"
        turn.aliases = [f"{alias}:unprompted" for alias in turn.aliases]
        turn.hook_id, turn.was_part_of = None, self._former_id
        self._hand_on_users_commands(turn, None)
        if self._new_goal:
            objective, set_at = self._new_goal
            if turn.start in self.undone:
                self.undone.add(min(turn.start, set_at))
            turn.start = min(turn.start, set_at)
            self._starts[-1] = (offset, turn.start)
            self._new_goal, self._run = None, Run()
            self._add(turn.at, "prompt", objective)

    def _read_goal(self, event: Json, at: float | None, offset: int) -> None:
        """Codex repeats this event whenever the goal's status or its count of tokens changes."""
        goal = mapping(event.get("goal"))
        if goal.get("status") == "complete":
            self._goal = ""
        elif goal.get("status") in (None, "active"):
            self._set_goal(string(goal, "objective"), at, offset)

    def _continue_goal(self, context: str, at: float | None, offset: int) -> None:
        """The context repeats the objective, with its markup escaped."""
        objective = _OBJECTIVE.search(context)
        if objective and objective[2].strip() != self._goal:
            self._set_goal(html.unescape(objective[2]), at, offset)
        self._take_up_task(offset)
        self._run.follows_task = True

    def _set_goal(self, objective: str | None, at: float | None, offset: int) -> None:
        if not objective or objective.strip() == self._goal:
            return
        self.lacks_context |= self._goal is None and offset != self.begun_at
        self._goal = objective.strip()
        if self._task_has_prompt or self._task_is_work:
            self._add(at, "aside", self._goal)
        else:
            self._new_goal = (self._goal, offset)

    def _roll_back(self, count: object) -> None:
        """Undoes all from the user's `count`th last message on, those typed mid-turn counted."""
        if not isinstance(count, int) or count < 1:
            return
        self.has_strays |= bool(self.begun_at) and count > len(self._messages)
        cut = self._messages[-count:][0] if self._messages else 0
        del self._messages[-count:]
        self.undo([start for opening, start in self._starts if opening >= cut])
        self._starts = [(opening, start) for opening, start in self._starts if opening < cut]
        self._unanswered = None

    def _add_reply(self, at: float | None, message: Json) -> None:
        if self._open and (text := _text(message)):
            self._add(at, "reply", text)
            is_commentary = message.get("phase") == "commentary"
            self._closing = None if is_commentary else self._open[-1].items[-1][1]
            if message.get("phase") == "final_answer":
                self._end_run()

    def _end_run(self) -> None:
        """Marks the reply with which the agent stopped as final, unless it is an idle one."""
        reply, self._closing = self._closing, None
        if reply and not self._run.is_idle(reply["text"], self._last_result):
            reply["kind"], self._last_result = "final", reply["text"]

    def _end_task(self, event: Json, at: float | None) -> None:
        if event.get("type") == "turn_aborted":
            self._closing, self._is_repeat_last = None, False
        if self._task_has_prompt and not self._has_replies and not self._repeated:
            self._add_reply(at, {"message": event.get("last_agent_message")})
        self._end_run()
        self._task, self._unanswered = None, None
        self._task_has_prompt = self._task_is_work = False

    def _end_turn(self) -> None:
        """Ends the last turn, with the model's own output as its replies if no event had any."""
        if self._repeated and not self._has_replies:
            for at, text in self._repeated:
                self._add_reply(at, {"message": text})
            self._closing, self._run = self._closing if self._is_repeat_last else None, Run()
        self._end_run()
        for thread in self._subagents:
            self._add_changes_of(thread)
        self._repeated, self._has_replies, self._calls, self._failures = [], False, {}, set()
        self._subagents, self._patching, self._last_result = [], {}, ""

    def _add_changes_of(self, thread: str) -> None:
        """Adds the files that a subagent changed. Its rollout may open with a copy of this one."""
        if not self._open or self.is_subagent:
            return
        turn = self._open[-1]
        for path in rollouts_of(thread, self.path):
            with suppress(OSError), path.open("rb") as file:
                for task in read_stretches(CodexReader(path), file):
                    is_copy = task.hook_id == turn.hook_id or (task.at or 0) < (turn.at or 0)
                    for at, item in [] if is_copy else task.items:
                        if item.get("kind") == "changed_file":
                            self._add_once(at, "changed_file", item["text"])

    def _read_output(self, item: Json, at: float | None) -> None:
        call_id = string(item, "call_id") or ""
        name, arguments = self._calls.pop(call_id, ("", {}))
        text = string(item, "output") or _text({"content": item.get("output")})
        value = mapping(parsed(text)) if text.startswith("{") else {}
        header, _, output = text.partition("\nOutput:\n")
        command = _command(arguments.get("cmd") or arguments.get("command"))
        self._follow_branch(command, string(value, "output") or text, string(arguments, "workdir"))
        for path in self._patching.pop(call_id, []):
            self._add_file(at, path, is_changed="Success. Updated the following files" in text)
        if name in ("wait", "wait_agent"):
            self._add_reports(at, value)
        elif name == "spawn_agent":
            self._subagents += filter(None, [string(value, "agent_id")])
        elif name == "request_user_input" and value:
            self._add_answers(at, arguments, text)
        elif code := mapping(value.get("metadata")).get("exit_code"):
            self._fail(at, item, code, string(value, "output") or "")
        elif (stated := _EXIT_CODE.search(header[:500])) and stated[1] != "0":
            self._fail(at, item, stated[1], output)

    def _follow_branch(self, command: str | None, output: str, workdir: str | None) -> None:
        branch = branch_after(command or "", output, self._folder or "", workdir or "")
        if branch and self._open:
            self.branch = self._open[-1].branch = branch

    def _read_mcp_call(self, event: Json, at: float | None) -> None:
        call = mapping(event.get("invocation")) or event
        result = mapping(event.get("result"))
        result = mapping(result.get("Ok")) or result
        if "content" not in result or result.get("isError") or event.get("status") == "failed":
            return
        name = f"{call.get('server')}.{call.get('tool')}"
        if name == "afterword.memory_remember" and self._open:
            self._open[-1].unwanted = self._open[-1].unwanted or "saved by the agent itself"
        arguments = mapping(call.get("arguments"))
        if questions.asks_user(str(call.get("server")), str(call.get("tool")), arguments):
            self._add_answers(at, arguments, _text(result))
        self._add_pages(at, web.pages_of(name, arguments, _text(result)))

    def _add_answers(self, at: float | None, arguments: Json, result: str) -> None:
        for answer in questions.answers_in(arguments, result):
            self._add(at, "answer", answer)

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

    def _add_file(self, at: float | None, path: str, *, is_changed: bool = False) -> None:
        kind = "changed_file" if is_changed else "file"
        self._add_once(at, kind, str(Path(self._folder or "", path)))
        self._run.has_changed_files |= is_changed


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
