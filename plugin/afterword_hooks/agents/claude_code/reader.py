"""Cuts a Claude Code transcript at its prompts, and thins its records for the server to parse."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from afterword_hooks import clock
from afterword_hooks.agents.claude_code import speech
from afterword_hooks.files import Json, mapping, string
from afterword_hooks.transcripts import lines, web
from afterword_hooks.transcripts.blocks import between, blocks_of, joined_text
from afterword_hooks.transcripts.reader import Item, Reader, Stretch, bounded, excerpt

SUBAGENT_TOOLS = ("Task", "Agent")
PLAN_TOOLS = ("ExitPlanMode", "exit_plan_mode")
OUTPUT_TOOLS = ("TaskOutput", "AgentOutputTool")
OWN_COMMAND = "/afterword:"

# What the server's parser reads. All else stays on this machine.
_SPEAKING_TOOLS = (*SUBAGENT_TOOLS, *PLAN_TOOLS, *OUTPUT_TOOLS, "AskUserQuestion")
_LINKS = ("type", "uuid", "parentUuid", "logicalParentUuid", "sessionId", "isSidechain")
_SIGNS = ("isMeta", "isCompactSummary", "promptSource", "origin", "commandMode")
_FIELDS = (*_LINKS, *_SIGNS, "timestamp", "agentId", "isApiErrorMessage", "operation")
_PROMPT_FIELDS = ("cwd", "gitBranch", "forkedFrom")
_FILE_KEYS = ("file_path", "notebook_path")
_DETAILS = ("agentId", "status", "answers", "plan")

_USER_RECORD = re.compile(r'"(?:type|role)":\s*"user"')
_NO_HUMAN = re.compile(r'"tool_(?:result|use_id)"|"is(?:Meta|Sidechain)":\s*true')
_AGENT_ID = re.compile(r"[\w-]{1,100}")


def is_torn_prompt(line: str) -> bool:
    return bool(_USER_RECORD.search(line)) and not _NO_HUMAN.search(line)


def is_headless(entrypoint: str | None) -> bool:
    return (entrypoint or "").startswith(("sdk", "mcp", "claude-code-github"))


class ClaudeCodeReader(Reader):
    source = "claude-code"
    piece_items = 50_000

    def __init__(self, path: Path | None = None, session: str | None = None) -> None:
        super().__init__(path, session)
        self._calls: dict[str, tuple[str, Json]] = {}
        self._uuids: set[str] = set()
        self._early: list[tuple[float | None, Any]] = []
        """The `!` commands before the first prompt, which join its turn."""

    def learn(self, record: Json) -> bool:
        self.origin = self.origin or string(record.get("worktreeSession"), "originalCwd")
        self.session = self.session or string(record, "sessionId")
        self.folder = string(record, "cwd")
        return bool(self.folder)

    def read(self, record: Json, offset: int) -> None:
        kind = record["type"] = (string(record, "type") or "").strip().lower()
        text = _human_text(record) if kind == "user" else None
        opens = text is not None and self._opens(text)
        if opens:
            self._begin(record, offset, text or "")
        self._follow_links(record, opens=opens)
        self._add_places(mapping(record.get("attachment")), "filename", "path")
        if not (thin := self._thinned(record)):
            return
        item = (clock.seconds(record.get("timestamp")), thin)
        if not self._open:
            self._early += [item] if text else []
            return
        stretch = self._open[-1]
        aside = string(thin.get("attachment"), "prompt")
        if stretch.unwanted and aside and speech.is_human(aside, thin, thin["attachment"]):
            # The user went on to real work, and only what came before it was the command's.
            stretch.unwanted, stretch.items = None, stretch.items[:1]
        stretch.items.append(item)
        if opens:
            stretch.items += self._early
            self._early = []
        if folder := string(record, "cwd"):
            stretch.places.add(folder)

    def read_torn(self, line: bytes) -> None:
        super().read_torn(line)
        if self._open and is_torn_prompt(line.decode(errors="replace")):
            # This tells the server that the answers which follow are not this turn's.
            self._open[-1].items.append((None, '{"type": "user"'))

    def finish(self, stretch: Stretch) -> None:
        """Adds what its subagents read on the web and reported, from their own files."""
        records = [mapping(record) for _, record in stretch.items]
        started = dict.fromkeys(string(r.get("toolUseResult"), "agentId") for r in records)
        # One from an earlier turn that reports here brings what it touched along.
        for agent in dict.fromkeys([*started, *map(_reporting_agent, records)]):
            if agent and self.path and _AGENT_ID.fullmatch(agent):
                folders = (self.path.with_suffix("") / "subagents", self.path.parent)
                for path in (folder / f"agent-{agent}.jsonl" for folder in folders):
                    if path.is_file():
                        items = self._read_subagent(path, stretch)
                        stretch.items += items if agent in started else []

    def add_answer(self, stretch: Stretch, text: str) -> None:
        records = [mapping(record) for _, record in stretch.items]
        own = [r for r in records if r.get("type") == "assistant" and not r.get("isSidechain")]
        said = "".join(joined_text(mapping(r.get("message")).get("content")) for r in own)
        if "".join(text.split()) not in "".join(said.split()):
            links = {"parentUuid": records[0].get("uuid"), "sessionId": stretch.session}
            answer = {"type": "assistant", "message": {"content": bounded(text)}}
            stretch.items.append((None, answer | links))

    def shortened(self, items: list[Item]) -> list[Item]:
        """Records stay whole, since only the server can tell what each of them holds."""
        return items

    def continuation(self, stretch: Stretch, number: int) -> Stretch:
        following = super().continuation(stretch, number)
        following.items = [(stretch.at, stretch.items[0][1] | {"uuid": following.id})]
        return following

    def payload(self, stretch: Stretch) -> tuple[str, list[Any]]:
        return "records", [record for _, record in stretch.items]

    def _opens(self, text: str) -> bool:
        """A built-in command such as /compact is no turn: the one before it may go on."""
        command = speech.slash_command(text)
        if command and text.startswith("<command-name>") and not _is_own(text):
            return bool(command[1] or not self._open or self._open[-1].unwanted)
        return not text.startswith("<bash-input>")

    def _begin(self, record: Json, offset: int, text: str) -> None:
        self._calls = dict(list(self._calls.items())[-200:])
        self._open.append(
            Stretch(
                start=offset,
                id=string(record, "uuid"),
                at=clock.seconds(record.get("timestamp")),
                session=string(record, "sessionId") or self.session,
                folder=string(record, "cwd"),
                branch=string(record, "gitBranch"),
                hook_id=string(record, "promptId"),
                copied_from=string(record.get("forkedFrom"), "sessionId"),
                headless=is_headless(string(record, "entrypoint")),
                # Its answer repeats what the memory holds already.
                unwanted="afterword's own command" if _is_own(text) else None,
            )
        )

    def _follow_links(self, record: Json, *, opens: bool) -> None:
        """Two terminals on one session interleave, so an answer can follow a later prompt."""
        parent = string(record, "parentUuid")
        is_answer = record["type"] == "assistant" and not record.get("isSidechain")
        if is_answer and parent and parent not in self._uuids and not self.torn:
            self.has_strays = True
        if opens and len(self._uuids) > 100_000:
            self._uuids.clear()
        self._uuids.add(string(record, "uuid") or "")

    def _read_subagent(self, path: Path, stretch: Stretch) -> list[tuple[float | None, Any]]:
        pages: list[tuple[float | None, Any]] = []
        last: list[tuple[float | None, Any]] = []
        with path.open("rb") as file:
            for _, record in lines.records(file):
                if isinstance(record, dict) and record.get("type") in ("user", "assistant"):
                    thin = self._thinned(record | {"isSidechain": True}, stretch) or {}
                    item = (clock.seconds(record.get("timestamp")), thin)
                    blocks = blocks_of(mapping(thin.get("message")).get("content"))
                    if any(block.get("pages") for block in blocks):
                        pages.append(item)
                    last = [item] if record["type"] == "assistant" else last
        return pages + last

    def _thinned(self, record: Json, stretch: Stretch | None = None) -> Json | None:
        kind, attachment = record["type"], mapping(record.get("attachment"))
        thin = _only(record, *_FIELDS)
        if kind == "queue-operation":
            return thin | {"content": bounded(speech.text_of(record.get("content")))}
        if attachment.get("type") == "queued_command":
            prompt = bounded(speech.text_of(attachment.get("prompt")))
            return thin | {"attachment": _only(attachment, "type", *_SIGNS) | {"prompt": prompt}}
        if kind not in ("user", "assistant"):
            return _only(record, *_LINKS) if kind and "uuid" in record else None
        message = mapping(record.get("message"))
        if not isinstance(message.get("content"), (str, list)):
            return thin
        stretch = stretch or (self._open or [Stretch(0)])[-1]
        blocks = [self._block(b, record, stretch) for b in blocks_of(message["content"])]
        thin["message"] = _only(message, "id", "model") | {"content": list(filter(None, blocks))}
        if "toolUseResult" in record:
            thin["toolUseResult"] = _only(mapping(record["toolUseResult"]), *_DETAILS)
        elif kind == "user":
            thin |= _only(record, *_PROMPT_FIELDS)
        return thin

    def _block(self, block: Json, record: Json, stretch: Stretch) -> Json | None:
        kind = block.get("type")
        if kind == "text":
            text = string(block, "text") or ""
            if record["type"] == "user":
                text = speech.text_of(text)
                if not (speech.is_human(text, record) or speech.notified_report(text)):
                    # Its opening tells the server what it is.
                    text = text[:100]
            return {"type": kind, "text": bounded(text)}
        if kind == "tool_use":
            name, given = string(block, "name") or "", mapping(block.get("input"))
            self._calls[string(block, "id") or ""] = (name, _only(given, "url", "query", "prompt"))
            stretch.places.update(
                filter(None, (string(given, key) for key in (*_FILE_KEYS, "path")))
            )
            kept = _only(given, *_FILE_KEYS)
            if name in _SPEAKING_TOOLS:
                kept |= _only(given, "plan", "prompt")
            if command := string(given, "command"):
                kept["command"] = excerpt(command)
                stretch.commands.add(kept["command"])
            return _only(block, "type", "id", "name") | {"input": kept}
        if kind == "tool_result":
            return self._result(block, record.get("toolUseResult"))
        return {"type": kind} if kind in ("image", "document") else None

    def _result(self, block: Json, details: Any) -> Json:
        name, given = self._calls.get(string(block, "tool_use_id") or "", ("", {}))
        thin = _only(block, "type", "tool_use_id", "is_error")
        if block.get("is_error"):
            return thin | {"content": excerpt(speech.text_of(block.get("content")))}
        if web.is_web_tool(name):
            text = speech.text_of(block.get("content"))
            return thin | {"pages": web.pages_of(name, given, text, details)}
        if name in _SPEAKING_TOOLS:
            text = speech.text_of(block.get("content"))
            if name not in OUTPUT_TOOLS or "agent" in (between(text, "task_type") or ""):
                return thin | {"content": bounded(text)}
        return thin


def _human_text(record: Json) -> str | None:
    blocks = blocks_of(mapping(record.get("message")).get("content"))
    kinds = [block.get("type") for block in blocks]
    if record.get("isSidechain") or "tool_result" in kinds:
        return None
    text = speech.text_of(blocks)
    if not (text or "image" in kinds or "document" in kinds):
        return None
    return text if speech.is_human(text, record) else None


def _reporting_agent(thin: Json) -> str | None:
    content = mapping(thin.get("message")).get("content") or string(
        thin.get("attachment"), "prompt"
    )
    text = joined_text(content) if thin.get("type") != "assistant" else ""
    return between(text, "task-id") if speech.notified_report(text) else None


def _is_own(text: str) -> bool:
    return (speech.slash_command(text) or (text,))[0].startswith(OWN_COMMAND)


def _only(fields: Json, *names: str) -> Json:
    return {name: fields[name] for name in names if name in fields}
