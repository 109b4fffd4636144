"""What a result replaced, and what in it was replaced, as the reply gives them."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from pydantic import BaseModel

from afterword.core.ids import MemoryId
from afterword.recall import budget
from afterword.recall.history import Lines, Link
from afterword.recall.serving import Served

_MOST_TOKENS = 60


class Version(BaseModel):
    """A fact or a note, and when it held."""

    id: str
    text: str
    valid_from: datetime
    valid_to: datetime | None


class Outdated(Version):
    now: Version
    """What holds in its place."""


@dataclass
class Room:
    """What is left of the budget."""

    tokens: int
    terms: Collection[str]

    def version(self, link: Link) -> Version:
        """With no room for its text, its id and its dates still say that there was a change."""
        [text] = budget.fill([link.text], min(self.tokens, _MOST_TOKENS), self.terms)
        self.tokens -= budget.tokens(text or "")
        number = str(MemoryId(link.kind, link.id))
        return Version(
            id=number, text=text or "", valid_from=link.valid_from, valid_to=link.valid_to
        )


def past_of(memory: Served, lines: Lines, room: Room) -> tuple[list[Version], list[Outdated]]:
    outdated = [
        Outdated(**dict(room.version(old)), now=room.version(now))
        for old, now in lines.outdated_in(memory.id)
    ]
    return list(map(room.version, lines.replaced_by(memory.id))), outdated
