"""What a result replaced, and what in it was replaced, as the reply gives them."""

from collections.abc import Collection
from dataclasses import dataclass

from afterword.core.ids import MemoryId
from afterword.recall import budget
from afterword.recall.history import Lines, Link
from afterword.recall.serving import Served
from afterword.schemas.recall import Outdated, Version

_MOST_TOKENS = 60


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
