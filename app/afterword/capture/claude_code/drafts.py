"""A turn and a subagent's run, while their records are read."""

from collections import Counter
from dataclasses import dataclass, field

from afterword.capture.turns import Page, Part, Turn


@dataclass(eq=False)
class Draft:
    index: int
    turn: Turn
    previous: "Draft | None"
    needs_answer: bool
    """A slash command without arguments is a turn only once it is answered."""
    streamed: dict[str, int] = field(default_factory=dict)
    """For each message id, the place of its latest text among the parts."""
    _added: set[Part] = field(default_factory=set)
    _asides_since_reply: set[Part] = field(default_factory=set)

    def add(self, part: Part | None) -> None:
        """Adds a part once. Only an aside can be said again, after the agent has spoken."""
        if not part or not (part := Part(part.kind, part.text.strip())).text:
            return
        earlier = self._asides_since_reply if part.kind == "aside" else self._added
        if part not in earlier:
            earlier.add(part)
            self.turn.parts.append(part)

    def add_reply(self, message_id: str | None, text: str) -> None:
        parts = self.turn.parts
        place = self.streamed.get(message_id or "")
        if place is not None and text.startswith(parts[place].text):
            parts[place] = Part("reply", text)
        elif text and (place is None or not parts[place].text.startswith(text)):
            parts.append(Part("reply", text))
            self._asides_since_reply.clear()
            if message_id:
                self.streamed[message_id] = len(parts) - 1

    def withdraw(self, unwanted: Counter[Part]) -> None:
        """Removes each part as often as it is counted, the earliest first."""
        kept = []
        for part in self.turn.parts:
            if unwanted[part]:
                unwanted[part] -= 1
            else:
                kept.append(part)
        self.turn.parts = kept

    def add_subagents(self, agents: "list[Subagent]") -> None:
        """Adds what they read, and those of their reports that the turn does not quote."""
        said = "\0".join(part.text for part in self.turn.parts)
        for agent in agents:
            report = Part("report", agent.report)
            if report not in self._added and report.text not in said:
                self.add(report)
            self.turn.pages += agent.pages


@dataclass
class Subagent:
    index: int
    prompt: str = ""
    report: str = ""
    pages: list[Page] = field(default_factory=list)
