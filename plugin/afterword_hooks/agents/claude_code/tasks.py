"""Keeps a Claude Code session's todo list, which TodoWrite replaces and the Task tools edit."""

from __future__ import annotations

import re
from typing import Any

from afterword_hooks.agents.claude_code.messages import text_of
from afterword_hooks.agents.claude_code.tools import Call
from afterword_hooks.files import Json, listed, mapping
from afterword_hooks.transcripts.reader import Reader
from afterword_hooks.transcripts.todos import merge_todos, todo_text

_CREATED = re.compile(r"Task #(\S+) created")


class Tasks:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._tasks: dict[str, Json] = {}

    def list_after(self, call: Call, result: Json, details: Any) -> str | None:
        """Applies a call that succeeded. Returns the list, unless the call has no part in it."""
        if call.name == "TodoWrite":
            return todo_text(listed(call.input.get("todos")))
        if call.name == "TaskList" and isinstance(mapping(details).get("tasks"), list):
            self._tasks = {}
            merge_todos(self._tasks, details["tasks"])
        elif call.name == "TaskCreate":
            stated = _CREATED.search(text_of(result.get("content")))
            task_id = mapping(mapping(details).get("task")).get("id") or (stated and stated[1])
            if self._is_finished():
                # Claude Code clears a list once all of it is done.
                self._tasks = {}
            self._change(str(task_id or call.id), call)
        elif call.name == "TaskUpdate" and mapping(details).get("success") is not False:
            self._change(str(call.input.get("taskId")), call)
        else:
            return None
        return todo_text(self._tasks.values())

    def _is_finished(self) -> bool:
        return all(task.get("status") in ("completed", "deleted") for task in self._tasks.values())

    def _change(self, task_id: str, call: Call) -> None:
        if not (self._tasks or (call.name, task_id) == ("TaskCreate", "1")):
            self._reader.lacks_context = True
        fields = {name: call.input.get(name) for name in ("subject", "status")}
        merge_todos(self._tasks, [fields | {"id": task_id}])
