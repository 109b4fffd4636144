"""Sorts the records of one Claude Code session into turns, and decides who said what.

No vendor promises this format, so a record or a block of an unknown type is passed over.
"""

from __future__ import annotations

import re
from collections import Counter

from afterword_hooks import COMMAND_PREFIX, clock
from afterword_hooks.agents.claude_code import messages, tools
from afterword_hooks.agents.claude_code.branches import Branches
from afterword_hooks.agents.claude_code.subagents import Subagents
from afterword_hooks.agents.claude_code.tasks import Tasks
from afterword_hooks.agents.claude_code.turns import Part, Turn
from afterword_hooks.files import Json, mapping, string
from afterword_hooks.transcripts.blocks import between, joined_text
from afterword_hooks.transcripts.reader import Command, Reader, excerpt
from afterword_hooks.transcripts.web import is_web_tool

# The server takes no longer id.
_ID_CHARS = 256
_BARE_COMMAND = re.compile(r"/[\w:-]+")
_NO_PROMPT = "no human turn comes before this answer; send a turn's records together"
_NO_PARENT = "a subagent's records are kept only with the turn that started it; send them together"


class BadRecord(Exception):
    """A record cannot be used. The message says why."""


class Session:
    def __init__(self, session_id: str | None, reader: Reader) -> None:
        self._id = session_id
        self._reader = reader
        self._subagents = Subagents(reader.path, self._is_paused)
        self._branches = Branches(reader)
        self._tasks = Tasks(reader)
        self._latest: Turn | None = None
        self._notice: tuple[int, Json] | None = None
        """A notice that follows no turn, with its position. It opens one if the agent answers."""
        self._wake_up: str | None = None
        """The uuid of the record that announced the latest scheduled prompt."""
        self._has_turns = False
        # Two terminals can interleave in one file, so a record follows its parent, not its place.
        self._turn_of_record: dict[str, Turn | None] = {}
        self._calls: dict[str, tools.Call] = {}
        self._reply_hashes: set[int] = set()
        self._queue: list[str] = []
        self._last_unqueued: tuple[Turn | None, str] = (None, "")
        self._not_asides: set[str] = set()
        """Texts that left the queue, and then proved to be a prompt or a notice."""
        self._early_commands: list[Part] = []
        """The user's `!` commands from before the first prompt, which join its turn."""
        self._users_commands: set[Command] = set()
        """The `!` commands since the last prompt, whose output the next turn sees."""
        self._has_lost_an_answer = False
        self.has_lost_a_prompt = False
        """A prompt could not be read, so the next unknown parent is that prompt."""

    def read(self, position: int, record: Json) -> Turn | None:
        """Adds a record to its turn. Returns the turn, if this record opens one."""
        kind, uuid = record["type"], string(record, "uuid")
        if record.get("isSidechain"):
            if kind in messages.TYPES:
                _check_message(record)
                self._subagents.read(position, record)
            return None
        turn = self._turn_of_parent(record)
        # If this is a prompt and is refused, its answers must not join another turn.
        self._link(uuid, None if kind == "user" and "toolUseResult" not in record else turn)
        if kind in messages.TYPES:
            _check_message(record)
        opened = None
        prompt = messages.prompt_of(record)
        self._branches.read(position, record, prompt)
        if prompt:
            self._notice = None
            turn = opened = self._open_turn(position, record, prompt, turn)
        elif not turn and self._notice and messages.is_agents(record):
            turn = opened = self._open_after_notice(*self._notice)
        if kind == "user" and not prompt:
            self._note_users_command(record, turn)
        if turn:
            turn.end = position
            _note_footprint(record, turn)
        if self._is_paused(record):
            # A page that arrives after the pause is kept, and is read with the help of its call.
            calls = map(tools.Call.of, messages.blocks_in(record, "tool_use"))
            self._calls |= {call.id: call for call in calls if is_web_tool(call.name)}
        elif not prompt:
            turn = self._read_content(position, record, turn)
        self._link(uuid, turn)
        if kind in messages.TYPES:
            self._latest = turn
        return opened

    def is_at(self, turn: Turn) -> bool:
        """Whether the session is in this turn, or may return to it after a bare command."""
        latest = self._latest
        return latest is turn or bool(
            latest and latest.awaits_answer and latest.interrupted is turn
        )

    def finish(self, turn: Turn) -> None:
        """Completes a turn that no more records will join."""
        mistaken = (text for text in turn.queued_asides if text in self._not_asides)
        turn.withdraw(Counter(Part("aside", text) for text in mistaken))
        self._subagents.hand_over(turn)
        for record_id in turn.record_ids:
            self._calls.pop(record_id, None)
            if self._turn_of_record.get(record_id) is turn:
                del self._turn_of_record[record_id]

    def close(self) -> None:
        """Reports a session that consists of subagents' records alone."""
        if not self._has_turns and (agent := next(iter(self._subagents.inline.values()), None)):
            self._reader.skip(agent.position, _NO_PARENT)

    def _note_users_command(self, record: Json, turn: Turn | None) -> None:
        """It counts for the turn before it too, which holds its text."""
        if (text := _input_of(record)).startswith("<bash-input>"):
            command = Command(excerpt(between(text, "bash-input") or ""), string(record, "cwd"))
            self._users_commands.add(command)
            if turn:
                turn.commands.add(command)

    def _turn_of_parent(self, record: Json) -> Turn | None:
        parent = string(record, "parentUuid") or string(record, "logicalParentUuid") or ""
        if parent and self.has_lost_a_prompt:
            self._turn_of_record.setdefault(parent, None)
            self.has_lost_a_prompt, self._notice = False, None
        return self._turn_of_record.get(parent, self._latest)

    def _link(self, uuid: str | None, turn: Turn | None) -> None:
        if uuid:
            self._turn_of_record[uuid] = turn
            if turn:
                turn.record_ids.append(uuid)

    def _is_paused(self, record: Json) -> bool:
        at = clock.seconds(record.get("timestamp"))
        return bool(at and self._reader.is_paused(at))

    def _cut(self, output: str) -> str:
        return output if self._reader.is_verbatim else excerpt(output)

    def _open_turn(self, position: int, record: Json, text: str, previous: Turn | None) -> Turn:
        command = messages.slash_command(text)
        prompt = " ".join(command).strip() if command else text
        if self._last_unqueued[0] is previous and self._last_unqueued[1] == prompt:
            self._not_asides.add(prompt)
        self._queue = [
            queued for queued in self._queue if _is_typed(queued) and queued not in (text, prompt)
        ]
        turn = self._new_turn(position, record, prompt)
        if channel := messages.channel_of(text, record):
            turn.channels.add(channel)
            turn.is_split_off = not messages.is_human(text, record)
        if turn.is_split_off and previous:
            turn.was_part_of = previous.was_part_of if previous.is_split_off else previous.id
        if self._is_scheduled(record):
            self._disown(turn)
        while previous and previous.awaits_answer:
            previous = previous.interrupted
        turn.parent_id = previous.id if previous else None
        if prompt.startswith(COMMAND_PREFIX) and not self._reader.is_verbatim:
            # Its answer repeats what the memory holds already.
            turn.unwanted = "afterword's own command"
        if command and not command[1]:
            turn.is_bare_command, turn.interrupted = True, previous
            is_built_in = text.startswith("<command-name>") and not turn.unwanted
            if is_built_in and previous and not previous.unwanted:
                # It works on the turn before it, so an ignored path in either keeps both out.
                turn.is_interlude = True
                turn.places, turn.commands = previous.places, previous.commands
        else:
            for early_command in self._early_commands:
                turn.add(early_command)
            self._early_commands, self._users_commands = [], set()
        self._has_turns = True
        return turn

    def _open_after_notice(self, position: int, notice: Json) -> Turn:
        self._notice = None
        turn = self._new_turn(position, notice, "")
        self._disown(turn)
        turn.is_split_off = self._has_turns = True
        _note_footprint(notice, turn)
        _hear_notice(_input_of(notice), turn, notice)
        return turn

    def _is_scheduled(self, record: Json) -> bool:
        """Whether a timer sent this prompt, though nothing marks it as the client's own text."""
        if record.get("promptSource") in ("typed", "queued") or record.get("origin"):
            return False
        follows_wake_up = self._wake_up and record.get("parentUuid") == self._wake_up
        return bool(follows_wake_up or record.get("scheduledTaskId"))

    def _disown(self, turn: Turn) -> None:
        """Makes a turn one that nobody asked for. With no prompt, a fork's copy needs an alias."""
        turn.parts, turn.run.follows_notice = [], True
        turn.aliases = [f"{self._reader.source}:{turn.id}"] if turn.id else []

    def _new_turn(self, position: int, record: Json, prompt: str) -> Turn:
        if self._id is None:
            raise BadRecord("the record has no `sessionId`, and the request no `session_id`")
        if max(len(self._id), len(string(record, "uuid") or "")) > _ID_CHARS:
            raise BadRecord(f"`sessionId` or `uuid` is over {_ID_CHARS} characters")
        timestamp = None if record.get("timestamp") is None else str(record["timestamp"])
        try:
            if timestamp is not None:
                self._reader.check_time(timestamp)
        except ValueError as error:
            raise BadRecord(f"timestamp: {error}") from None
        fork = record.get("forkedFrom")
        fork_session, fork_id = string(fork, "sessionId"), string(fork, "messageUuid")
        return Turn(
            start=position,
            id=string(record, "uuid"),
            at=clock.seconds(timestamp),
            timestamp=timestamp,
            session=self._id,
            folder=string(record, "cwd"),
            branch=string(record, "gitBranch"),
            hook_id=string(record, "promptId"),
            copied_from=fork_session,
            copy_of=(fork_session, fork_id) if fork_session and fork_id else None,
            headless=messages.is_headless(string(record, "entrypoint")),
            parts=[Part("prompt", prompt)],
            commands=set(self._users_commands),
            follows_commands=bool(self._users_commands),
        )

    def _read_content(self, position: int, record: Json, turn: Turn | None) -> Turn | None:
        """Reads a record that opens no turn. Returns the turn that its children belong to."""
        kind = record["type"]
        if _is_wake_up(record):
            self._wake_up = string(record, "uuid")
        if not turn and _is_notice(record):
            self._notice = (position, record)
        elif kind == "user" and messages.blocks_in(record, "tool_result"):
            self._read_results(record, turn)
        elif kind == "user":
            return self._read_other_input(record, turn)
        elif kind == "assistant":
            self._read_assistant(position, record, turn)
        elif kind == "attachment":
            self._read_attachment(record, turn)
        elif kind == "queue-operation":
            self._read_queue(record, turn)
        elif kind == "progress" and turn:
            self._subagents.read_progress(record, turn)
        elif _is_wake_up(record) and turn:
            turn.hear_notice(is_of_task=False)
        return turn

    def _read_other_input(self, record: Json, turn: Turn | None) -> Turn | None:
        """Reads a `!` command of the user's, or what the client wrote in the user's role."""
        text = messages.text_of(messages.blocks_in(record))
        if text.startswith("<bash-input>") and messages.is_human(text, record):
            command = Part("command", between(text, "bash-input") or "")
            if turn:
                turn.add(command)
            else:
                self._early_commands.append(command)
        elif turn and turn.awaits_answer and text.startswith("<local-command-std"):
            return turn.interrupted
        elif turn and text.startswith("[Request interrupted"):
            turn.work_on()
            turn.is_working = False
        elif turn and not messages.is_echo(text):
            self._not_asides.update({text} & {self._last_unqueued[1]})
            _hear_notice(text, turn, record)
        return turn

    def _read_results(self, record: Json, turn: Turn | None) -> None:
        if not turn:
            return
        details = record.get("toolUseResult")
        for result in messages.blocks_in(record, "tool_result"):
            call = self._calls.get(string(result, "tool_use_id") or "", tools.Call())
            for part in tools.parts_of(call, result, details, self._cut):
                turn.add(part)
            turn.pages += tools.pages_of(call, result, details)
            if not result.get("is_error"):
                self._read_success(call, result, details, turn)
        if agent_id := string(details, "agentId"):
            self._subagents.delegate(agent_id, turn)

    def _read_success(self, call: tools.Call, result: Json, details: object, turn: Turn) -> None:
        if call.changed_file:
            turn.changed_files.append(call.changed_file)
            turn.run.has_changed_files = True
        elif sent := call.sent_through(turn.channels):
            turn.add_sent_reply(sent)
        elif (todo := self._tasks.list_after(call, result, details)) is not None:
            turn.todo = todo

    def _read_assistant(self, position: int, record: Json, turn: Turn | None) -> None:
        message = record["message"]
        if not messages.is_agents(record):
            return
        if not turn:
            if not self._has_lost_an_answer:
                self._has_lost_an_answer = self._reader.skip(position, _NO_PROMPT)
            return
        turn.is_answered = True
        # HEAD is no branch, and another folder may be another checkout.
        if string(record, "cwd") == turn.folder and string(record, "gitBranch") != "HEAD":
            turn.branch = string(record, "gitBranch") or turn.branch
        message_id, text = string(message, "id"), joined_text(message["content"])
        # Compaction replays records under new uuids, with their old times.
        reply = (message_id, string(record, "timestamp"), text)
        if hash(reply) not in self._reply_hashes or not all(reply) or len(turn.parts) == 1:
            self._reply_hashes.add(hash(reply))
            turn.add_reply(message_id, text)
            if message.get("stop_reason") == "tool_use" and not turn.is_closed_by_channel:
                turn.work_on()
        for call in map(tools.Call.of, messages.blocks_in(record, "tool_use")):
            if not (call.is_bookkeeping and turn.is_closed_by_channel):
                turn.work_on()
            turn.run.has_used_tools |= not call.is_bookkeeping
            self._calls[call.id] = call
            turn.record_ids.append(call.id)
            if call.shell_command:
                turn.add(Part("command", self._cut(call.shell_command)))
            if call.file:
                turn.files.append(call.file)
            if call.subagent_task:
                self._subagents.delegate(call.subagent_task.strip(), turn)

    def _read_attachment(self, record: Json, turn: Turn | None) -> None:
        """Reads what arrived while the agent worked: the user's aside, or a notice."""
        attachment = mapping(record.get("attachment"))
        if not turn or attachment.get("type") != "queued_command":
            return
        text = messages.text_of(attachment.get("prompt"))
        if channel := messages.channel_of(text, attachment, record):
            turn.channels.add(channel)
        elif not messages.is_human(text, record, attachment) or messages.is_task_notice(text):
            self._not_asides.add(text)
            _hear_notice(text, turn, attachment)
            return
        turn.hear_aside()
        if turn.unwanted and text:
            # The user went on to real work, and only what came before it was our command's.
            turn.unwanted = None
            turn.restart()
        turn.add(_aside(text))

    def _read_queue(self, record: Json, turn: Turn | None) -> None:
        """In old files, leaving the queue by `remove` is the only trace of text typed mid-turn."""
        operation, text = record.get("operation"), messages.text_of(record.get("content"))
        if operation == "enqueue":
            self._queue.append(text)
        elif operation == "popAll":
            self._queue.clear()
        elif operation in ("dequeue", "remove"):
            if text in self._queue:
                self._queue.remove(text)
            elif self._queue and not text:
                # A notice can leave the queue without a record, and must not take a text's place.
                typed = filter(_is_typed, self._queue if operation == "remove" else ())
                self._queue.remove(text := next(typed, self._queue[0]))
            if operation == "remove" and turn and messages.is_task_notice(text):
                turn.hear_notice(is_of_task=True)
            elif operation == "remove" and turn and messages.is_human(text):
                turn.channels.update(filter(None, [messages.channel_of(text)]))
                turn.add(_aside(text))
                turn.queued_asides.append(text)
                self._last_unqueued = (turn, text)


