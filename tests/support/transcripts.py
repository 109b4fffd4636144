"""Writes Claude Code records."""

from datetime import timedelta

from tests.support.api import START


class Transcript:
    def __init__(self, session="session-a", cwd="/home/dev/shop", start=START):
        self.session = session
        self.cwd = str(cwd)
        self.start = start
        self.records = []
        self._parent = None

    def add(self, kind, **fields):
        number = len(self.records)
        record = {
            "type": kind,
            "uuid": f"{self.session}-{number}",
            "parentUuid": self._parent,
            "sessionId": self.session,
            "timestamp": (self.start + timedelta(seconds=number)).isoformat(),
            "cwd": self.cwd,
            "gitBranch": "main",
        } | fields
        self.records.append(record)
        if not record.get("isSidechain"):
            self._parent = record["uuid"]
        return self

    def user(self, content, **fields):
        return self.add("user", message={"role": "user", "content": content}, **fields)

    def assistant(self, content, message_id=None, **fields):
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        message_id = message_id or f"msg-{len(self.records)}"
        return self.add("assistant", message={"id": message_id, "content": blocks}, **fields)

    def tool(self, name, given, result, *, is_error=False, details=None):
        call = f"call-{len(self.records)}"
        self.assistant([{"type": "tool_use", "id": call, "name": name, "input": given}])
        block = {"type": "tool_result", "tool_use_id": call, "content": result}
        return self.user([block | {"is_error": is_error}], toolUseResult=details)

    def queued(self, prompt, **fields):
        return self.add(
            "attachment", attachment={"type": "queued_command", "prompt": prompt} | fields
        )

    def queue(self, operation, content=None):
        line = {"type": "queue-operation", "operation": operation, "sessionId": self.session}
        self.records.append(line | ({"content": content} if content else {}))
        return self

    def fork(self, session):
        """The same records, uuids included, under another session."""
        copy = Transcript(session, self.cwd)
        copy.records = [record | {"sessionId": session} for record in self.records]
        copy._parent = self._parent
        return copy


def three_turns(*place):
    transcript = Transcript(*place)
    for subject in ("alpacas", "bicycles", "cathedrals"):
        transcript.user(f"Tell me about {subject}").assistant(f"Some facts on {subject}.")
    return transcript
