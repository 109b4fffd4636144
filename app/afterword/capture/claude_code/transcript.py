"""Groups a transcript's records into turns."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import datetime, tzinfo
from typing import Any

from afterword.capture.claude_code import speech, tools
from afterword.capture.claude_code.drafts import Draft, Subagent
from afterword.capture.claude_code.speech import string
from afterword.capture.turns import Part, Turn
from afterword.core import limits
from afterword.core.errors import AfterwordError
from afterword.core.json_text import parse_json
from afterword.core.times import parse_time
from afterword.schemas.replies import Skipped
from afterword_hooks.agents.claude_code.reader import is_torn_prompt

SOURCE = "claude-code"
PARSER_VERSION = 2

Record = dict[str, Any]
_SPOKEN_TYPES = ("user", "assistant")
_NO_PROMPT = "no human turn comes before this answer; send a turn's records together"
_NO_PARENT = "a subagent's records are kept only with the turn that started it; send them together"


class _BadRecord(Exception):
    pass


def read_transcript(
    records: Iterable[Any], zone: tzinfo, session_id: str | None = None
) -> tuple[dict[int, Turn], list[Skipped]]:
    """The turns, by their prompt's place in `records`, and the records that could not be used.

    A record is an object or a line of JSON. `session_id` serves those that name no session.
    """
    sessions: dict[str | None, _Session] = {}
    skipped = []
    for index, item in enumerate(records):
        record: Record = {}
        try:
            record = _as_record(item)
            name = string(record, "sessionId") or session_id
            if name not in sessions:
                sessions[name] = _Session(name, zone)
            sessions[name].read(index, record)
        except _BadRecord as error:
            if not record and isinstance(item, str) and is_torn_prompt(item):
                for session in sessions.values():
                    session.lacks_a_prompt = True
            uuid = (string(record, "uuid") or "")[: limits.NAME_CHARS]
            skipped.append(Skipped(index=index, id=uuid or None, reason=str(error)))
    turns: dict[int, Turn] = {}
    for session in sessions.values():
        turns |= session.finish()
        skipped += session.unplaced.values()
    return dict(sorted(turns.items())), sorted(skipped, key=lambda skip: skip.index)


def _as_record(item: Any) -> Record:
    if isinstance(item, str):
        if not item.strip(" \t\r\n\ufeff"):
            return {}
        try:
            item = parse_json(item)
        except AfterwordError as error:
            raise _BadRecord(str(error)) from None
    if not isinstance(item, dict):
        raise _BadRecord("a record must be a JSON object")
    if not (kind := string(item, "type")):
        raise _BadRecord("the record has no `type`")
    return item | {"type": kind.strip().lower()}


class _Session:
    def __init__(self, name: str | None, zone: tzinfo) -> None:
        self._name = name
        self._zone = zone
        self._drafts: list[Draft] = []
        self._latest: Draft | None = None
        # Two terminals can interleave in one file, so a record follows its parent, not its place.
        self._owners: dict[str, Draft | None] = {}
        self._calls: dict[str, tools.Call] = {}
        self._replies: set[tuple[str | None, str | None, str]] = set()
        self._queue: list[str] = []
        self._taken_from_queue: list[tuple[Draft, str]] = []
        self._not_asides: set[str] = set()
        self._subagents: dict[str, Subagent] = {}
        self._subagent_of: dict[str, str] = {}
        self._delegated: dict[str, Draft] = {}
        self._early_commands: list[Part] = []
        self.unplaced: dict[str, Skipped] = {}
        self.lacks_a_prompt = False
        """A prompt could not be read, so the next unknown parent is that prompt."""

    def read(self, index: int, record: Record) -> None:
        kind = record.get("type")
        if record.get("isSidechain"):
            if kind in _SPOKEN_TYPES:
                _check_message(record)
                self._read_subagent(index, record)
            return
        parent = string(record, "parentUuid") or string(record, "logicalParentUuid") or ""
        if parent and self.lacks_a_prompt:
            self._owners.setdefault(parent, None)
            self.lacks_a_prompt = False
        draft = self._owners.get(parent, self._latest)
        uuid = string(record, "uuid")
        if uuid:
            # If this is a prompt and is refused, its answers must not join another turn.
            self._owners[uuid] = None if kind == "user" and "toolUseResult" not in record else draft
        if kind in _SPOKEN_TYPES:
            _check_message(record)
        if kind == "user":
            draft = self._read_user(index, record, draft)
        elif kind == "assistant":
            self._read_assistant(index, record, draft)
        elif kind == "attachment":
            self._read_attachment(record, draft)
        elif kind == "queue-operation":
            self._read_queue(record, draft)
        if uuid:
            self._owners[uuid] = draft
        if kind in _SPOKEN_TYPES:
            self._latest = draft

    def finish(self) -> dict[int, Turn]:
        mistaken: defaultdict[Draft, Counter[Part]] = defaultdict(Counter)
        for draft, text in self._taken_from_queue:
            if text in self._not_asides:
                mistaken[draft][Part("aside", text)] += 1
        for draft, asides in mistaken.items():
            draft.withdraw(asides)
        started: defaultdict[Draft, list[Subagent]] = defaultdict(list)
        for name, agent in self._subagents.items():
            if starter := self._delegated.get(name) or self._delegated.get(agent.prompt):
                started[starter].append(agent)
            elif not self._drafts:
                self._leave_out(agent.index, _NO_PARENT)
        for draft, agents in started.items():
            draft.add_subagents(agents)
        return {d.index: d.turn for d in self._drafts if not d.needs_answer}

    def _read_user(self, index: int, record: Record, draft: Draft | None) -> Draft | None:
        """Returns the turn that the records after this one belong to."""
        blocks = speech.blocks_of(record["message"]["content"])
        if results := [block for block in blocks if block.get("type") == "tool_result"]:
            if draft:
                self._read_results(results, record.get("toolUseResult"), draft)
            return draft
        text = speech.text_of(blocks)
        if not text and any(block.get("type") in ("image", "document") for block in blocks):
            text = "[attachment]"
        if not text or not speech.is_human(text, record):
            if draft and draft.needs_answer and text.startswith("<local-command-std"):
                return draft.previous
            if draft:
                draft.add(Part("report", speech.notified_report(text) or ""))
            return draft
        if text.startswith("<bash-input>"):
            shell = Part("command", tools.excerpt(speech.between(text, "bash-input") or ""))
            if draft:
                draft.add(shell)
            else:
                self._early_commands.append(shell)
            return draft
        command = speech.slash_command(text)
        prompt = " ".join(command).strip() if command else text
        if self._taken_from_queue and self._taken_from_queue[-1] == (draft, prompt):
            self._not_asides.add(prompt)
        while draft and draft.needs_answer:
            draft = draft.previous
        turn = self._new_turn(record, prompt, draft)
        draft = Draft(index, turn, draft, bool(command and not command[1]))
        self._drafts.append(draft)
        while self._early_commands and not draft.needs_answer:
            draft.add(self._early_commands.pop(0))
        return draft

    def _new_turn(self, record: Record, prompt: str, previous: Draft | None) -> Turn:
        if self._name is None:
            raise _BadRecord("the record has no `sessionId`, and the request no `session_id`")
        if max(len(self._name), len(string(record, "uuid") or "")) > limits.NAME_CHARS:
            raise _BadRecord(f"`sessionId` or `uuid` is over {limits.NAME_CHARS} characters")
        fork = record.get("forkedFrom")
        session, uuid = string(fork, "sessionId"), string(fork, "messageUuid")
        return Turn(
            session_id=self._name,
            id=string(record, "uuid"),
            at=self._time(record.get("timestamp")),
            source=SOURCE,
            parts=[Part("prompt", prompt)],
            branch=string(record, "gitBranch"),
            directory=string(record, "cwd"),
            parent_id=previous.turn.id if previous else None,
            copy_of=(session, uuid) if session and uuid else None,
            parser_version=PARSER_VERSION,
        )

    def _time(self, value: Any) -> datetime | None:
        try:
            return None if value is None else parse_time(str(value), self._zone)
        except ValueError as error:
            raise _BadRecord(f"timestamp: {error}") from None

    def _read_results(self, results: list[Record], details: Any, draft: Draft) -> None:
        for block in results:
            for part in tools.parts_of_result(self._call_of(block), block, details):
                draft.add(part)
            draft.turn.pages += tools.pages_of_result(self._call_of(block), block, details)
        if agent := string(details, "agentId"):
            self._delegated[agent] = draft

    def _call_of(self, result: Record) -> tools.Call:
        return self._calls.get(string(result, "tool_use_id") or "", tools.Call("", {}))

    def _read_assistant(self, index: int, record: Record, draft: Draft | None) -> None:
        message = record["message"]
        if record.get("isApiErrorMessage") or message.get("model") == "<synthetic>":
            return
        if draft is None:
            self._leave_out(index, _NO_PROMPT)
            return
        draft.needs_answer = False
        text = speech.reply_of(message["content"])
        # Compaction replays records under new uuids, with their old times.
        reply = (string(message, "id"), string(record, "timestamp"), text)
        if reply not in self._replies or not all(reply) or len(draft.turn.parts) == 1:
            self._replies.add(reply)
            draft.add_reply(string(message, "id"), text)
        for block in speech.blocks_of(message["content"]):
            if block.get("type") == "tool_use":
                call = self._calls[string(block, "id") or ""] = tools.Call.of(block)
                draft.add(call.command)
                if call.file:
                    draft.turn.files.append(call.file)
                if call.name in tools.SUBAGENT_TOOLS and (task := string(call.input, "prompt")):
                    self._delegated[task.strip()] = draft

    def _read_attachment(self, record: Record, draft: Draft | None) -> None:
        attachment = record.get("attachment")
        if draft and isinstance(attachment, dict) and attachment.get("type") == "queued_command":
            text = speech.text_of(attachment.get("prompt"))
            if speech.is_human(text, record, attachment):
                draft.add(_aside(text))
            else:
                self._not_asides.add(text)
                draft.add(Part("report", speech.notified_report(text) or ""))

    def _read_queue(self, record: Record, draft: Draft | None) -> None:
        """In old files, leaving the queue by `remove` is the only trace of text typed mid-turn."""
        operation, text = record.get("operation"), speech.text_of(record.get("content"))
        if operation == "enqueue":
            self._queue.append(text)
        elif operation == "popAll":
            self._queue.clear()
        elif operation in ("dequeue", "remove"):
            if text in self._queue:
                self._queue.remove(text)
            elif self._queue and not text:
                text = self._queue.pop(0)
            if operation == "remove" and draft and speech.is_human(text):
                draft.add(_aside(text))
                self._taken_from_queue.append((draft, text))

    def _read_subagent(self, index: int, record: Record) -> None:
        uuid = string(record, "uuid") or ""
        inherited = self._subagent_of.get(string(record, "parentUuid") or "-")
        name = self._subagent_of[uuid] = string(record, "agentId") or inherited or uuid
        agent = self._subagents.setdefault(name, Subagent(index))
        blocks = speech.blocks_of(record["message"]["content"])
        if record["type"] == "user":
            agent.prompt = agent.prompt or speech.text_of(blocks)
            for block in blocks:
                details = record.get("toolUseResult")
                agent.pages += tools.pages_of_result(self._call_of(block), block, details)
        elif calls := [block for block in blocks if block.get("type") == "tool_use"]:
            self._calls |= {string(call, "id") or "": tools.Call.of(call) for call in calls}
            agent.report = ""
        elif not record.get("isApiErrorMessage"):
            agent.report = speech.reply_of(blocks) or agent.report

    def _leave_out(self, index: int, reason: str) -> None:
        self.unplaced.setdefault(reason, Skipped(index=index, reason=reason))


def _check_message(record: Record) -> None:
    message = record.get("message")
    if not isinstance(message, dict) or not isinstance(message.get("content"), str | list):
        raise _BadRecord("`message.content` must be a text or a list of blocks")


def _aside(text: str) -> Part:
    command = speech.slash_command(text)
    return Part("aside", " ".join(command) if command else text)
