"""Writes Codex rollouts."""

import json
from datetime import timedelta
from uuid import NAMESPACE_URL, uuid5

from tests.support.api import START


class Rollout:
    def __init__(self, session="thread-a", cwd="/home/dev/shop", *, paginated=True, **meta):
        self.session = session
        self.cwd = cwd
        self.paginated = paginated
        self.records = []
        self.turn_id = None
        payload = {"id": session, "cwd": cwd, "source": "cli", "git": {"branch": "main"}}
        self.add(
            "session_meta", payload | ({"history_mode": "paginated"} if paginated else {}) | meta
        )

    def add(self, kind, payload):
        at = START + timedelta(hours=1, seconds=len(self.records))
        self.records.append({"timestamp": at.isoformat(), "type": kind, "payload": payload})
        return self

    def event(self, kind, **fields):
        return self.add("event_msg", {"type": kind} | fields)

    def item(self, kind, **fields):
        return self.event("item_completed", turn_id=self.turn_id, item={"type": kind} | fields)

    def message(self, role, text):
        content = [{"type": "input_text", "text": text}]
        return self.add("response_item", {"type": "message", "role": role, "content": content})

    def ask(self, text):
        self.turn_id = str(uuid5(NAMESPACE_URL, f"{self.session}/{len(self.records)}"))
        self.event("task_started", turn_id=self.turn_id)
        self.message("developer", "INJECTED by a hook")
        self.message("user", "<environment_context>INJECTED</environment_context>")
        self.add("turn_context", {"turn_id": self.turn_id, "cwd": self.cwd})
        return self.steer(text)

    def steer(self, text):
        self.message("user", text)
        if self.paginated:
            return self.item("UserMessage", content=[{"type": "text", "text": text}])
        return self.event("user_message", message=text)

    def say(self, text):
        if self.paginated:
            self.item("AgentMessage", content=[{"type": "Text", "text": text}])
        else:
            self.event("agent_message", message=text)
        return self.message("assistant", text)

    def answer(self, text):
        return self.say(text).event("task_complete", turn_id=self.turn_id, last_agent_message=text)

    def shell(self, command, output, code=0):
        call = {"call_id": f"call-{len(self.records)}"}
        arguments = {"name": "exec_command", "arguments": json.dumps({"cmd": command})}
        self.add("response_item", {"type": "function_call"} | arguments | call)
        ended = {"command": ["/bin/bash", "-lc", command], "aggregated_output": output}
        if self.paginated:
            self.item("CommandExecution", id=call["call_id"], exit_code=code, **ended)
        text = f"Wall time: 0 seconds\nProcess exited with code {code}\nOutput:\n{output}"
        return self.add("response_item", {"type": "function_call_output", "output": text} | call)

    def patch(self, path):
        text = f"*** Begin Patch\n*** Update File: {path}\n@@\n+x\n*** End Patch"
        call = {"type": "custom_tool_call", "name": "apply_patch", "call_id": "p", "input": text}
        return self.add("response_item", call)

    def mcp(self, server, tool, text):
        call, result = (
            {"server": server, "tool": tool},
            {"content": [{"type": "text", "text": text}]},
        )
        if self.paginated:
            return self.item("McpToolCall", status="completed", result=result, **call)
        return self.event("mcp_tool_call_end", invocation=call, result={"Ok": result})

    def fork(self, session):
        """Returns a fork, which starts with a copy of these records under new timestamps."""
        fork = Rollout(session, self.cwd, paginated=self.paginated, forked_from_id=self.session)
        for record in self.records:
            fork.add(record["type"], record["payload"])
        return fork