def _check_message(record: Json) -> None:
    if not isinstance(mapping(record.get("message")).get("content"), (str, list)):
        raise BadRecord("`message.content` must be a text or a list of blocks")


def _note_footprint(record: Json, turn: Turn) -> None:
    """Notes what a record touched. That counts even if a pause keeps the record itself out."""
    attachment = mapping(record.get("attachment"))
    paths = (string(record, "cwd"), string(attachment, "filename"), string(attachment, "path"))
    turn.places.update(filter(None, paths))
    for block in messages.blocks_in(record, "tool_use"):
        tools.Call.of(block).note_in(turn, record)
    if record["type"] == "assistant":
        turn.agent_texts.append(joined_text(messages.blocks_in(record)))
    elif agent_id := messages.subagent_id_in(record):
        turn.agent_ids.append(agent_id)


def _is_typed(queued: str) -> bool:
    """Whether an entry of the input queue is the user's words, and more than a command's name."""
    is_clients = messages.is_task_notice(queued) or _BARE_COMMAND.fullmatch(queued)
    return messages.is_human(queued) and not is_clients


def _input_of(record: Json) -> str:
    """Returns the text of a user's record or of a queued one."""
    queued = mapping(record.get("attachment")).get("prompt")
    return messages.text_of(messages.blocks_in(record) or queued)


def _is_notice(record: Json) -> bool:
    """Whether a record that is no prompt can set the agent to work."""
    if record["type"] == "user":
        text = _input_of(record)
        return not (messages.blocks_in(record, "tool_result") or messages.is_echo(text))
    attachment = mapping(record.get("attachment"))
    if attachment.get("type") == "queued_command":
        return not messages.is_human(_input_of(record), record, attachment)
    return _is_wake_up(record)


def _is_wake_up(record: Json) -> bool:
    return record.get("subtype") == "scheduled_task_fire"


def _hear_notice(text: str, turn: Turn, carrier: Json) -> None:
    is_marked = string(carrier.get("origin"), "kind") == "task-notification"
    turn.hear_notice(is_of_task=is_marked or messages.is_task_notice(text))
    turn.add(Part("report", messages.notified_report(text) or ""))


def _aside(text: str) -> Part:
    command = messages.slash_command(text)
    return Part("aside", " ".join(command) if command else text)
