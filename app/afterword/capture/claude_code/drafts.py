"""A turn and a subagent's run, while their records are read."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import takewhile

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

    def add(self, part: Part | None) -> None:
        """Adds a part once. Only an aside can be said again, after the agent has spoken."""
        if not part or not (part := Part(part.kind, part.text.strip())).text:
            return
        earlier: Iterable[Part] = self.turn.parts
        if part.kind == "aside":
            earlier = takewhile(lambda said: said.kind != "reply", reversed(self.turn.parts))
        if part not in earlier:
            self.turn.parts.append(part)

    def add_reply(self, message_id: str | None, text: str) -> None:
        parts = self.turn.parts
        place = self.streamed.get(message_id or "")
        if place is not None and text.startswith(parts[place].text):
            parts[place] = Part("reply", text)
        elif text and (place is None or not parts[place].text.startswith(text)):
            parts.append(Part("reply", text))
            if message_id:
                self.streamed[message_id] = len(parts) - 1


@dataclass
class Subagent:
    index: int
    prompt: str = ""
    report: str = ""
    pages: list[Page] = field(default_factory=list)
